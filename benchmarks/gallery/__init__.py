"""Runs with a known fault, and what the verdict says of each."""
