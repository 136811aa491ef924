"""Where chunks come from. Each file here registers a value of `env.backend`."""
