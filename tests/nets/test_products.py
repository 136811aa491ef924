import pytest
import torch

from rtd3.nets import kernels, products


@pytest.mark.parametrize("outputs", [1, 5, 130])
@pytest.mark.parametrize("onednn", [False, True])
def test_every_route_gives_the_same_products_and_gradients(outputs, onednn, monkeypatch):
    if onednn and not kernels.has_onednn():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(kernels, "mkl_is_slow", lambda: onednn)
    torch.manual_seed(0)
    shapes = (7, 140), (2, 140, outputs), (2, 1, outputs)
    given = x, weight, bias = [torch.randn(shape, requires_grad=True) for shape in shapes]
    ours = products.batched_linear(x.expand(2, -1, -1), weight, bias)
    theirs = torch.einsum("ni,cio->cno", x.double(), weight.double()).float() + bias
    results = [(y, *torch.autograd.grad(y.sin().sum(), given)) for y in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)
