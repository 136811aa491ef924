"""The run folder, checkpoints, their formats and migrations."""
