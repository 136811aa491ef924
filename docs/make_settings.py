"""Write settings.md: the defaults and meanings from conf/, and the rest from the schema."""

import re
from collections.abc import Iterator
from pathlib import Path

from rtd3.settings.facts import OnResume
from rtd3.settings.keys import FACTS
from rtd3.system.files import CONF

PAGE = Path(__file__).with_name("settings.md")
FIRST = (
    *("env.id", "env.kwargs", "env.max_episode_steps", "env.keep", "env.num_envs", "train.steps"),
    *("train.target_return", "eval.every", "eval.episodes", "model.lstm", "seed", "resume"),
)
INTRODUCTION = """# Settings

<!-- Written by `make docs`, from conf/ and rtd3/settings/schema.py. -->

Give settings as `KEY=VALUE`, or in [your own YAML](training.md#your-own-yaml).
Most people need only the first dozen.

```sh
rtd3 train env=Pendulum-v1 train.steps=6000 eval.episodes=20 seed=1
```

`env=NAME` sets `env.id` or picks a preset. `recipe=`, `algo=` and `tracker=` pick presets from
[conf/](../conf) too. `hydra.run.dir=FOLDER` names the run's folder.

A default with † may [adapt to your task](training.md#what-adapts), unless you set the key.
A key with ‡ cannot change on a resume."""


def lines() -> Iterator[tuple[str, str, str]]:
    """Each setting's key, default and comment."""
    text = (CONF / "config.yaml").read_text(encoding="utf-8")
    for indent, key, value, comment in re.findall(r"^( *)(\w+):(.*?)(?:  # (.*))?$", text, re.M):
        if not (value or indent):
            section = key
        elif (key := f"{section}.{key}" if indent else key) in FACTS:
            yield key, value.strip(), comment


def shown(value: str) -> str:
    """A default as the table has it. An open one may hold a list, or another resolver."""
    if not (resolver := re.fullmatch(r"\$\{(.*?):(.*)\}", value)):
        return f"`{value}`"
    kind, inner = resolver.groups()
    if kind == "rtd3.open":
        return f"{shown(inner)} †"
    return "from `env=`" if kind == "hydra" else "`{}`, ddpg `{}`".format(*inner.split(","))


def row(key: str, value: str, meaning: str) -> str:
    facts, default = FACTS[key], shown(value)
    fixed = " ‡" * (facts.on_resume is OnResume.FIXED)
    allowed = facts.range.words if facts.range else ""
    if facts.on_resume is OnResume.ON_OR_OFF:
        allowed += "; on a resume, not to or from 0"
    return f"| `{key}`{fixed} | {default} | {meaning} | {allowed} |"


def page() -> str:
    rows = {key: row(key, value, meaning) for key, value, meaning in lines()}
    sections = {"The first dozen": [rows[key] for key in FIRST]}
    for key in sorted(rows, key=list(FACTS).index):
        title = f"`{key.partition('.')[0]}`" if "." in key else "The others"
        sections.setdefault(title, []).append(rows[key])
    head = "| Key | Default | Meaning | Allowed |\n| --- | --- | --- | --- |"
    tables = ("\n".join([f"## {title}\n", head, *part]) for title, part in sections.items())
    return "\n\n".join([INTRODUCTION, *tables]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
