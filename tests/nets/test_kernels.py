"""Each undocumented call gives what the documented way gives. Adam's is in `test_optim.py`."""

import re
from pathlib import Path

import pytest
import torch

import rtd3
from rtd3.nets import kernels
from rtd3.nets.cores import GRUCore, LSTMCore


@pytest.mark.parametrize("kind", [LSTMCore, GRUCore])
def test_a_core_is_torchs_module_both_unrolled_and_stepped(kind):
    core, inputs = kind(3, 4, 2), torch.randn(5, 6, 3)
    expected, _ = core.rnn(inputs)
    state = core.initial_state().repeat(6, 1)
    unrolled, _ = core(inputs, state)
    for x in inputs:
        stepped, state = core.step(x, state)
    torch.testing.assert_close((unrolled, stepped), (expected, expected[-1]))
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), core.parameters()) for x in (unrolled, expected))
    )


def test_lerp():
    tensors = [torch.tensor([0.0, 4]), torch.tensor(8.0)]
    kernels.lerp(tensors, [torch.tensor([4.0, 0]), torch.tensor(0.0)], 0.25)
    assert [x.tolist() for x in tensors] == [[1, 3], 6]


@pytest.mark.parametrize(
    ("pattern", "home"),
    [
        (r"torch\.(_[a-z]|ops\.|lstm|gru_cell)", "kernels.py"),
        (
            r"hydra\.(_internal|core\.(global_hydra|override_parser))|HydraConfig\.instance",
            "hydra_internals.py",
        ),
    ],
)
def test_undocumented_calls_stand_in_one_module(pattern, home):
    files = Path(rtd3.__file__).parent.rglob("*.py")
    assert [x.name for x in files if re.search(pattern, x.read_text(encoding="utf-8"))] == [home]
