import pytest
import torch

from rtd3.learner.optim import Adam, Polyak, frozen_copy
from tests.support.runs import CORES, collect, trainer_for

WEIGHTS = {
    "plain": lambda: torch.randn(4, 3),
    "by columns": lambda: torch.randn(3, 4).T,
    "channels last": lambda: torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last),
    "with gaps": lambda: torch.randn(4, 6)[:, ::2],
    "complex": lambda: torch.randn(4, 3, dtype=torch.complex64),
    "complex by columns": lambda: torch.randn(3, 4, dtype=torch.complex64).T,
    "double": lambda: torch.randn(5, dtype=torch.float64),
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_adam_is_torchs_for_any_weight(kind):
    ours = [torch.nn.Parameter(WEIGHTS[name]()) for name in ("plain", kind)]
    theirs = [torch.nn.Parameter(x.detach().clone()) for x in ours]
    goals = [torch.randn_like(x) for x in ours]

    def loss(weights):
        pairs = zip(weights, goals, strict=True)
        return sum((x.conj() - goal).abs().square().sum() for x, goal in pairs)

    adam, expected = Adam(ours, 0.1, 1e-2), torch.optim.Adam(theirs, 0.1, (0.9, 0.99), 1e-2)
    for _ in range(10):
        adam.minimise((loss(ours), torch.ones(())))
        expected.zero_grad()
        loss(theirs).backward()
        theirs[1].grad = theirs[1].grad.resolve_conj()
        expected.step()
    torch.testing.assert_close(ours, theirs)


def test_a_complex_weight_trains_and_its_target_follows():
    trainer = trainer_for(f"model.core={CORES}:Turning", "algo.policy_delay=1", "algo.tau=0.25")
    collect(trainer, 30)
    td3 = trainer.learner
    online, target = (x.critic_encoder.core.turn for x in (td3.online, td3.target))
    before = online.detach().clone()
    td3.update(trainer.replay.sample()[0], report=True)
    assert (online != before).all()
    torch.testing.assert_close(target, 0.75 * before + 0.25 * online)


def test_a_target_follows_running_statistics_and_is_never_in_training_mode():
    online = torch.nn.BatchNorm1d(1)
    target = frozen_copy(online)
    online.running_mean.fill_(8)
    Polyak(online, target, tau=0.25).step()
    assert target(torch.tensor([[2.0], [5.0]])).flatten().tolist() == pytest.approx(
        [0, 3], abs=1e-4
    )


@pytest.mark.parametrize("env", ["pendulum_p", "CartPole-v1"])
def test_a_restored_algorithm_makes_the_same_updates(env):
    trainer, twin = trainer_for(f"env={env}"), trainer_for(f"env={env}")
    collect(trainer, 30)
    batch = trainer.replay.sample()[0]
    for _ in range(3):
        trainer.learner.update(batch)
    twin.learner.net.load_state_dict(trainer.learner.net.state_dict())
    twin.learner.load_state_dict(trainer.learner.state_dict())
    for each in [trainer, twin] * 3:
        each.learner.update(batch)
    states = (each.learner.modules.state_dict() for each in (trainer, twin))
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_r2d2s_first_step_has_the_papers_epsilon():
    trainer = trainer_for("env=CartPole-v1", "recipe=plain", "algo.lr=0.1")
    collect(trainer, 30)
    optimiser = trainer.learner.optimisers["critic"]
    before = optimiser.parameters[0].detach().clone()
    trainer.learner.update(trainer.replay.sample()[0])
    gradient = optimiser._gradients[0]
    expected = before - 0.1 * gradient / (gradient.abs() + 1e-3)
    torch.testing.assert_close(optimiser.parameters[0].detach(), expected)
