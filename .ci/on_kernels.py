"""Fails unless the installed rtd3 trains on its kernels, and finds them in the cache."""

import tempfile

import torch

import rtd3
from rtd3.kernels.dense import backward
from rtd3.kernels.lstm import lstm_backward

with tempfile.TemporaryDirectory() as folder, torch.profiler.profile() as profile:
    rtd3.train("train.steps=1010", "eval.every=0", "recipe=plain", f"hydra.run.dir={folder}")
called = {event.key for event in profile.key_averages()}
assert "site-packages" in rtd3.__file__, rtd3.__file__
assert "_KernelBackward" in called and "aten::lstm" not in called, called
assert backward.stats.cache_hits and lstm_backward.stats.cache_hits
