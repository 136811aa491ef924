import numpy as np
import pytest
import torch
from scipy import signal

from rtd3.nets.lru import LRUCore, scan
from rtd3.runs.saved_policy import SavedPolicy
from tests.support.runs import quick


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


def test_the_slowest_units_never_hear_a_continuous_action():
    run = quick("model.hidden_size=16", "train.steps=160")
    net, rng = SavedPolicy.read(run).model().net, torch.Generator().manual_seed(0)
    inputs = torch.randn(30, 1, net.read_size, generator=rng).repeat(1, 2, 1)
    inputs[1:, 1, -1] += 1  # the previous action
    _, states = net.encoder(inputs, torch.zeros(2, net.encoder.state_size))
    (layer,) = net.encoder.core.lru.layers
    moved = (states[0] - states[1])[-layer.size :].abs() > 1e-6
    assert not moved[:6].any()  # three complex units, which hold for 300 steps or more
    assert moved[-6:].all()
