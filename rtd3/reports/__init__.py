"""The findings on a run, and its page."""
