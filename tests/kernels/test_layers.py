"""Each kernel gives the values and the gradients of the layer's torch code, run in float64."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rtd3.kernels.jit import prepare
from rtd3.kernels.matmul import addmm
from rtd3.nets.compiled import plain_torch
from rtd3.nets.encoder import Encoder
from rtd3.nets.heads import MLP, Critics
from rtd3.nets.inputs import Scaler
from tests.support.runs import settings_for

MODEL = settings_for().model
CORES = ["lstm", "gru", "lru", "lstm+lru"]
# Around the edges of a tile, of a block of rows and of one of depth.
SIZES = st.sampled_from([1, 2, 3, 5, 6, 7, 15, 16, 17, 33, 70])
LONG = st.one_of(SIZES, st.sampled_from([129, 257, 390, 520]))


def assert_close(ours, right, share=3e-5):
    """Within a share of the largest number, as rounding in a sum is."""
    scale = float(right.detach().abs().max()) if right.numel() else 0
    torch.testing.assert_close(ours.double(), right, rtol=0, atol=share * scale + 1e-6)


def assert_as_defined(module, run, *inputs, share=3e-5, order=1):
    """`run(module, *inputs)` gives some tensors."""
    sides = []
    for net, dtype in (module, torch.float32), (copy.deepcopy(module).double(), torch.float64):
        leaves = [x.detach().to(dtype).requires_grad_(x.requires_grad) for x in inputs]
        results, rng = list(run(net, *leaves)), torch.Generator().manual_seed(0)
        wanted = [x for x in (*leaves, *net.parameters()) if x.requires_grad]
        sides.append(results.copy())
        for more in reversed(range(order)):
            loss = sum((x * torch.randn(x.shape, generator=rng)).sum() for x in results)
            options = {"materialize_grads": True, "create_graph": bool(more)}
            sides[-1] += (results := torch.autograd.grad(loss, wanted, **options))
    for ours, right in zip(*sides, strict=True):
        assert_close(ours, right, share)


def critics(count, size, actions=0, **model):
    return Critics(count, size, actions, type(MODEL)(**vars(MODEL) | model))


def test_the_kernels_do_run_and_plain_torch_turns_them_off():
    head, encoder = MLP([3, 4, 2]), Encoder(3, 4, "lstm+lru", 5, 1, False)
    x, twins = torch.randn(2, 3), critics(2, 3, 3, reward_head=False)

    def by_kernel():
        features, _ = encoder.at(np.arange(2), x[None], encoder.initial_state().repeat(2, 1))
        return [y.grad_fn.name() == "_KernelBackward" for y in (head(x), twins(x, x)[0], features)]

    assert all(by_kernel())
    with plain_torch():
        assert not any(by_kernel())


@settings(max_examples=150)
@given(LONG, LONG, SIZES, st.tuples(st.booleans(), st.booleans()), st.integers(0, 2))
def test_a_product_of_any_shape_and_strides_touches_only_its_own(
    rows, depth, columns, turned, start
):
    prepare()
    rng = np.random.default_rng(0)

    def matrix(shape, by_columns=False):
        return rng.standard_normal(shape, np.float32).copy(order="F" if by_columns else "C")

    left, right = matrix((rows, depth), turned[0]), matrix((depth, columns), turned[1])
    whole = matrix((rows + 2, columns + 2))
    expected, out = whole.astype(float), whole[1:-1, 1:-1]
    first = [out[:0], matrix((1, columns)), out][start]
    expected[1:-1, 1:-1] = left.astype(float) @ right + (first if start else 0)
    addmm(out, first, left, right)
    np.testing.assert_allclose(whole, expected, atol=2e-4)


@settings(max_examples=60)
@given(LONG, st.lists(SIZES, min_size=2, max_size=4), st.booleans(), st.booleans())
def test_a_head(rows, sizes, layer_norm, to_input):
    torch.manual_seed(0)
    # Normalised, one or two numbers keep too little of their own to compare.
    head = MLP(sizes, layer_norm and min(sizes[1:-1], default=9) > 3)
    x = torch.randn(sizes[0], rows).T.requires_grad_(to_input)
    assert_as_defined(head, lambda net, x: [net(x)], x, share=2e-4)


@settings(max_examples=60)
@given(
    st.tuples(SIZES, SIZES, st.integers(0, 3)),
    st.lists(SIZES.filter(lambda n: n > 3), max_size=3),
    st.tuples(st.integers(1, 3), st.integers(0, 3)),
    st.tuples(*[st.booleans()] * 4),
    st.sampled_from([slice(1), slice(1, 2), slice(2)]),
)
def test_critics(shape, head_sizes, counts, flags, used):
    torch.manual_seed(0)
    (rows, size, actions), (layer_norm, reward_head, to_features, to_action) = shape, flags
    model = {"head_sizes": head_sizes, "layer_norm": layer_norm, "reward_head": reward_head}
    net, first_n = (
        critics(counts[0], size, actions, effect_size=0, action_gain=5.0, **model),
        min(counts),
    )
    features = torch.randn(rows, size).requires_grad_(to_features or not to_action)
    action = torch.randn(rows, actions).requires_grad_(to_action)
    assert_as_defined(net, lambda net, *x: net(*x, first_n)[used], features, action, share=2e-4)


def encoder_case(core, layers, shape, sizes, scale=1.0):
    """Windows of random lengths, some places twice, and states that have started or not."""
    torch.manual_seed(0)
    (steps, windows), (size, embedding, hidden) = shape, sizes
    encoder, rng = Encoder(size, embedding, core, hidden, layers, False), np.random.default_rng(0)
    with torch.no_grad():
        for weight in encoder.parameters():
            weight += 0.1 * torch.randn_like(weight)
    places = rng.permutation([steps * windows - 1, *rng.integers(steps * windows, size=steps + 2)])
    whole = torch.tensor(np.unique(places[places >= (steps - 1) * windows] % windows))

    def run(net, inputs, state):
        features, after = net.at(places, inputs, state)
        return features, after[whole]

    inputs, state = (
        scale * torch.randn(steps, windows, size),
        torch.rand(windows, encoder.state_size),
    )
    return encoder, run, inputs.requires_grad_(), state.requires_grad_()


@pytest.mark.parametrize("core", CORES)
@settings(max_examples=25)
@given(st.integers(1, 3), st.tuples(SIZES, SIZES), st.tuples(SIZES, SIZES, SIZES))
def test_an_encoder(core, layers, shape, sizes):
    assert_as_defined(*encoder_case(core, layers, shape, sizes), share=2e-4)


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("used", [slice(1), slice(1, 2)])
def test_an_encoder_of_which_one_result_is_used(core, used):
    encoder, run, inputs, state = encoder_case(core, 2, (5, 3), (2, 3, 4))
    assert_as_defined(encoder, lambda *x: run(*x)[used], inputs.detach(), state.detach())


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(("steps", "scale"), [(4, 0), (4, 1e-30), (4, 45), (4, 1e12), (1000, 1)])
def test_an_encoder_on_extreme_inputs(core, steps, scale):
    assert_as_defined(*encoder_case(core, 1, (steps, 3), (4, 6, 9), scale), share=5e-4)


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("scale", [0, 1e-30, 1e15])
def test_a_head_on_extreme_inputs(layer_norm, scale):
    x = (scale * torch.randn(7, 5)).requires_grad_()
    assert_as_defined(MLP([5, 17, 9, 2], layer_norm), lambda net, x: [net(x)], x)


@pytest.mark.parametrize("core", CORES)
def test_a_nan_comes_through_and_stays_in_its_own_window(core):
    encoder, _, inputs, state = encoder_case(core, 1, (4, 7), (3, 5, 9))
    inputs.data[1, 2, 0] = torch.nan
    features, _ = encoder.at(np.arange(28), inputs, state)
    for layer_norm in False, True:
        output = MLP([encoder.feature_size, 20, 3], layer_norm)(features)
        assert output.isnan().all(dim=1).nonzero().flatten().tolist() == [9, 16, 23]
        assert output.isnan().sum() == 9


def test_a_gradient_can_be_differentiated_again():
    def twice(net, x):  # The second input depends on the weights.
        return [net(net(x).tanh())]

    x = torch.randn(5, 3, requires_grad=True)
    assert_as_defined(MLP([3, 9, 3], layer_norm=True), twice, x, order=2, share=2e-4)
    twins = critics(2, 3, 3, layer_norm=True)
    assert_as_defined(twins, lambda net, x: net(x, x.square(), 1), x, order=2, share=2e-4)
    assert_as_defined(*encoder_case("gru", 2, (4, 3), (2, 3, 5)), order=2, share=2e-4)


def test_a_backward_pass_can_be_repeated_and_changes_no_gradient_that_it_is_given():
    encoder, run, inputs, state = encoder_case("lstm+lru", 2, (4, 3), (2, 3, 5))
    output = MLP([encoder.feature_size, 7, 2], True)(run(encoder, inputs, state)[0])
    gradient, wanted = torch.ones_like(output), [inputs, state, *encoder.parameters()]
    both = [torch.autograd.grad(output, wanted, gradient, retain_graph=True) for _ in range(2)]
    torch.testing.assert_close(*both, rtol=0, atol=0)
    assert (gradient == 1).all()


def test_inputs_that_do_not_fit_are_refused_and_never_read():
    encoder, _, inputs, state = encoder_case("lstm", 1, (4, 3), (2, 3, 5))
    for call in (
        lambda: MLP([3, 4, 2])(torch.ones(2, 4)),
        lambda: critics(2, 4, 1)(torch.ones(2, 4), torch.ones(3, 1)),
        lambda: critics(2, 4, 1)(torch.ones(2, 4), torch.ones(2, 1), first_n=3),
        lambda: encoder.at(np.arange(3), inputs[..., :1], state),
        lambda: encoder.at(np.arange(3), inputs, state[:2]),
        lambda: encoder.at(np.array([12]), inputs, state),
        lambda: Scaler(3)(torch.ones(2, 4)),
    ):
        with pytest.raises((ValueError, IndexError, RuntimeError)):
            call()


def test_a_weight_that_is_replaced_or_moved_is_the_one_that_counts():
    head, x = MLP([3, 2]), torch.ones(1, 3)
    head(x)
    head.layers[0].weight.data = torch.ones(2, 3)
    head.layers[0].bias = torch.nn.Parameter(torch.tensor([1.0, 2]))
    twin = copy.deepcopy(head)
    twin.layers[0].bias.data += 1
    assert (head(x).tolist(), twin(x).tolist()) == ([[4, 5]], [[5, 6]])


@pytest.mark.parametrize("squashing", [[3.0, 1.0], [10.0, 0.0]])
def test_a_scaler(squashing):
    scaler, sizes = (
        Scaler(3),
        torch.tensor([0, 1e-40, 0.5, 2.999, 3.001, 40, 1e19, 3e38, torch.nan]),
    )
    scaler.fit(np.array([0, -3e38, 5]), np.array([1, 1e37, 1e-3]))
    scaler.squashing.copy_(torch.tensor(squashing))
    x = torch.stack([sizes, -sizes])[..., None].expand(-1, -1, 3)
    with plain_torch():
        expected = scaler(x)
    torch.testing.assert_close(scaler(x), expected, equal_nan=True)
