import numpy as np
import pytest
import torch
from scipy import signal

from rtd3.nets.lru import LRUCore, scan


@pytest.mark.parametrize("length", [1, 16, 17, 100, 1003])
def test_the_scan_is_a_first_order_filter(length):
    inputs, state = torch.randn(length, 2, 3, dtype=torch.complex128), torch.randn(2, 3) + 0j
    factor = torch.tensor([0.5j, 0.999, -0.6 + 0.7j], dtype=torch.complex128)
    outputs = scan(inputs, factor, state.to(inputs.dtype))
    for unit, f in enumerate(factor.tolist()):
        start = f * state[None, :, unit].numpy().astype(complex)
        expected, _ = signal.lfilter([1], [1, -f], inputs[..., unit].numpy(), axis=0, zi=start)
        np.testing.assert_allclose(outputs[..., unit], expected, atol=1e-9)


@pytest.mark.parametrize("layers", [1, 2])
def test_the_scans_gradient_is_that_of_the_steps(layers):
    core = LRUCore(3, 4, layers).double()
    inputs = torch.randn(40, 2, 3, dtype=torch.float64, requires_grad=True)
    start = torch.stack([core.initial_state(), torch.ones_like(core.initial_state())]).double()
    scanned, end = core(inputs, start)
    state, stepped = start, []
    for x in inputs:
        output, state = core.step(x, state)
        stepped.append(output)
    results = [
        (y, s, torch.autograd.grad(y.sin().sum() + s.cos().sum(), [inputs, *core.parameters()]))
        for y, s in ((scanned, end), (torch.stack(stepped), state))
    ]
    torch.testing.assert_close(*results)
