import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from matplotlib.image import imread
from scipy import stats

from rtd3.evaluation.intervals import interquartile_interval, interquartile_mean
from rtd3.system.files import exclusive
from tests.support.runs import quick, rows


def write_run(name, returns, seed=0, env="A-v0", status="finished", **model):
    folder = Path("runs") / name
    folder.mkdir(parents=True)
    config = {"env": {"id": env}, "model": model, "seed": seed, "threads": seed + 1}
    (folder / "config.yaml").write_text(yaml.dump(config))
    (folder / "summary.json").write_text(
        json.dumps({"status": status, "steps": 7, "error": "it broke"})
    )
    lines = [f"{100 * n},{2.5 * n},{value}\n" for n, value in enumerate(returns, 1)]
    (folder / "eval.csv").write_text("step,train_seconds,mean_return\n" + "".join(lines))
    return folder


def report(cli, *overrides):
    code, output = cli("report", "run=runs", "out=report", *overrides)
    assert code == 0, output
    return output, rows("report/report.csv")


def test_settings_are_ranked_by_the_interquartile_mean_of_the_final_return(cli):
    for seed, final in enumerate([10, 11, 12, 16, 1000]):
        write_run(f"good/{seed}", [0, 50 * (seed > 2), final], seed, lstm=True, size=8)
        write_run(f"bad/{seed}", [2, 3, -final], seed, lstm=False, size=8)
    output, (good, bad) = report(cli, "train.target_return=10")
    assert (good["rank"], good["settings"], good["seeds"], float(good["iqm_return"])) == (
        "1",
        "model.lstm=true",
        "5",
        13,
    )
    assert (
        good["seeds_at_target"],
        float(good["steps_to_target"]),
        float(good["seconds_to_target"]),
    ) == ("5", 300, 7.5)
    assert (float(bad["iqm_return"]), bad["seeds_at_target"], bad["steps_to_target"]) == (
        -13,
        "0",
        "",
    )
    assert "model.lstm=true wins" in output
    assert imread("report/curves.png").std() > 0


def test_the_statistics_agree_with_scipy():
    values = np.random.default_rng(0).exponential(size=30)
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25))
    theirs = stats.bootstrap(
        [values], lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=0
    )
    assert interquartile_interval(values) == pytest.approx(theirs.confidence_interval, rel=0.06)


@pytest.mark.parametrize(
    ("seeds", "gap", "why"), [(1, 100, "at least 4"), (3, 100, "at least 4"), (6, 0.5, "overlap")]
)
def test_it_says_when_there_are_too_few_seeds(cli, seeds, gap, why):
    for seed in range(seeds):
        write_run(f"a{seed}", [seed + gap], seed, size=1)
        write_run(f"b{seed}", [seed], seed, size=2)
    output, _ = report(cli)
    assert "too few seeds to tell model.size=1 from model.size=2" in output
    assert why in output


def test_environments_are_never_ranked_against_each_other(cli):
    write_run("a", [1], env="A-v0")
    write_run("b", [2], env="B-v0")
    assert [(row["environment"], row["rank"]) for row in report(cli)[1]] == [
        ("A-v0", "1"),
        ("B-v0", "1"),
    ]


def test_bad_runs_are_named_and_the_report_goes_on(cli):
    write_run("a fine", [1])
    write_run("again", [1])
    write_run("failed", [9], 1, status="failed")
    write_run("going", [9], 2, status="running")
    write_run("silent", [], 3)
    write_run("nan", ["nan"], 4)
    (write_run("config", [9], 5) / "config.yaml").write_text("{")
    (write_run("summary", [9], 6) / "summary.json").write_bytes(b"\xff")
    output, (row,) = report(cli)
    assert (row["seeds"], float(row["iqm_return"])) == ("1", 1)
    notes = [
        "again: left out",
        "failed: failed: it broke",
        "going: unfinished",
        "silent: never evaluated",
    ]
    assert all(
        note in output
        for note in [*notes, "nan: no final return", "config: unreadable", "summary: unreadable"]
    )


def test_a_run_whose_lock_nobody_holds_was_killed(cli):
    folder = write_run("a", [1, 2], status="running")
    with exclusive(folder / ".lock", folder):
        assert "unfinished: running" in cli("report", f"run={folder}")[1]
    code, output = cli("report", f"run={folder}")
    assert (code, "running" in output) == (0, False)
    assert "Verdict: Training was killed." in output
    assert "killed after step 7" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("cell", ["nan", "-inf", "", "#NUM!"])
def test_an_evaluation_without_a_number_costs_only_its_point(cli, cell):
    write_run("gap", [1, cell, 3], 0)
    write_run("at the end", [50, 60, cell], 1)
    output, (row,) = report(cli, "train.target_return=2")
    assert (row["seeds"], float(row["iqm_return"]), float(row["steps_to_target"])) == ("1", 3, 300)
    assert "gap: eval.csv lacks a finite number in 1 of 3 rows" in output
    assert "at the end: no final return" in output


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "contents"),
    [
        ("eval.csv", "step,train_seconds,mean_return,std_return\n100,1,nan,nan\n200,2,-5,nan\n"),
        ("eval.csv", "\0\0\0"),
        ("summary.json", '{"status": "fini'),
        ("summary.json", '{"status": "finished", "steps": "many"}'),
    ],
)
def test_a_run_with_a_damaged_file_still_gets_its_page(cli, file, contents):
    Path(quick("hydra.run.dir=run"), file).write_text(contents)
    code, output = cli("report", "run=run", "eval.episodes=2", "eval.max_steps=4")
    assert code == 0, output
    assert "on 2 new episodes" in output
    assert file in Path("run/report.html").read_text(encoding="utf-8")


def test_a_run_whose_summary_is_damaged_may_be_driving_a_plant(cli, trained):
    Path(shutil.copytree(trained, "run"), "summary.json").write_text("")
    with exclusive(Path("run/.lock"), Path("run")):
        assert "is using it" in cli("report", "run=run")[1]


def test_files_that_other_programs_saved_read_the_same(cli):
    write_run("a", [1.5], 0, lr=0.001)
    folder = write_run("b", [], 1)
    (folder / "config.yaml").write_text(
        "env: {id: A-v0}\nmodel: {lr: 1e-3}\nseed: 1\n", "utf-8-sig", newline="\r\n"
    )
    (folder / "eval.csv").write_text(
        "My run\n\nStep;train_seconds;mean_return\n100;2,5;2,5\n;;\n", "utf-16"
    )
    (row,) = report(cli)[1]
    assert (row["seeds"], float(row["iqm_return"])) == ("2", 2)


@pytest.mark.parametrize(
    "text", ["=HYPERLINK(1)", "+1+1", "@SUM(A1)", "\t-2+3", "=[/bold] $\\frac$ 日本"]
)
def test_users_text_stays_text(cli, text):
    for seed in 0, 1:
        write_run(f"a{seed}", [1], seed, env=text)
    output, (row,) = report(cli)
    assert row["environment"] == f"'{text}"
    assert text.strip() in output


def test_a_folder_without_runs_is_refused(cli):
    assert cli("report", "run=.")[0] == cli("report", "run=nowhere")[0] == 2
