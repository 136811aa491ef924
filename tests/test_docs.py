"""The docs' code runs, and their links lead somewhere."""

import importlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rtd3
from docs import make_settings
from rtd3.learner import losses
from rtd3.learner.added_loss import LOSSES
from rtd3.settings.keys import FACTS
from tests.support.compiled import needs_compiler
from tests.support.runs import checkpoint, quick, rows, same_weights, summary, trainer_for

ROOT = Path(__file__).parents[1]
PAGES = [
    *(
        ROOT / folder / "README.md"
        for folder in (".", "examples", "benchmarks/hard_tasks", "benchmarks/suite")
    ),
    *sorted(ROOT.glob("docs/*.md")),
]


def blocks(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL
    )


@pytest.mark.long
@needs_compiler
def test_the_tutorial_ends_with_a_policy_that_beats_the_controller(cli):
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True, ignore=lambda *_: ["outputs"])
    outputs = []
    for line in "".join(blocks("examples/README.md", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        if program == "rtd3":
            code, output = cli(*arguments)
            assert code == 0, output
        else:
            program = sys.executable if program == "python" else program
            output = subprocess.check_output([program, *arguments], text=True)
        outputs.append(output)
    unchecked, checked, _, _, _, report, of_run, _, of_file, _, _, in_c = outputs
    assert "no time limit" in unchecked
    assert 0.05 < float(re.search(r"too_hot: (\S+) on average", checked)[1]) < 0.15
    assert "Verdict: It learnt" in report
    assert "breaks a limit" not in report
    controller, trained = map(float, re.findall(r"off by (\S+)", of_run))
    assert trained < controller
    assert of_file == of_run
    assert re.findall(r"Step (\d+)", in_c) == ["60", "61", "62"]
    assert float(re.search(r"off by (\S+)", in_c)[1]) < 0.6


def test_the_plain_onnxruntime_loop_gets_the_evaluations_return(cli, trained):
    cli("export", f"run={trained}", "out=policy.onnx")
    cli("eval", f"run={trained}", "out=episodes.csv")
    names = {"env": gym.make("Pendulum-v1")}
    exec(blocks("docs/deploying.md", "python")[-1], names)
    assert names["total"] == pytest.approx(float(rows("episodes.csv")[0]["return"]), rel=1e-3)


def test_the_settings_page_is_current_and_gives_every_key_a_meaning():
    text = make_settings.PAGE.read_text(encoding="utf-8")
    assert text == make_settings.page(), "run `make docs`"
    explained = set(re.findall(r"^\| `(\S+)`.*? \| .+? \| [^ |]", text, re.MULTILINE))
    assert explained == {key for key in FACTS if not any(x.startswith(f"{key}.") for x in FACTS)}


def test_the_example_core_trains():
    Path("docs_core.py").write_text(blocks("docs/state.md", "python")[-1])
    core = "model.core=docs_core:Leaky"
    before = trainer_for(core).learner.net.encoder.core.mix.weight
    assert (checkpoint(quick(core))["policy"]["encoder.core.mix.weight"] != before).any()


def test_the_example_preset_applies(cli):
    Path("my_conf/env").mkdir(parents=True)
    Path("my_conf/env/boiler.yaml").write_text(blocks("docs/training.md", "yaml")[0])
    _, output = cli("train", "--config-dir", "my_conf", "env=boiler", "--cfg", "job")
    assert all(line in output for line in ("id: boiler:Boiler", "steps: 100000"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles
            ], link


@pytest.mark.parametrize(
    ("block", "package", "overrides"),
    [
        (0, "rtd3.algos", ["env=CartPole-v1", "algo.name=expected_sarsa"]),
        (2, "rtd3.acting.sources", ["env.backend=paced"]),
    ],
)
def test_one_new_file_adds_an_algorithm_or_a_source(monkeypatch, block, package, overrides):
    Path("docs_part.py").write_text(blocks("docs/contributing.md", "python")[block])
    module = importlib.import_module(package)
    monkeypatch.setattr(module, "__path__", [*module.__path__, str(Path.cwd())])
    parts = quick(*overrides, "train.steps=150")
    rtd3.train(f"resume={parts}", "train.steps=200")
    assert same_weights(parts, quick(*overrides))
    # Another rule learns other weights, and another pace the same ones.
    assert same_weights(parts, quick(*overrides[:-1])) == ("sources" in package)


def test_one_new_file_adds_a_loss(monkeypatch):
    plain, parts = quick(), dict(LOSSES.every())
    Path("docs_loss.py").write_text(blocks("docs/contributing.md", "python")[1])
    monkeypatch.setattr(losses, "__path__", [*losses.__path__, str(Path.cwd())])
    monkeypatch.setattr(LOSSES, "_parts", parts)
    run = quick("train.log_every=100")
    assert not same_weights(run, plain)
    assert EventAccumulator(str(run)).Reload().Scalars("loss/small_features")


def test_the_example_callback_stops_a_run_that_is_good():
    names = {}
    exec(blocks("docs/callbacks.md", "python")[0].partition("\nrun = ")[0], names)
    run = quick("eval.every=120", "eval.max_steps=5", callbacks=[names["StopWhenGood"]()])
    assert summary(run)["steps"] == 120


def test_the_settings_page_shows_an_open_list_and_an_open_resolver_as_values():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text(encoding="utf-8")
    assert "| `[64,64]` † |" in page
    assert "| `0.2`, ddpg `0.0` † |" in page
    assert "${" not in page
