"""Logging, evaluating, saving and tracking, each a `Callback`."""
