"""`rtd3 eval`: episodes on workers, their file, and their statistics."""
