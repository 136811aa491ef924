"""Starting from a controller, a log, a simulator that knows more, or a policy."""
