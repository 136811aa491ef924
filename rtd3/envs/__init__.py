"""Making environments, flattening their spaces, checking them, and small probe tasks."""
