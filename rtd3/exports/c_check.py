"""Running the C file beside the policy that it came from, and its self-test."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtd3.envs import calls
from rtd3.envs.make import Env
from rtd3.exports import parity
from rtd3.exports.c_interface import flat_action, flat_inputs, inner_action
from rtd3.exports.c_source import Program
from rtd3.runs.saved_policy import SavedPolicy
from rtd3.spaces.layout import Layout

_SELF_TEST_STEPS, _SELF_TEST_NUMBERS = 40, 4000
_SLACK = 2e-3  # of a range, and of an option's score: what another processor's rounding may change


class CannotRun(Exception):
    """Why the C file was not run."""


class Step(NamedTuple):
    fields: list[np.ndarray]  # those of the struct in templates/replay.c
    output: np.ndarray  # [1, size] the head's, with any correction applied


def recorded(saved: SavedPolicy, env: Env, seeds: range, most: int) -> Iterator[Step]:
    """The policy's own episodes, each of at most so many steps."""
    layout, model, actions = saved.layout, saved.model(), saved.layout.actions
    for seed in seeds:
        obs, reward = calls.reset(env, seed), 0.0
        state, inner = (np.zeros((1, n), np.float32) for n in (model.state_size, actions.size))
        for step in range(most):
            given = flat_inputs(layout, values := layout.obs.read(obs))
            fields = [[not step], [reward], given["obs"], flat_action(layout, inner)]
            with np.errstate(all="ignore"):
                numbers = [np.array(x, np.float32) for x in (*fields, given["mask"], given["base"])]
            seen = layout.obs.encode([x[None] for x in values])
            output, state, _ = model.step(seen, inner, numbers[1], state)
            output = layout.corrected(output[:, : actions.size].copy(), seen["vector"])
            yield Step([x for x in numbers if len(x)], output)
            action, inner = actions.apply(actions.greedy(output))
            obs, reward, terminated, truncated, _ = calls.step(env, actions.rows(action)[0])
            if terminated or truncated:
                break


def self_test(program: Program, steps: list[Step]) -> str:
    """Where options are nearly level, or a number lies between two whole ones, each is right."""
    layout, actions = program.layout, program.layout.actions
    count = min(max(_SELF_TEST_NUMBERS // sum(map(len, steps[0].fields)), 2), _SELF_TEST_STEPS)
    n, right = actions.continuous, []
    for output in (step.output for step in steps[:count]):
        near = [
            output + np.r_[[sign * 2 * _SLACK] * n, [0] * (actions.size - n)] for sign in (-1, 1)
        ]
        near += [output + _SLACK * (np.arange(actions.size) == k) for k in range(n, actions.size)]
        each = [flat_action(layout, actions.greedy(x.astype(np.float32))) for x in near]
        right.append((np.min(each, axis=0), np.max(each, axis=0)))
    return program.render("self_test.c", steps=steps[:count], right=right)


def compiler() -> list[str]:
    if named := shlex.split(os.environ.get("CC", "")):
        return named
    if not (found := next(filter(shutil.which, ("cc", "gcc", "clang")), None)):
        raise CannotRun("there is no C compiler: none of cc, gcc and clang, and none in $CC")
    return [found]


def run(
    program: Program, files: dict[str, str], steps: list[Step], flags: Sequence[str]
) -> np.ndarray:
    """`[steps, 1 + elements]`: each one's result and action. `files` are sources by their names."""
    with tempfile.TemporaryDirectory() as name:
        folder, driver = Path(name), f"{program.stem}_driver"
        for file, text in (files | {f"{driver}.c": program.render("driver.c")}).items():
            (folder / file).write_text(text, encoding="ascii")
        np.concatenate([x for step in steps for x in step.fields]).tofile(folder / "steps")
        build = [*compiler(), *flags, f"{program.stem}.c", f"{driver}.c", "-lm", "-o", driver]
        for command in build, [str(folder / driver), "steps", "answers"]:
            try:
                subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
            except (OSError, subprocess.CalledProcessError) as error:
                said = getattr(error, "stderr", None) or error
                raise CannotRun(f"{Path(command[0]).name} failed: {said!s:.1000}") from None
        return np.fromfile(folder / "answers", np.float32).reshape(len(steps), -1)


def largest_difference(layout: Layout, steps: list[Step], answers: np.ndarray) -> float:
    """As `parity.largest_difference` counts it."""
    actions, output = layout.actions, np.concatenate([step.output for step in steps])
    ours, theirs = (
        actions.inner(actions.apply(actions.greedy(output))[0]),
        inner_action(layout, answers[:, 1:]),
    )
    return float(parity.gaps(output, ours, theirs, actions.continuous).max())
