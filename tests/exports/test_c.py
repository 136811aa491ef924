"""The C file, against the policy in Python."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import rtd3
from benchmarks.embedded import cortex_m
from rtd3.envs.make import make_env
from rtd3.nets.lru import LRULayer
from tests.support.compiled import STRICT, InC, needs_compiler
from tests.support.masked import ACTIONS, SIGHTS, Legal, leaves
from tests.support.runs import CORES, ENVS, quick, settings_for

WALK = f"env={ENVS}:Walk"
KINDS = {
    "gru": "model.core=gru model.layers=2 model.prev_reward=true model.obs_averages=[3,20]",
    "lstm": "env=CartPole-v1 model.core=lstm model.layers=2 model.initial_state=learned "
    "model.reward_head=false",
    "lru": f"{WALK} model.core=lru model.layers=2 model.initial_state=learned algo=sac",
    "goals": "env=point_goal model.lstm=false model.head_sizes=[40] model.layer_norm=false",
    "nested": f"env={ENVS}:nested model.obs_difference=false",
    "whole": f"env={ENVS}:whole_actions model.prev_action=false model.head_sizes=[]",
}


def flat(space, value):
    return np.concatenate([np.ravel(x) for _, x in leaves(space, value)], dtype=np.float32)


def exported(run, env, factory=None):
    """It compiles without a warning, also as C++, and passes its self-test under the sanitizers."""
    rtd3.export(run, "boiler.c", env=factory)
    subprocess.run(
        ["g++", *STRICT, "-fsyntax-only", "-x", "c++", "boiler.c", "boiler_test.c"], check=True
    )
    checks = "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DBOILER_TEST_MAIN"
    subprocess.run(
        ["gcc", "-std=c99", *STRICT, *checks, "boiler.c", "boiler_test.c", "-lm"], check=True
    )
    subprocess.run(["./a.out"], check=True)
    return InC("boiler.c", len(flat(env.action_space, env.action_space.sample())))


@needs_compiler
@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_it_acts_as_the_policy_does(kind):
    settings = settings_for(*(overrides := KINDS[kind].split()))
    env, policy = make_env(settings.env), rtd3.load(run := quick(*overrides))
    in_c, layout, ended = exported(run, env), policy._model.layout, True
    for step in range(300):
        if ended:
            (obs, _), reward, _, _ = env.reset(seed=step), 7.0, policy.reset(), in_c.reset()
        given = np.concatenate([leaf.read(obs) for leaf in layout.obs.arrays])
        result, action = in_c.step(given, *[float(reward)] * settings.model.prev_reward)
        np.testing.assert_allclose(
            action, flat(env.action_space, right := policy.act(obs, reward)), atol=1e-4
        )
        assert bool(result) == bool(policy.unfamiliar)
        obs, reward, *ends, _ = env.step(right)
        ended = any(ends)


@needs_compiler
@pytest.mark.long
@pytest.mark.parametrize(
    "actions",
    [
        ACTIONS["mixed"],
        spaces.MultiDiscrete([3, 4], start=[-1, 2]),
        spaces.MultiDiscrete([6, 7, 5]),
    ],
    ids=["mixed", "joint", "apart"],
)
def test_it_keeps_to_the_masks(actions):
    def make():
        return Legal(SIGHTS["vector"], actions, "info")

    env, policy = make(), rtd3.load(run := quick(env=make))
    in_c, (obs, _) = exported(run, env, make), env.reset(seed=1)
    for _ in range(4):
        _, action = in_c.step(flat(env.observation_space, obs), np.uint8(env.mask))
        np.testing.assert_allclose(
            action, flat(actions, right := policy.act(obs, mask=env.mask)), 1e-3, 1e-2
        )
        obs, *_ = env.step(right)
    result, repeated = in_c.step(given := flat(env.observation_space, obs), np.uint8(0 * env.mask))
    assert (result, repeated.tolist()) == (len(given) + 1, action.tolist())


@needs_compiler
def test_missing_readings_a_correction_and_the_applied_action():
    given = "env=tests.support.guides:Halving", "env.applied_action=done", "env.missing=[nan,-9999]"
    run = quick(*given, "data.controller=tests.support.guides:Summing", "data.correction=0.3")
    rtd3.export(run, "boiler.c")
    in_c, policy, rng = InC("boiler.c", 1), rtd3.load(run), np.random.default_rng(0)
    for step in range(100):
        obs, base, applied = (rng.uniform(-1, 1, n).astype(np.float32) for n in (2, 1, 1))
        obs[rng.integers(2)] = rng.choice([np.nan, -9999, 0.1])
        applied = applied if step % 3 else None
        right = policy.act(obs, base=base, applied=applied)
        np.testing.assert_allclose(in_c.step(obs, base, applied)[1], right, atol=1e-5)
    assert in_c.step([0, np.inf], base, None)[0] == 2
    assert in_c.step([0, 0], np.float32([np.nan]), None)[0] == 3


@needs_compiler
def test_a_correction_keeps_to_its_bound_on_a_bad_step_too():
    given = "env=tests.support.guides:Halving", "data.controller=tests.support.guides:Summing"
    run = quick(*given, "data.correction=0.05", "model.prev_reward=true")
    in_c = exported(run, make_env(settings_for(*given).env))
    assert in_c.step([np.nan, 0], 0.0, np.float32([-0.75])) == (1, -0.75)  # an episode's first
    _, last = in_c.step([0, 0], 0.0, np.float32([0.9]))
    assert in_c.step([0, np.inf], 0.0, np.float32([-0.5])) == (2, -0.5)
    assert in_c.step([0, 0], np.nan, np.float32([-7])) == (3, -1)
    assert in_c.step([0, 0], 0.0, np.float32([np.nan])) == (3, last)


@needs_compiler
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_step_is_reported_repeats_the_action_and_changes_nothing(trained, bad):
    rtd3.export(trained, "boiler.c")
    in_c = InC("boiler.c", 1)
    result, action = in_c.step([0.6, 0.8])
    before, (flag, repeated) = in_c.state.copy(), in_c.step([-9999, bad])
    assert (result, flag, repeated) == (0, 2, action)
    assert (in_c.state == before).all()
    assert in_c.step([-9999, 0.8])[0] == 1


@needs_compiler
def test_a_users_names_stay_in_their_comments():
    name = "*/ int x = 1/0; /* ??/\n#error é @ $"
    seen = spaces.Dict({name: spaces.Box(0, 1, (1,))})
    acts = spaces.Dict({name: spaces.Discrete(2)})
    rtd3.export(quick(env=lambda: Legal(seen, acts, "")), "my-boiler.c")
    subprocess.run(
        ["gcc", "-std=c99", *STRICT, "-c", "my-boiler.c", "my-boiler_test.c"], check=True
    )
    symbols = subprocess.check_output(["nm", "my-boiler.o"], text=True).splitlines()
    defined = [line.split()[1:] for line in symbols if not line.startswith(" ")]
    assert all(kind in "TtRr" and name.startswith("my_boiler_") for kind, name in defined)


@needs_compiler
def test_a_file_that_computes_something_else_is_not_written(cli, trained, monkeypatch):
    right = LRULayer.coefficients  # The export reads it, and the policy runs on its kernel.
    monkeypatch.setattr(LRULayer, "coefficients", lambda x: (right(x)[0] / 9, 9 * right(x)[1]))
    code, output = cli("export", f"run={trained}", "out=boiler.c")
    assert (code, list(Path().iterdir())) == (2, [])
    assert "actions differ" in output


def test_without_a_compiler_it_says_so_and_keeps_a_users_own_file(cli, trained, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    Path("boiler.h").write_text("mine")
    assert "rtd3 did not write it" in cli("export", f"run={trained}", "out=boiler.c")[1]
    assert [path.name for path in Path().iterdir()] == ["boiler.h"]
    for _ in range(2):
        code, output = cli("export", f"run={trained}", "out=kiln.c")
    assert (code, "there is no C compiler" in output) == (0, True)
    assert re.search(r"obs\[1\]: -[\d.]+ to [\d.]+ in training", Path("kiln.h").read_text())


@pytest.mark.parametrize(
    ("given", "out", "words"),
    [
        (f"model.core={CORES}:Elman", "a.c", "not built in"),
        ("env=tests.support.stored:Camera", "a.c", "reads the image"),
        ("seed=0", "1st.c", "begin with a letter"),
    ],
)
def test_what_it_cannot_write_is_refused(cli, given, out, words):
    code, output = cli("export", f"run={quick(given, 'train.steps=108')}", f"out={out}")
    assert (code, words in output, Path(out).exists()) == (2, True, False)


@pytest.mark.long
@pytest.mark.skipif(not all(map(shutil.which, cortex_m.TOOLS)), reason="needs the ARM tools")
def test_the_default_policy_fits_a_cortex_m4f_and_passes_its_self_test_there(capsys):
    run = rtd3.train("env=benchmarks.suite.plants:Reactor", "train.steps=1050", "eval.every=0")
    source = rtd3.export(run, "boiler.c")
    sizes, said = (
        cortex_m.footprint(source),
        re.search(r"(\d+) kB of flash", capsys.readouterr().out),
    )
    assert sizes["flash"] == pytest.approx(1000 * int(said[1]), rel=0.05)
    assert sizes["flash"] < 256_000
    assert sizes["static"] + sizes["stack"] < 8000
    assert cortex_m.self_test(source) == 0
    source.write_text(source.read_text().replace("tanhf(output[column])", "0.5f + output[column]"))
    assert cortex_m.self_test(source) == 1
