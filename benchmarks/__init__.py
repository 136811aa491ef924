"""Measurements. Each script rewrites its own tables in docs/benchmarks.md."""
