"""The losses that the learner adds to an algorithm's. Each file here registers one."""
