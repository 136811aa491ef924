"""The untuned suite: 16 tasks that need memory, each given only its environment and its steps."""
