"""Small helpers of the kernels. A loop over them takes several numbers at once."""

from rtd3.kernels.jit import Floats, helper, reduction, single

ZERO, HALF, ONE = single(0), single(0.5), single(1)

# tanh(x) / x as a ratio of polynomials in x ** 2: the minimax fit, within 3e-8 up to `_FLAT`.
_FLAT = single(9.2)
_P = tuple(map(single, (0.133709891, 3.48356136e-3, 2.04071917e-5, 1.30679118e-8)))
_Q = tuple(map(single, (0.467043081, 2.58314995e-2, 3.26579126e-4, 7.66065148e-7)))


@helper
def within(x: float, bound: float) -> float:
    """A NaN stays one."""
    x = bound if x > bound else x
    return -bound if x < -bound else x


@helper
def tanh(x: float) -> float:
    x = within(x, _FLAT)
    s = x * x
    p = ONE + s * (_P[0] + s * (_P[1] + s * (_P[2] + s * _P[3])))
    q = ONE + s * (_Q[0] + s * (_Q[1] + s * (_Q[2] + s * _Q[3])))
    return within(x * p / q, ONE)


@helper
def sigmoid(x: float) -> float:
    return HALF + HALF * tanh(HALF * x)


@helper
def relu(x: float) -> float:
    """Without the sum, a loop in place would store through a mask, which is slow on AMD's."""
    return ZERO if x < 0 else x + ZERO


@helper
def copy(out: Floats, x: Floats) -> None:
    for i in range(len(out)):
        out[i] = x[i]


@helper
def add(out: Floats, x: Floats) -> None:
    for i in range(len(out)):
        out[i] += x[i]


@reduction
def total(x: Floats) -> float:
    result = ZERO
    for i in range(len(x)):
        result += x[i]
    return result


@reduction
def dot(a: Floats, b: Floats) -> float:
    result = ZERO
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@helper
def clear(out: Floats) -> None:
    for i in range(len(out)):
        out[i] = ZERO
