"""Limits, takeover, logs without noise, missing readings and the own loop."""
