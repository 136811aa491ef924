"""One pool of processes or Ray actors, for collecting, evaluating and sweep jobs."""
