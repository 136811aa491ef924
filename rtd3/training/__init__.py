"""The collector, the training loop, the run folder and its metrics."""
