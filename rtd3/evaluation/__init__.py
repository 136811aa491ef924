"""Playing episodes: for training, `rtd3 eval` and the verdict alike."""
