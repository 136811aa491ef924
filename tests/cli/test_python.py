"""The commands as Python calls."""

import html
import random
from statistics import fmean

import nbclient
import nbformat
import numpy as np
import pytest
import torch

import rtd3
from tests.support.envs import Walk
from tests.support.runs import QUICK, quick, summary


def played(policy, env, seed):
    obs, total, done = env.reset(seed=seed)[0], 0, False
    policy.reset()
    while not done:
        obs, reward, _, done, _ = env.step(policy.act(obs))
        total += reward
    return total


def test_check_returns_its_findings():
    assert rtd3.check(env=lambda: Walk()).problems == []
    assert "obs[1] is nan" in rtd3.check(env=lambda: Walk(fault="nan_obs")).problems[0]
    assert "seed is ignored" in rtd3.check(env=lambda: Walk(fault="ignores_seed")).warnings[0]
    assert "not a gymnasium.Env" in rtd3.check(env=lambda: 3).problems[0]


@pytest.mark.parametrize("workers", [1, 2])
def test_evaluate_plays_the_environment_that_it_is_given(workers):
    run = quick(env=lambda: Walk())
    for length in (9, 4)[: 3 - workers]:  # The second must not get the first's episodes.
        found = rtd3.evaluate(run, f"eval.workers={workers}", env=lambda n=length: Walk(n))
        returns = [played(rtd3.load(run), Walk(length), seed) for seed in (10000, 10001)]
        assert found.mean_return == found.score == pytest.approx(fmean(returns))
        assert (found.mean_length, found.info["heat"]) == (length, 3.5)
    with pytest.raises(rtd3.Rtd3Error, match="give it again"):
        rtd3.evaluate(run)


def test_a_call_leaves_the_generators_and_the_threads_alone(trained):
    def draws():
        return random.random(), np.random.random(), torch.rand(()), torch.get_num_threads()

    def after(action):
        random.seed(1), np.random.seed(1), torch.manual_seed(1), torch.set_num_threads(2)
        try:
            action()
            return draws()
        finally:
            torch.set_num_threads(1)

    assert after(lambda: rtd3.evaluate(trained, "out=episodes.csv")) == after(lambda: None)
    assert after(lambda: rtd3.check(env=lambda: Walk())) == after(lambda: None)


def test_export_returns_the_file(capsys):
    run = quick(env=lambda: Walk())
    file = rtd3.export(run, "my policy, 2.onnx", env=lambda: Walk())
    assert "random observations" not in capsys.readouterr().out
    ours, theirs = (played(rtd3.load(x), Walk(), 0) for x in (run, file))
    assert theirs == pytest.approx(ours, abs=1e-4)


def test_a_report_gives_its_page_and_advice_that_runs():
    def walk():
        return Walk()

    class FullThrottle(rtd3.Callback):
        def on_start(self, run):
            for net in run.trainer.learner.net, run.trainer.learner.policy():
                net.head.layers[-1].bias.data[:] = 9

    run = quick("eval.every=100", "hydra.run.dir=it's", env=walk, callbacks=[FullThrottle()])
    report = rtd3.report(run, env=walk)
    page = report.page.read_text(encoding="utf-8")
    assert "left out" not in page
    assert html.escape(page) in report._repr_html_()
    (advice,) = (x.partition(" Try: ")[2] for x in report.findings if "saturated" in x)
    assert eval(advice, {"rtd3": rtd3, "walk": walk}) == run
    assert summary(run)["steps"] == 400


@pytest.mark.long
def test_in_a_notebook():
    cells = [
        "import rtd3\nfrom tests.support.envs import Walk\nclass Mine(Walk): pass",
        f"run = rtd3.train(*{QUICK}, 'eval.every=100', env=Mine)",
        "rtd3.evaluate(run, 'eval.workers=2', env=Mine).mean_length",
        "rtd3.report(run, env=Mine)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    nbclient.NotebookClient(notebook, timeout=200).execute()
    _, training, evaluating, reporting = (cell.outputs for cell in notebook.cells)
    (bar,) = (x.data["text/html"] for x in training if x.output_type == "display_data")
    assert bar.startswith('<progress value="200" max="200">')
    assert "', env=Mine)" in "".join(x.get("text", "") for x in training)
    assert evaluating[-1].data["text/plain"] == "9.0"
    assert reporting[-1].data["text/html"].startswith("<iframe")
