"""`rtd3 eval`."""

import contextlib
import sys
import traceback
from pathlib import Path
from statistics import fmean

from rtd3.cli.saved_run import open_run
from rtd3.config.overrides import key_of
from rtd3.config.sources import Sources
from rtd3.envs.generators import preserved_generators
from rtd3.envs.make import ANONYMOUS_FACTORY, EnvFactory
from rtd3.errors import Rtd3Error
from rtd3.evaluation.dataset import Writer, writing
from rtd3.evaluation.held_out import HeldOut
from rtd3.evaluation.intervals import mean_interval
from rtd3.evaluation.results import Results, default_name
from rtd3.evaluation.rollout import mean_info, success_rate
from rtd3.evaluation.task import Task, evaluate
from rtd3.evaluation.video import record
from rtd3.reports import robustness
from rtd3.spaces.columns import Episode
from rtd3.system.files import absolute, exclusive, replacing
from rtd3.system.imports import require
from rtd3.system.process import StopRequest
from rtd3.system.progress import Progress, say
from rtd3.training.callback import Evaluation
from rtd3.training.evaluations import evaluation_of
from rtd3.workers.worker import WorkerDied


def main(overrides: list[str], sources: Sources) -> int:
    evaluation(overrides, sources)
    return 0


def evaluation(
    overrides: list[str], sources: Sources | None, factory: EnvFactory | None = None
) -> Evaluation:
    task, folder = open_run("eval", overrides, sources, factory)
    settings, count = task.settings, task.settings.eval.episodes
    is_idle = settings.data.controller and not settings.data.correction
    if is_idle and "data.controller" in map(key_of, overrides):
        say("warning: rtd3 eval plays the policy alone. rtd3 report compares it with a controller.")
    if settings.env.single_instance and settings.eval.workers > 1:
        raise Rtd3Error(
            f"eval.workers={settings.eval.workers} needs that many copies of the environment, and "
            "env.single_instance=true. If one copy per process is fine, set that to false."
        )
    if settings.eval.vary:
        require("The plot of eval.vary", "plot", "matplotlib")
    path = absolute(settings.out) if settings.out else folder / default_name(task)
    if path.is_dir():
        raise Rtd3Error(f"out={path} is a folder. Name a file, such as episodes.csv.")
    dataset = absolute(settings.eval.dataset) if settings.eval.dataset else None
    with (
        StopRequest(at_once=True),
        exclusive(path.with_name(f".{path.name}.lock"), path),
        writing(dataset, settings) if dataset else contextlib.nullcontext() as writer,
    ):
        results = Results(path, task, settings.overwrite)
        if settings.env.id == ANONYMOUS_FACTORY:  # Nothing tells whether it is the same one.
            results.episodes.clear()
        if not settings.out and all(index in results.episodes for index in range(count)):
            # There is nothing to continue, and the user's code may have changed.
            results.episodes = {i: x for i, x in results.episodes.items() if i >= count}
        if settings.eval.video:
            inline = settings.eval.workers == 1 and settings.eval.backend != "ray"
            # Workers start where the command did, wherever a simulator has gone since.
            with contextlib.nullcontext() if inline else contextlib.chdir(Path.cwd()):
                record(task, absolute(settings.eval.video))
            say(f"Wrote {settings.eval.video}")
        missing = [index for index in range(count) if writer or index not in results.episodes]
        if len(missing) < count:
            say(f"{path} holds {count - len(missing)} of the episodes; overwrite=true redoes them.")
        if missing:
            _run(task, missing, results, writer)
    episodes = [results.episodes[index] for index in range(count) if index in results.episodes]
    if episodes:
        say(summary(episodes))
        if info := mean_info(episodes):
            known = sum(bool(episode.info) for episode in episodes)
            which = f", of the {known} that have any" * (known < len(episodes))
            numbers = ", ".join(f"{name} {value:.6g}" for name, value in info.items())
            say(f"Means per step{which}: {numbers}")
        also = f", and as a dataset in {dataset}" if writer and writer.count else ""
        say(f"The episodes are in {path}{also}")
    if writer and writer.count < count:
        raise Rtd3Error(
            f"{count - writer.count} of {count} episodes did not finish. For a whole dataset, "
            f"repeat the command{' with a new eval.dataset=FOLDER' * bool(writer.count)}."
        )
    if len(episodes) < count:
        raise Rtd3Error(
            f"{count - len(episodes)} of {count} episodes did not finish. "
            "The same command runs only those again."
        )
    if settings.eval.vary:
        _vary(task, path.with_name(f"{path.stem}_vary.png"))
    return evaluation_of(episodes, settings.eval.metric)


def _vary(task: Task, plot: Path) -> None:
    settings = task.settings
    seeds = range(settings.eval.seed, settings.eval.seed + settings.eval.episodes)
    with StopRequest(at_once=True), preserved_generators():
        found = robustness.measure(task, lambda env: HeldOut(env, settings, 0, 0), lambda _: seeds)
    for variation in found:
        say("\n".join(variation.lines()))
    from rtd3.reports import charts

    with charts.style(), replacing(plot) as file:
        charts.variations(found).savefig(file, format="png")
    say(f"Wrote {plot}")


def _run(task: Task, missing: list[int], results: Results, writer: Writer | None) -> None:
    count, done = task.settings.eval.episodes, task.settings.eval.episodes - len(missing)
    running: dict[int, Episode] = {}
    with (
        Progress(count, done, "episodes") as progress,
        contextlib.closing(evaluate(task, missing)) as events,
    ):
        for index, result in events:
            running.pop(index, None)
            if isinstance(result, BaseException):
                _report_failure(index, result)
            elif result.ended:
                results.add(index, result._replace(record=None))
                if writer and result.record:
                    writer.add(result.record)
                done += 1
            else:
                running[index] = result
            notes = [
                f"episode {i}: step {episode.length:,}, return {episode.total_reward:.6g}"
                for i, episode in sorted(running.items())[:2]
            ]
            progress.show(done, "; ".join(notes))
    results.tidy()


def _report_failure(index: int, error: BaseException) -> None:
    if isinstance(error, WorkerDied):
        print(f"The worker of episode {index} died: {error}", file=sys.stderr)
    elif isinstance(error, Rtd3Error):
        print(f"Episode {index} failed: {error}", file=sys.stderr)
    else:
        print(f"Episode {index} failed:", file=sys.stderr)
        traceback.print_exception(error)


def summary(episodes: list[Episode]) -> str:
    returns = [episode.total_reward for episode in episodes]
    text = f"Mean return {fmean(returns):.6g}"
    if len(returns) > 1:
        low, high = mean_interval(returns)
        text += f" (95% confidence interval {low:.6g} to {high:.6g})"
    length = fmean(episode.length for episode in episodes)
    text += f" over {len(episodes)} episode{'s' * (len(episodes) > 1)} of mean length {length:,.1f}"
    rate = success_rate(episodes)
    return text if rate is None else f"{text}; success rate {rate:.1%}"
