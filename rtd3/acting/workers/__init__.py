"""Collecting and evaluating in other processes, or on other machines."""
