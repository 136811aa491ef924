"""Starting or continuing one run in its folder."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from rtd3.data.datasets import Recorded
from rtd3.envs.copies import resets_alike
from rtd3.envs.generators import preserved_generators, seed_generators
from rtd3.envs.make import Env, EnvFactory
from rtd3.envs.normalisers import unsaved_statistics
from rtd3.errors import Interrupted, Rtd3Error
from rtd3.planning import preflight, warm_start
from rtd3.planning.plan import on_single_instance, planned, resumed
from rtd3.runs import checkpoints
from rtd3.runs.folder import RunFolder
from rtd3.runs.history import History
from rtd3.settings import Settings
from rtd3.settings.open_keys import OpenKeys, replaced
from rtd3.settings.plant import is_plant
from rtd3.settings.schema import NO_ENV
from rtd3.settings.stored import changes, task_changes
from rtd3.system.files import exclusive
from rtd3.system.progress import say
from rtd3.training import closing, loop
from rtd3.training.build import make_trainer
from rtd3.training.callback import Callback
from rtd3.training.callbacks import choosing
from rtd3.training.environments import Environments
from rtd3.training.run import Run
from rtd3.training.trainer import Trainer

_EXPLORES = (
    "The environment is a single instance, and a run from nothing must explore it with random "
    "actions. For a real plant, start from data.controller, data.dataset or init."
)


def start(
    settings: Settings,
    path: Path,
    factory: EnvFactory | None = None,
    label: str = "",
    chosen: Sequence[str] = (),
    callbacks: Sequence[Callback] = (),
    open_keys: OpenKeys | None = None,
    episodes: Iterable[Any] | None = None,
) -> None:
    """Train in the folder `path`. `settings.resume` is None, "auto" or a checkpoint's path.

    `chosen` are the keys that the user chose, as far as that can be told.
    """
    given = factory, label, chosen, callbacks, open_keys or OpenKeys(), episodes
    with process_state(settings), opened(settings, path, *given) as run:
        if not run:
            return
        try:
            loop.train(run)
        except Interrupted:
            if run.whole and run.history.latest_evaluation:
                closing.conclude(run, label)
            raise
        closing.conclude(run, label)


@contextlib.contextmanager
def opened(
    settings: Settings,
    path: Path,
    factory: EnvFactory | None,
    label: str,
    chosen: Sequence[str],
    callbacks: Sequence[Callback],
    open_keys: OpenKeys,
    episodes: Any,
    is_fed: bool = False,
) -> Iterator[Run | None]:
    """The run before its first step, unless it is finished. One that `is_fed` is an Agent's."""
    folder, tell = RunFolder(path), functools.partial(say, label=label)
    device = preflight.pick_device(settings.device)
    with contextlib.ExitStack() as stack:
        # A folder that does not exist yet is made last, so that a mistake leaves nothing behind.
        existed = path.exists()
        if existed:
            stack.enter_context(exclusive(folder.lock, path))
        if os.environ.get("SLURM_RESTART_COUNT", "0") != "0" and folder.last.exists():
            settings = _requeued(settings, folder)
        settings, checkpoint = _checkpoint_to_resume(settings, open_keys, chosen, folder)
        if checkpoint and not is_fed and _is_complete(checkpoint, settings, folder):
            more = "To go on, give resume=FOLDER a higher train.steps, and any target_return too."
            tell(f"{path} is finished already. {more}")
            yield None
            return

        preflight.check_settings(settings)
        users = choosing.users(settings, callbacks)
        origin = warm_start.read_origin(settings.init) if settings.init and not checkpoint else None
        needs_data = not checkpoint or settings.env.id == NO_ENV
        recorded = Recorded(settings.data.dataset, episodes) if needs_data else Recorded(None, None)
        if settings.env.id == NO_ENV:
            env = recorded.stand_in_for_agent() if is_fed else _stand_in(settings, recorded, tell)
            factory = lambda: env  # noqa: E731
        seed_generators(settings.seed)
        envs = stack.enter_context(contextlib.closing(Environments(settings, factory)))
        settings = preflight.count_copies(settings, envs.copies[0])
        explores = not (checkpoint or origin or recorded or settings.data.controller)
        if explores and envs.is_single:
            tell(_EXPLORES)
        if checkpoint:
            plan = resumed(settings, envs.copies[0], checkpoint)
        else:
            plan = planned(settings, open_keys, chosen, envs.copies[0], recorded, origin, tell)
        settings, layout, rows = plan.settings, plan.layout, plan.recorded_rows
        if reason := envs.make_for_evaluation(layout, is_new=not checkpoint):
            tell(f"{reason}, so evaluations wait for the end of a training episode.")
            if explores:
                tell(_EXPLORES)
        if envs.is_single and not checkpoint:
            settings = on_single_instance(settings, open_keys, tell)
        trainer = make_trainer(
            settings,
            layout,
            envs.copies,
            envs.judge,
            device,
            factory,
            rows,
            envs.new_worker,
            is_fed,
        )
        stack.callback(trainer.source.close)
        if episodes is not None and not needs_data and not (rows and settings.resume == "auto"):
            tell("warning: episodes= has no effect on a resume. To add records, use init=RUN.")
        statistics = unsaved_statistics(envs.copies[0], probe=True)
        warnings = [
            *preflight.warnings_for(settings, chosen, layout, bool(rows)),
            *layout.left_out(),
        ]
        for warning in filter(None, [*warnings, statistics]):
            tell(f"warning: {warning}")
        envs.make_others(layout)
        if origin:
            trainer.start_from(origin)
        if plan.records:
            trainer.take_records(plan.records)
        history = _restore(trainer, envs, checkpoint, tell) if checkpoint else History()
        doing = f"Resuming at step {trainer.steps:,}:" if checkpoint else "Training"
        # They map their files, and Windows would not let the next save replace last.pt.
        del checkpoint, origin

        if not existed:
            stack.enter_context(exclusive(folder.lock, path))
            _require_empty(folder)
        memory = f"with {settings.model.core}" if settings.model.lstm else "without memory"
        task = settings.env.id
        if task == NO_ENV:
            task = "your loop" if is_fed else "recorded episodes"
        tell(f"{doing} {settings.algo.name} {memory} on {task}, in {path}")
        run = Run(trainer, envs, history, path, label)
        choosing.attach(run, users)
        yield run


def _restore(
    trainer: Trainer, envs: Environments, checkpoint: dict[str, Any], say: Callable[[str], None]
) -> History:
    spared = checkpoint["steps"] and is_plant(trainer.settings, envs.is_single)
    if spared and not resets_alike(envs.copies[0]):
        # The running episode's actions would be repeated blindly, on a plant in another state.
        checkpoint["training"]["source"] = {}
    if not trainer.restore(checkpoint):
        say(
            "The environment did not repeat the running episode from its seed and actions, "
            "so the run begins a new episode."
        )
    history, settings = History.from_state_dict(checkpoint["history"]), trainer.settings
    differing = changes(checkpoint["settings"], settings)
    if "data.controller" in differing:
        history.controller_return = None
    if trainer.steps and "train.offline_updates" in differing:
        say("warning: train.offline_updates has no effect on a run that has taken steps.")
    if changed := task_changes(checkpoint["settings"], settings):
        if history.best:
            say(f"Another {', '.join(changed)} makes another task, so the best starts afresh.")
        history.change_task()
    return history


@contextlib.contextmanager
def process_state(settings: Settings) -> Iterator[None]:
    """Set what is global to the process, and give it back to a calling program as it was."""
    threads = torch.get_num_threads()
    torch.set_num_threads(settings.threads)
    try:
        with preserved_generators(), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


def _stand_in(settings: Settings, recorded: Recorded, say: Callable[[str], None]) -> Env:
    if settings.train.steps or settings.eval.every or settings.env.in_workers:
        raise Rtd3Error(
            f"env={NO_ENV} takes no step. Name an environment, or set train.steps=0 eval.every=0."
        )
    env = recorded.stand_in()
    say(f"Without an environment, the action space is {env.action_space}")
    return env


def _require_empty(folder: RunFolder) -> None:
    if folder.holds_run():
        raise Rtd3Error(
            f"{folder.path} holds a run, or files with a run's names, already. "
            "Continue it with resume=auto, or choose another folder."
        )


def _requeued(settings: Settings, folder: RunFolder) -> Settings:
    """Slurm runs the same command again, and the run in the folder is then its own."""
    in_place = settings.resume and Path(settings.resume).resolve() == folder.last.resolve()
    return settings if in_place else dataclasses.replace(settings, resume="auto")


def _checkpoint_to_resume(
    settings: Settings, open_keys: OpenKeys, chosen: Container[str], folder: RunFolder
) -> tuple[Settings, dict[str, Any] | None]:
    automatic = settings.resume == "auto"
    if settings.resume is None or (automatic and not folder.last.exists()):
        _require_empty(folder)
        return settings, None
    file = folder.last if automatic else Path(settings.resume)
    if file.resolve() != folder.last.resolve():
        _require_empty(folder)
    checkpoint = checkpoints.load_to_resume(file)
    settings = open_keys.as_saved(settings, checkpoint["settings"])
    if automatic and settings.init:
        settings = warm_start.inherit(settings, chosen, checkpoint["settings"])
    if "vectorised" in checkpoint["training"]["source"] and settings.env.num_envs == 1:
        settings = replaced(settings, {"env.num_envs": checkpoint["settings"]["env"]["num_envs"]})
    if automatic:
        changed = changes(checkpoint["settings"], settings)
        changed.pop("train.steps", None)
        if changed:
            raise Rtd3Error(
                f"{folder.path} holds a run with other settings: {'; '.join(changed.values())}. "
                "Choose another folder, or change that run on purpose with resume=FOLDER."
            )
    return settings, checkpoint


def _is_complete(checkpoint: dict[str, Any], settings: Settings, folder: RunFolder) -> bool:
    summary = folder.read_summary()
    finished = summary.get("status") == "finished" and summary.get("steps") == checkpoint["steps"]
    if settings.resume != "auto" and checkpoint["steps"] < settings.train.steps:
        # A run that a callback stopped goes on, if it is asked for by name.
        finished &= History(**checkpoint["history"]).reached(settings.train.target_return)
    return finished and not changes(checkpoint["settings"], settings)
