"""Each page's examples run in order, in a copy of `examples/`, with shorter trainings."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import rtd3
from tests.support.compiled import needs_compiler
from tests.support.runs import QUICK

ROOT = Path(__file__).parents[1]
# The tutorial runs at its full length, and these two pages are about the repository.
PAGES = sorted(
    {*ROOT.glob("docs/*.md")} - {ROOT / "docs/contributing.md", ROOT / "docs/benchmarks.md"}
)
ELSEWHERE = "make ", "source ", "pip ", "cd ", "RAY_ADDRESS=", "tracker="
SHORTER = {
    r"train.steps=([1-9]\d*)": lambda found: f"train.steps={150 + int(found[1]) // 200}",
    r"seed=0,1,2,3": "seed=0",
    r"n_trials=\d+": "n_trials=2",
    r"range\(5000\)": "range(300)",
}


def examples(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    for pattern, shorter in SHORTER.items():
        text = re.sub(pattern, shorter, text)
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            yield code
        else:
            lines = (x for x in code.splitlines() if not any(word in x for word in ELSEWHERE))
            yield from (shlex.split(x, comments=True) for x in lines)


def shortened(overrides):
    keys = {x.partition("=")[0] for x in overrides}
    is_search = "search=optuna" in overrides  # It varies some of these keys itself.
    small = ["train.warmup_steps=100"] if is_search else QUICK
    pace = ["eval.every=100"] * ("train.steps=0" not in overrides)
    small = {x.partition("=")[0]: x for x in [*small, *pace, "eval.episodes=2"]}
    return [*overrides, *(x for key, x in small.items() if key not in keys)]


@pytest.mark.long
@needs_compiler
@pytest.mark.filterwarnings("ignore:.*saw in training")
@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_a_pages_examples_run(cli, monkeypatch, page):
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True, ignore=lambda *_: ["outputs"])
    monkeypatch.syspath_prepend(Path.cwd())
    whole, names, found = rtd3.train, {}, list(examples(page))

    def train(*overrides, **options):
        offline = ["train.offline_updates=10"] * ("episodes" in options)
        return whole(*shortened(overrides), *offline, **options)

    monkeypatch.setattr(rtd3, "train", train)
    assert found, "Each page starts with an example."
    for example in found:
        if isinstance(example, str):
            exec(example, names)
        elif example[0] == "rtd3":
            _, command, *rest = example
            is_training = command == "train" and "--cfg" not in rest
            code, output = cli(command, *(shortened(rest) if is_training else rest))
            assert code == 0, f"{example}: {output}"
        else:
            subprocess.run(example, check=True)
