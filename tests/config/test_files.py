"""Users' own YAML, as they save it."""

import dataclasses
import re
import shutil
from pathlib import Path

import pytest
import yaml

from rtd3 import Rtd3Error
from rtd3.config.compose import compose
from rtd3.config.saved import on_top, read_config, saved_values
from rtd3.config.sources import Sources
from rtd3.settings.parsing import to_settings
from rtd3.system.files import CONF
from tests.support.runs import settings_for, summary

PRESET = (
    "# @package _global_\n# é\nenv:\n  id: CartPole-v1\nalgo:\n  lr: 1e-4\ntrain:\n  steps: 1e5\n"
)


def with_file(name, data, *overrides, config_name=None):
    file = Path("my conf é") / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data if isinstance(data, bytes) else data.encode())
    return to_settings(compose(list(overrides), Sources((Path("my conf é"),), config_name)).values)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "overrides"), [("env/mine.yaml", ["env=mine"]), ("config.yaml", [])]
)
def test_a_file_reads_the_same_however_it_was_saved(name, overrides, encoding, line_end):
    settings = with_file(name, PRESET.replace("\n", line_end).encode(encoding), *overrides)
    assert settings == settings_for("env=CartPole-v1", "algo.lr=0.0001", "train.steps=100000")
    assert type(settings.train.steps) is int


@pytest.mark.parametrize(
    "text",
    [
        "env: pendulum_v\nalgo: ddpg\nseed: 3",
        "defaults: [config, override env: pendulum_v, algo: ddpg, _self_]\nseed: 3",
    ],
)
def test_a_top_level_file_can_pick_presets(text):
    assert with_file("mine.yaml", text, config_name="mine") == settings_for(
        "env=pendulum_v", "algo=ddpg", "seed=3"
    )


def test_the_command_line_wins_over_a_file():
    settings = with_file("config.yaml", PRESET, "env=pendulum_v", "train.steps=2e3")
    assert (settings.env.id, settings.env.keep, settings.train.steps, settings.algo.lr) == (
        "Pendulum-v1",
        [2],
        2000,
        1e-4,
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("algo:\n  gama: 1", "Did you mean algo.gamma"),
        ("algo:\n\tlr: 1", "not valid YAML.*line 2"),
        (b"# \xe9\n", "not UTF-8"),
        ("- 1", "holds a list"),
        ("", "is empty"),
    ],
)
@pytest.mark.parametrize("name", ["config.yaml", "env/mine.yaml"])
def test_a_bad_file_is_explained(name, data, message):
    header = "# @package _global_\n" if isinstance(data, str) else b""
    with pytest.raises(Rtd3Error, match=message.replace("line 2", "line 3")):
        with_file(name, header + data, "env=mine")


def test_a_saved_config_that_was_edited_in_notepad_applies_on_resume(cli, trained):
    config = Path(shutil.copytree(trained, "run")) / "config.yaml"
    config.write_text(
        config.read_text().replace("  steps: 200", "  steps: 3e2"), "utf-8-sig", newline="\r\n"
    )
    assert cli("train", "resume=run")[0] == 0
    assert summary("run")["steps"] == 300


def test_overrides_go_on_top_of_a_saved_config_even_with_a_default_value(trained):
    saved = read_config(trained / "config.yaml")
    settings = on_top(saved, ["eval.episodes=20", "+env.kwargs.g=3"])
    assert (settings.eval.episodes, settings.eval.every, settings.env.kwargs) == (20, 100, {"g": 3})
    assert on_top(saved, []) == to_settings(saved)


def saved_of(*overrides):
    return dataclasses.asdict(settings_for(*overrides))


@pytest.mark.parametrize("text", ["${HOME}/a", r"C:\${x}\\${y}", "${", "a\\"])
def test_saved_text_is_no_interpolation(text):
    saved = saved_of()
    saved["env"] |= {"kwargs": {"path": text}, "wrappers": [{"id": "W", "kwargs": {"p": text}}]}
    assert dataclasses.asdict(on_top(saved, [])) == saved


@pytest.mark.parametrize(
    ("override", "name", "kept"),
    [
        ("env=CartPole-v1", "CartPole-v1", False),
        ("env=mountaincar", "MountainCarContinuous-v0", False),
        ("env=Pendulum-v1", "Pendulum-v1", True),
        ("env=pendulum", "Pendulum-v1", True),
        ("env.id=Other-v0", "Other-v0", True),
    ],
)
def test_another_environment_does_not_get_the_saved_arguments(override, name, kept):
    settings = on_top(saved_of("env.kwargs.g=3", "eval.env_kwargs.g=4"), [override])
    assert (settings.env.id, settings.env.keep) == (name, [0, 1])
    assert [settings.env.kwargs, settings.eval.env_kwargs] == [
        {"g": x} if kept else {} for x in (3, 4)
    ]


def test_a_preset_on_top_of_a_run_sets_only_what_it_names():
    saved = saved_of("tracker=wandb", "tracker.project=mine", "algo.gamma=0.5", "out=a")
    settings = on_top(saved, ["tracker=none", "algo=td3"])
    assert (settings.tracker.name, settings.tracker.project) == (None, "mine")
    assert (settings.algo.name, settings.algo.gamma, settings.out) == ("td3", 0.5, None)


def test_a_line_taken_out_of_a_saved_config_gets_the_checkpoints_value(capsys):
    inside = saved_of("algo.pushes=0.25", "env.kwargs.g=3")
    Path("run/checkpoints").mkdir(parents=True)
    text = yaml.safe_dump(inside, sort_keys=False)
    Path("run/config.yaml").write_text(
        text.replace("  pushes: 0.25\n", "").replace("g: 3\n", "h: 4\n")
    )
    values = saved_values(Path("run/checkpoints/last.pt"), inside)
    assert (values["algo"]["pushes"], values["env"]["kwargs"]) == (0.25, {"h": 4})
    assert "lacks algo.pushes, so" in capsys.readouterr().out


@pytest.mark.parametrize("preset", sorted(path.stem for path in (CONF / "env").glob("*.yaml")))
def test_every_preset_names_an_environment(preset):
    assert settings_for(f"env={preset}").env.id != preset


def test_every_default_has_a_comment():
    text = (CONF / "config.yaml").read_text().partition("\nhydra:")[0]
    assert [line for line in re.findall(r"^ *\w+: .*", text, re.M) if "  # " not in line] == []


@pytest.mark.parametrize("top", ["# My task\n# @package _global_\n", ""])
def test_a_presets_package_line_may_follow_a_comment_or_be_missing(top):
    settings = with_file("env/mine.yaml", top + PRESET.partition("\n")[2], "env=mine")
    assert (settings.env.id, settings.train.steps) == ("CartPole-v1", 100_000)


def test_a_section_that_is_commented_out_changes_nothing():
    assert with_file("config.yaml", "seed: 2\nmodel:\n  # lstm: false\n") == settings_for("seed=2")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "config.yaml",
            "env: CartPole-v1\nenv.kwargs.a.b: 1\ntrain.steps: 130\ntrain: {log_every: 7}",
        ),
        (
            "env/mine.yml",
            "env.id: CartPole-v1\nenv: {kwargs.a.b: 1}\ntrain.steps: 130\ntrain.log_every: 7",
        ),
    ],
)
def test_dotted_keys_apply(name, text):
    assert with_file(name, text, *["env=mine"] * ("mine" in name)) == settings_for(
        "env=CartPole-v1", "env.kwargs.a.b=1", "train.steps=130", "train.log_every=7"
    )


def test_a_key_that_is_set_in_both_forms_is_refused():
    with pytest.raises(Rtd3Error, match="sets steps twice"):
        with_file("config.yaml", "train.steps: 130\ntrain: {steps: 140}")


def test_empty_arguments_are_none_and_a_dot_in_an_arguments_name_stays():
    text = "env:\n  kwargs:\n  wrappers:\neval:\n  env_kwargs: {a.b: 1}"
    settings = with_file("config.yaml", text)
    assert (settings.env.kwargs, settings.env.wrappers) == ({}, [])
    assert settings.eval.env_kwargs == {"a.b": 1}


@pytest.mark.parametrize(("name", "overrides"), [("config.yaml", []), ("env/x.yaml", ["env=x"])])
def test_a_file_on_resume_applies_what_it_sets_and_nothing_else(name, overrides):
    saved = dataclasses.asdict(settings_for("algo.gamma=0.5", "algo.tau=0.5", "eval.every=7"))
    with_file(name, "env: {id: Pendulum-v1}\nalgo: {gamma: 0.98}")
    settings = on_top(saved, overrides, Sources((Path("my conf é"),)))
    assert (settings.algo.gamma, settings.algo.tau, settings.eval.every) == (0.98, 0.5, 7)


def test_text_in_utf_16_reads_in_either_byte_order():
    assert with_file("config.yaml", "\ufeffseed: 4\r# é".encode("utf-16-be")).seed == 4


@pytest.mark.long
def test_a_recipe_says_how_to_learn_and_a_preset_only_what():
    large, task = settings_for("env=cue", "recipe=large"), settings_for("env=cue")
    assert (large.env, large.train.steps, large.eval) == (task.env, task.train.steps, task.eval)
    assert (large.model.head_sizes, large.algo.lr) == ([128, 128], 2e-3)
    for preset in {x.stem for x in CONF.glob("env/*.yaml")} - {
        "point_goal",
        "fetch_reach",
        "fetch_push",
    }:
        plain = settings_for(f"env={preset}", "recipe=default")
        assert (plain.model, plain.algo, plain.replay) == (task.model, task.algo, task.replay)


@pytest.mark.parametrize(
    ("name", "text", "overrides"),
    [
        (
            "env/mine.yaml",
            "defaults: [locomotion, _self_]\nrecipe: large\nenv: {id: X}\nalgo: {lr: 0.5}",
            ["env=mine"],
        ),
        ("recipe/mine.yaml", "defaults: [large, _self_]\nalgo: {lr: 0.5}", ["recipe=mine"]),
        ("env/mine.yaml", "recipe: large\nenv: {id: X}\nalgo: {lr: 0.5}", ["env=mine"]),
        ("config.yaml", "recipe: large\nalgo: {lr: 0.5}", []),
    ],
)
def test_a_users_file_goes_over_the_recipe_that_it_builds_on(name, text, overrides):
    settings = with_file(name, text, *overrides)
    assert (settings.algo.lr, settings.model.head_sizes) == (0.5, [128, 128])


def test_a_recipe_on_resume_says_that_it_takes_nothing_back(capsys):
    saved = saved_of("recipe=large")
    assert on_top(saved, ["recipe=push"]).algo.gamma == 0.95
    assert "What it does not set stays" in capsys.readouterr().out
