"""Whether short runs of many kinds end with the same weights as under another commit's code.

Rounding differs between processors, so no test can hold the weights. This runs both here.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.common import ROOT, checked_out, decided

ENVS, CORES, HABITS, STORED = (f"tests.support.{x}" for x in ("envs", "cores", "habits", "stored"))
SMALL = (
    "model.hidden_size=8 model.embedding_size=6 model.head_sizes=[12,10] replay.capacity=2000 "
    "train.steps=250 train.warmup_steps=100 train.updates_per_step=0.25 replay.batch_size=4 "
    "replay.sequence_length=6 replay.burn_in=3 eval.every=125 eval.episodes=1 eval.max_steps=30"
)
KINDS = [
    *(
        f"env=point_goal env.kwargs.discrete={algo == 'r2d2'} algo={algo} model.lstm={lstm} "
        f"replay.prioritized={prioritized} replay.her={her} replay.capacity=140"
        for algo, lstm, prioritized, her in itertools.product(
            ["td3", "ddpg", "r2d2"], *[[True, False]] * 3
        )
    ),
    "model.shared_encoder=false model.initial_state=learned model.prev_reward=true "
    "model.obs_averages=[3,20] replay.refresh_state=true algo.dynamics_weight=1",
    f"model.core={CORES}:Dropping replay.stored_state=false",
    "algo.anneal_steps=200 algo.gamma=0.9 algo.final_gamma=0.5 algo.final_noise=0",
    "algo=ddpg model.core=gru model.layers=2 model.prev_reward=true",
    "model.layer_norm=true algo.critics=3 algo.pessimism=0.3 algo.action_penalty=0.05 "
    "model.action_gain=2",
    "train.updates_per_step=2.5 train.warmup_steps=0 algo.n_step=1 replay.burn_in=0",
    "env=CartPole-v1 model.initial_state=learned model.layers=2 model.layer_norm=true",
    "env=CartPole-v1 model.hidden_size=256 replay.sequence_length=50 model.prev_action=false",
    f"env=cue env.kwargs.discrete=true model.core={CORES}:WrappedLSTM replay.prioritized=true",
    f"env=cue env.wrappers=[{{id:{ENVS}:Awkward,kwargs:{{offset:1e6}}}}]",
    "env=point_goal model.obs_averages=[5] model.obs_difference=false",
    "env=point_goal model.lstm=false model.head_sizes=[128,128]",
    *(f"model.core={CORES}:{name}" for name in ("Elman", "Turning", "Branching")),
    f"model.core={CORES}:WrappedLSTM model.shared_encoder=false model.obs_difference=false",
    *(f"env={ENVS}:Walk env.kwargs.length={n} replay.capacity=40" for n in (1, 3, 90, "null")),
    *(f"env={ENVS}:{name}" for name in ("nested", "whole_actions", "GlobalNoise", "Licensed")),
    f"env={ENVS}:chatty env.keep=[x]",
    *(
        f"env={ENVS}:{name} replay.her=true replay.her_focus=3"
        for name in ("ReadsInfo", "EndsAtGoal", "OneGoalAtATime", "MisleadingShapes")
    ),
    "recipe=large replay.reread_every=10",
    "algo=sac algo.action_penalty=0.1 model.reward_head=true algo.dynamics_weight=1 data.leash=1",
    "algo=sac model.shared_encoder=false env=Pendulum-v1 env.privileged=[2]",
    *(
        f"env={STORED}:{name} data.leash=0.1 model.reward_head={head} algo.dynamics_weight=1"
        for name in ("Level", "Masked", "Mixed", "Camera", "FloatCamera")
        for head in (True, False)
    ),
    f"env={STORED}:Level data.controller={STORED}:hold train.warmup_updates=9 env.privileged=[1]",
    "env.backend=process env.num_envs=2",
    f"env={HABITS}:Wide env.kwargs.size=300",
    f"env={HABITS}:Glitch env.kwargs.obs=-9999 env.kwargs.reward=-1e6 env.kwargs.at=[150]",
]
FULL_SIZE = [
    f"{task} train.steps=1400 eval.every=0"
    for task in (
        "env=pendulum_p",
        "env=pendulum_v",
        "env=cue env.kwargs.delay=100",
        "env=cue env.kwargs.delay=100 env.kwargs.discrete=true",
        "env=CartPole-v1",
        f"env={ENVS}:Echo replay.batch_size=24",
    )
]
# No run of the suite starts from a controller or on a leash, has goals, or is large.
_APART = re.compile(r" data\.|point_goal model\.|replay\.her=[Tt]rue|recipe=large")
PROGRAM = """
import contextlib, hashlib, io, json, sys, torch, rtd3
for overrides in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()):
        run = rtd3.train(*overrides.split())
    saved = torch.load(run / "checkpoints/last.pt", weights_only=True)
    weights = saved["policy"] | saved["training"]["algorithm"]["modules"]
    digest = hashlib.sha256(b"".join(sorted(x.numpy().tobytes() for x in weights.values())))
    returns = [row["mean_return"] for row in saved["history"]["evaluations"]]
    print(saved["settings"]["algo"]["name"], digest.hexdigest(), returns)
"""
STAMP = """
from benchmarks.suite.results import code
from rtd3.settings.keys import FACTS, matters
print(code(), *filter(matters, FACTS))
"""


def adopt(changed: set[str], older_code: str, *older_keys: str) -> None:
    """The results of the algorithms that have not `changed`."""
    from benchmarks.suite import results
    from benchmarks.suite.__main__ import overrides_of
    from rtd3.settings.keys import FACTS

    for file in results.HERE.glob("results/*/*.json"):
        task, seed = file.stem.split(".")
        overrides = overrides_of(task, file.parent.name, int(seed))
        if decided(*overrides)[0].algo.name not in changed:
            results.adopt(file, overrides, older_code, FACTS.keys() - older_keys)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument(
        "--adopt", action="store_true", help="keep its suite results of the algorithms that do"
    )
    given = parser.parse_args()
    runs = [*(f"{SMALL} {kind}" for kind in KINDS), *FULL_SIZE]
    with checked_out(given.commit) as scratch:
        (work := Path(scratch, "work")).mkdir()
        theirs, ours = (
            subprocess.check_output(
                [sys.executable, "-c", PROGRAM],
                input=json.dumps(runs),
                text=True,
                cwd=work,
                env={**os.environ, "PYTHONPATH": str(code)},
            ).splitlines()
            for code in (scratch, ROOT)
        )
        differing = {run: b for run, a, b in zip(runs, theirs, ours, strict=True) if a != b}
        if given.adopt:
            changed = {x.split()[0] for run, x in differing.items() if not _APART.search(run)}
            stamp = subprocess.check_output([sys.executable, "-c", STAMP], text=True, cwd=scratch)
            adopt(changed, *stamp.split())
    for run in differing:
        print("differs:", run.removeprefix(SMALL))
    print(f"{len(runs) - len(differing)} of {len(runs)} runs have the same weights and returns.")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
