"""From the given settings to a checked plan, before anything is written."""
