"""Calling an exported C file from Python, and running one on an emulated Cortex-M4F."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

STRICT = "-Wall", "-Wextra", "-pedantic", "-Wdouble-promotion", "-Werror"
needs_compiler = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


class InC:
    """`step` returns the result and the action."""

    def __init__(self, source, action_size):
        library, self._size = Path(source).with_suffix(".so").absolute(), action_size
        build = "gcc", "-std=c99", *STRICT, "-O1", "-shared", "-fPIC", source, "-lm", "-o", library
        subprocess.run(build, check=True)
        own, stem = ctypes.CDLL(str(library)), Path(source).stem
        self._reset, self._step = own[f"{stem}_reset"], own[f"{stem}_step"]
        self.state = np.zeros(100_000, np.uint8)
        self.reset()

    def reset(self):
        self._reset(self.state.ctypes)

    def step(self, obs, *more):
        action = np.zeros(self._size, np.float32)
        given = [
            x.ctypes if isinstance(x, np.ndarray) else x for x in (np.float32(obs), action, *more)
        ]
        given = [ctypes.c_float(x) if isinstance(x, float) else x for x in given]
        return self._step(self.state.ctypes, *given), action
