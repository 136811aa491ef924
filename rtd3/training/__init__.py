"""Joining the parts, the loop, and its callbacks."""
