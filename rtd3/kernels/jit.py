"""Compiling a kernel, the cache that keeps it, and the types of its arguments."""

import functools
import hashlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
import platformdirs
from filelock import FileLock
from llvmlite import binding
from numba import types
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# These are contiguous. A kernel checks no index, so its caller sees to the shapes.
Floats = Annotated[np.ndarray, types.float32[::1]]
Matrix = Annotated[np.ndarray, types.float32[:, ::1]]
Stack = Annotated[np.ndarray, types.float32[:, :, ::1]]
Ints = Annotated[np.ndarray, types.int64[::1]]
Table = Annotated[np.ndarray, types.int64[:, ::1]]
Doubles = Annotated[np.ndarray, types.float64[::1]]
Float = Annotated[float, types.float32]
# A view may have any strides. In `Rows` the numbers of each row lie side by side.
View = Annotated[np.ndarray, types.float32[:, :]]
Rows = View
# The address and the size of each of some contiguous float32 tensors, in turn. Making an array of
# each would take longer than a small layer does.
Addresses = Ints

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# No option assumes that numbers are finite: a NaN must come through, and stop the run.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_PATIENCE = 120  # seconds for which another process may be compiling the same kernel
_unprepared: list[Any] = []  # A kernel comes after those that it calls.
_preparing = threading.Lock()


@functools.cache
def _cache_folder() -> Path:
    """Numba notices a change only in a kernel's own file, so each state of all has a folder."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    key = sources, __file__, sys.version, numba.__version__, binding.get_host_cpu_name()
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("rtd3", appauthor=False)
    return Path(root, f"kernels-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}")


@functools.cache
def _announce() -> None:
    print(
        "Compiling rtd3's kernels takes up to a minute. They are kept for the next time in "
        f"{_cache_folder().parent}, if it can be written to. NUMBA_CACHE_DIR names another folder.",
        file=sys.stderr,
    )


def single(x: float) -> float:
    """A constant for a kernel. With a plain Python number in it, a sum would be in float64."""
    return cast(float, np.float32(x))


def kernel(function: Function) -> Function:
    """`prepare` compiles it, for the types in its annotations."""
    _unprepared.append(dispatcher := numba.njit(**_OPTIONS)(function))
    return cast(Function, dispatcher)


def prepare(only: Any = None) -> None:
    """Compile the kernels, or load them from the cache, so that no step ever waits for that."""
    with _preparing:
        for dispatcher in [x for x in _unprepared if only in (None, x)]:
            _compile(dispatcher)
            _unprepared.remove(dispatcher)


def _compile(dispatcher: Any) -> None:
    folder, name = _cache_folder(), dispatcher.py_func.__name__
    hints = get_type_hints(dispatcher.py_func, include_extras=True)
    signature = tuple(
        _SCALARS.get(x) or x.__metadata__[0] for k, x in hints.items() if k != "return"
    )
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{name}.lock", timeout=_PATIENCE):
            if not any(folder.glob(f"*/*.{name}-*")):
                _announce()
            dispatcher.enable_caching()
            dispatcher.compile(signature)
    except (OSError, NotImplementedError):  # No folder to write to, a full disk, or no locks.
        _announce()
        dispatcher.compile(signature)
    finally:
        numba.config.CACHE_DIR = others
    dispatcher.disable_compile()


def helper(function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def reduction(function: Function) -> Function:
    """A helper that may add in any order. It must store nothing: such a loop has a second form for
    arrays that lie close together, and the result would depend on their addresses."""
    options = _OPTIONS | {"fastmath": {"contract", "reassoc", "nsz"}}
    return cast(Function, register_jitable(**options)(function))


@intrinsic
def _pointer(_: Any, address: Any) -> tuple[Any, Any]:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float32)(types.int64), build


@helper
def address_of(x: View) -> int:
    return np.int64(x.ctypes.data)  # type: ignore[return-value]


@helper
def floats_at(address: int, size: int) -> Floats:
    floats: Floats = numba.carray(_pointer(address), size)
    return floats


@helper
def row(rows: Rows, i: int) -> Floats:
    """`rows[i]`, known to be contiguous. It counts no reference, so `rows` must outlive it."""
    return floats_at(address_of(rows) + i * rows.strides[0], rows.shape[1])


@helper
def size_of(tensors: Addresses, i: int) -> int:
    size: int = tensors[2 * i + 1]
    return size


@helper
def flat(tensors: Addresses, i: int) -> Floats:
    return floats_at(tensors[2 * i], size_of(tensors, i))


@helper
def stack_of(tensors: Addresses, i: int, count: int, rows: int, columns: int) -> Stack:
    if count * rows * columns != size_of(tensors, i):
        raise ValueError("A layer's weights do not fit its input.")
    stack: Stack = numba.carray(_pointer(tensors[2 * i]), (count, rows, columns))
    return stack


@helper
def matrix_of(tensors: Addresses, i: int, rows: int, columns: int) -> Matrix:
    matrix: Matrix = stack_of(tensors, i, 1, rows, columns)[0]
    return matrix
