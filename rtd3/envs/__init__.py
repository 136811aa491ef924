"""Making, stepping and checking environments; vector environments; probe tasks."""
