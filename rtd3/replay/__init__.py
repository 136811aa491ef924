"""The episode store, its samplers and hindsight relabelling."""
