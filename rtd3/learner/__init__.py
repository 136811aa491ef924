"""Optimisers, targets, the value scale, schedules, weight averaging and the added losses."""
