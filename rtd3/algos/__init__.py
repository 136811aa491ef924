"""The learning rules: a batch in, an update out."""
