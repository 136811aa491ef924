"""report.html, and what the terminal says beside it."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import sync_playwright

import rtd3
from rtd3.system.files import exclusive
from tests.support.faults import BRISK, FAULTS, Dial
from tests.support.runs import ENVS, quick

DELAY = 5
HOSTILE = '<img src=x onerror="document.title=1">&amp; {{ 7*7 }} $x$ 日本'


@pytest.fixture(scope="module")
def cue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cue")
    task = "env=cue", f"env.kwargs.delay={DELAY}", "env.kwargs.discrete=true", "eval.episodes=8"
    task += ("model.prev_action=false",)  # Else a policy may hand the cue on in its actions.
    return rtd3.train(*task, "train.steps=3000", "eval.every=250", f"hydra.run.dir={folder}")


def page(folder):
    return Path(folder, "report.html").read_text(encoding="utf-8")


@pytest.mark.long
def test_the_cues_memory_curve_steps_up_at_its_delay(cli, cue):
    _, output = cli("report", f"run={cue}", "out=report")
    alone = re.search(rf"It needs its last {DELAY + 1} steps: it earns (\S+) .* and 1 from", output)
    assert abs(float(alone[1])) < 0.5


def test_a_policy_that_guesses_is_not_said_to_remember(cli):
    run = quick("env=cue", "algo.lr=1e-9", "eval.every=100", "eval.episodes=5")
    _, output = cli("report", f"run={run}")
    assert "No better than chance" in output
    assert "proves nothing" in output


class Interrupting(rtd3.Callback):
    def on_evaluation(self, run, evaluation):
        if run.steps == 200:
            run.signals.signal = 2


def test_an_interrupted_run_gets_a_verdict_at_once_and_a_whole_report(cli, capsys):
    with pytest.raises(KeyboardInterrupt):
        rtd3.train(*BRISK, f"env={FAULTS}:Aim", "hydra.run.dir=run", callbacks=[Interrupting()])
    assert re.search(r"Verdict: .*\n.*best.pt had.*\n.*was stopped", capsys.readouterr().out)
    code, output = cli("report", "run=run")
    assert code == 0
    assert "Verdict: It learnt" in output
    assert "unfinished: interrupted at step 200" in page("run")


@pytest.mark.long
def test_without_its_environment_a_run_keeps_what_training_found(cli):
    run = rtd3.train(*BRISK, "model.lstm=true", "train.steps=100", env=lambda: Dial())
    _, output = cli("report", f"run={run}")
    assert "on 20 new episodes" in output
    assert (
        "from the training's end. New ones are left out, after this error: This run's environment"
        in page(run).replace("&#39;", "'")
    )
    _, output = cli("report", f"run={run}", f"env={FAULTS}:Dial", "eval.episodes=7")
    assert "on 7 new episodes" in output
    assert "left out" not in output


def test_on_another_environment_the_critics_are_not_judged_and_the_command_goes_there(cli):
    run = rtd3.train(*BRISK, f"env={FAULTS}:Ledge", "env.kwargs.wage=1")
    _, output = cli("report", f"run={run}", "env.kwargs.wage=-50")
    assert "No better than chance" in output
    assert "values too" not in output
    assert "new episodes with env.kwargs.wage=-50" in output
    assert "algo.pushes=0.2 env.kwargs.wage=-50" in output


def test_a_single_instance_is_left_alone_while_a_run_uses_it(cli, capsys):
    run = quick(f"env={ENVS}:Walk", "env.single_instance=true", "eval.every=100")
    assert "the environment is a single instance" in capsys.readouterr().out
    summary = run / "summary.json"
    summary.write_text(summary.read_text().replace("finished", "running"))
    with exclusive(run / ".lock", run):
        assert "is using it" in cli("report", f"run={run}")[1]
    assert "Left out: it needs the environment" in page(run)
    assert "on 8 new episodes" in cli("report", f"run={run}", "eval.episodes=8")[1]


def test_a_plant_with_a_controller_gets_no_random_action(cli):
    plant = f"env={FAULTS}:Dial", "env.single_instance=true", f"data.controller={FAULTS}:exact"
    run = rtd3.train(*BRISK, *plant, "train.steps=100", "train.warmup_updates=0")
    _, output = cli("report", f"run={run}", "eval.episodes=5")
    assert "the controller 12. Random actions were not tried" in output


def test_a_plant_without_a_warm_up_gets_none_either(cli):
    plant = f"env={FAULTS}:Dial", "env.single_instance=true", "train.warmup_steps=0"
    run = rtd3.train(*BRISK, *plant, "train.steps=100")
    assert "Random actions were not tried" in cli("report", f"run={run}", "eval.episodes=5")[1]


@pytest.mark.long
def test_an_argument_given_now_beats_the_held_out_one(cli):
    run = quick(f"env={ENVS}:Walk", "eval.every=200", "+eval.env_kwargs.reward_scale=0")
    assert "earns 0 " in cli("report", f"run={run}")[1]
    assert "earns 0 " not in cli("report", f"run={run}", "+env.kwargs.reward_scale=1")[1]


@pytest.mark.long
@pytest.mark.parametrize("damage", ["trial.json", "checkpoints/last.pt", "checkpoints/best.pt"])
def test_a_damaged_file_costs_only_its_part(cli, cue, damage):
    Path(shutil.copytree(cue, "run"), damage).write_bytes(b"[")
    code, output = cli("report", "run=run")
    assert code == 0
    assert "Verdict: It learnt" in output
    assert ("is damaged" in output) == damage.endswith("best.pt")


def sweep_of(run, count):
    """Copies of a run under other settings, of which only the first has its checkpoints."""
    config = yaml.safe_load((run / "config.yaml").read_text())
    for number in range(count):
        skipped = shutil.ignore_patterns("checkpoints", "events*") if number else None
        folder = Path(shutil.copytree(run, f"sweep/{number:03}", ignore=skipped))
        config["seed"], config["init"] = number, f"{HOSTILE}{number // 5}"
        (folder / "config.yaml").write_text(yaml.dump(config))
    (folder / "summary.json").write_text(json.dumps({"status": "failed", "error": HOSTILE}))


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_shows_one_run_and_a_sweep_wide_and_narrow_without_a_network(cli, cue):
    sweep_of(cue, 200)
    assert cli("report", f"run={cue}", "out=one")[0] == cli("report", "run=sweep")[0] == 0
    with sync_playwright() as tools:
        tab, asked = tools.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        tab.on("request", lambda request: asked.append(request.url.partition(":")[0]))
        for folder, charts in ("one", 8), ("sweep", 10):
            tab.goto(Path(folder, "report.html").absolute().as_uri())
            tab.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
            for width in 1300, 360:
                tab.set_viewport_size({"width": width, "height": 800})
                assert tab.evaluate("document.documentElement.scrollWidth") <= width
                shown = tab.evaluate("[...document.images].map(x => x.naturalWidth && x.width)")
                assert len(shown) == charts
                assert min(shown) > 300
            assert "It learnt, and nothing looks wrong." in tab.inner_text("body")
        assert tab.locator("details.run").count() == 200
        assert f"failed: {HOSTILE}" in tab.inner_text("body")
        assert f"init={HOSTILE}1" in tab.inner_text("body")
    assert [scheme for scheme in asked if scheme != "data"] == ["file", "file"]
