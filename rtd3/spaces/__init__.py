"""Spaces to columns and back: leaves, images, masks and actions."""
