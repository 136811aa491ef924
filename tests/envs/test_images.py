import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import rtd3
from rtd3.algos.unroll import read_window
from rtd3.planning import footprint
from tests.support.envs import Spaces
from tests.support.runs import QUICK, checkpoint, collect, quick, rows, trainer_for

LEGAL = "env=tests.support.masked:legal"


class Dot(gym.Env):
    """A dot flashes on the left or the right. Three steps later, the action must say where."""

    def __init__(self, brightness):
        self.observation_space = spaces.Box(0, 255, (5, 6), np.uint8)
        self.action_space, self.brightness = spaces.Discrete(2), brightness

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        frame, (row, self.column), self.time = (
            np.zeros((5, 6), np.uint8),
            self.np_random.integers((5, 6)),
            0,
        )
        frame[row, self.column] = self.brightness
        return frame, {}

    def step(self, action):
        self.time += 1
        paid = self.time == 3 and action == self.column // 3
        return np.zeros((5, 6), np.uint8), float(paid), self.time == 3, False, {}


@pytest.mark.long
@pytest.mark.parametrize(("brightness", "symbols"), [(200, False), (3, True)])
def test_where_a_dot_was_is_learnt_and_remembered(brightness, symbols):
    pace = "train.steps=9000", "eval.every=1000", "eval.episodes=50", "train.target_return=0.95"
    run = rtd3.train(*pace, env=lambda: Dot(brightness))
    assert float(rows(run / "eval.csv")[-1]["mean_return"]) >= 0.95
    assert checkpoint(run)["layout"]["obs"]["images"][0]["symbols"] == symbols


def test_a_window_reads_what_the_policy_read_when_it_acted():
    trainer = trainer_for(LEGAL, "env.kwargs.sees=all", "replay.sequence_length=2")
    chunk, net = collect(trainer, 60, scaling=False), trainer.learner.net
    state, read = torch.zeros(1, net.state_size), {}
    for t, is_first in enumerate(chunk.is_first.tolist()):
        obs = {name: torch.tensor(x[t : t + 1]) for name, x in chunk.columns.items()}
        before = torch.tensor(chunk.columns["action"][[t - 1]])
        _, state, seen = net.step(obs, before, torch.zeros(1), state * (not is_first))
        read[obs["vector"][0, 0].item()] = seen[0]
    for _ in range(5):
        batch, _ = trainer.replay.sample()
        for column, begin in enumerate(batch.begin.tolist()):
            for t in range(begin, batch.burn_in + 1):
                expected = read[batch.obs["vector"][t, column, 0].item()]
                torch.testing.assert_close(
                    read_window(net, batch)[t, column], expected, atol=1e-4, rtol=0
                )


def test_the_frames_are_stored_once_as_they_came_and_their_mean_is_the_policys():
    saved = checkpoint(quick(LEGAL, "env.kwargs.sees=camera", "train.steps=128"))
    store = saved["training"]["replay"]["store"]
    frames = store["obs"][0]
    assert (frames.dtype, len(frames)) == (torch.uint8, 128 + (store["step"][0] == 0).sum())
    assert store["vector"][0].numel() == 0
    mean = saved["policy"]["stems.each.0.body.mean"]
    torch.testing.assert_close(mean, frames.float().mean(dim=0))


@pytest.mark.parametrize("recipe", ["default", "plain"])
def test_the_default_capacity_fits_the_memory_and_a_given_one_is_refused(monkeypatch, recipe):
    def camera():
        return Spaces(spaces.Box(0, 255, (84, 84, 3), np.uint8), spaces.Discrete(2))

    monkeypatch.setattr(footprint, "free_bytes", lambda _: 1e9)
    command = [x for x in QUICK if "capacity" not in x] + [f"recipe={recipe}", "train.steps=110"]
    run = rtd3.train(*command, "hydra.run.dir=run", env=camera)
    assert 0.2e9 < checkpoint(run)["settings"]["replay"]["capacity"] * 84 * 84 * 3 < 0.5e9
    rtd3.train(*command, "hydra.run.dir=run", "resume=auto", "train.steps=112", env=camera)
    with pytest.raises(rtd3.Rtd3Error, match=r"replay\.capacity=999999 needs"):
        rtd3.train(*command, "replay.capacity=999999", env=camera)


def test_a_frame_that_is_no_uint8_is_refused_unless_it_fits():
    policy = rtd3.load(quick(LEGAL, "env.kwargs.sees=camera", "env.kwargs.actions=box"))
    frame = np.full((13, 5, 3), 7, np.uint8)
    assert policy.batch(1).act([frame.tolist()])[0] == policy.act(frame)
    with pytest.raises(rtd3.Rtd3Error, match="has the dtype float64"):
        policy.act(frame / 255)


def test_text_is_left_out_with_a_message(capsys):
    policy = rtd3.load(quick("env=tests.support.envs:chatty"))
    assert "obs.log is text, and is left out" in capsys.readouterr().out
    assert policy.act({"x": 0}) in (-7, -6, -5)
