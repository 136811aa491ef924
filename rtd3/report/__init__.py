"""Comparing runs: finding them, ranking their settings, and drawing their curves."""
