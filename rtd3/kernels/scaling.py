"""`Scaler.forward`."""

import math

from rtd3.kernels.arithmetic import within
from rtd3.kernels.jit import Addresses, Floats, Matrix, flat, helper, kernel, row

FARTHEST = 1e18  # deviations. Its square is still finite, whatever a runtime's asinh does.


@helper
def scale_row(out: Floats, x: Floats, mean: Floats, scale: Floats, squashing: Floats) -> None:
    linear, tail = squashing[0], squashing[1]
    for j in range(len(out)):
        out[j] = (x[j] - mean[j]) * scale[j]
    for j in range(len(out)):
        if abs(out[j]) > linear:
            near = within(out[j], linear)
            out[j] = near + tail * math.asinh(within(float(out[j]) - near, FARTHEST))


@kernel
def scale_rows(out: Matrix, x: Matrix, scaler: Addresses) -> None:
    for i in range(len(x)):
        scale_row(row(out, i), row(x, i), flat(scaler, 0), flat(scaler, 1), flat(scaler, 2))
