"""One file per paper: networks, a batch and scalars in, named losses out."""
