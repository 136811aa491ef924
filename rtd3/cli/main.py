"""The command line. It imports a command only to run it, so that help comes at once."""

import argparse
import importlib
import io
import os
import sys
from pathlib import Path

from rtd3.errors import Interrupted, Rtd3Error, suggest
from rtd3.system.process import command as as_command
from rtd3.version import __version__

_COMMANDS = {
    "train": (
        "train an agent, or sweep with -m",
        """
  rtd3 train env=Pendulum-v1 model.lstm=true
  rtd3 train env=my_module:MyEnv +env.kwargs.delay=3 train.steps=100000
  rtd3 train env=my_module:MyEnv data.controller=my_module:PID data.dataset=logs
  rtd3 train resume=outputs/RUN train.steps=200000
  rtd3 train -m launcher=joblib seed=0,1,2 model.lstm=true,false
  rtd3 train -m search=optuna env=pendulum_v
  rtd3 train --cfg job        # print every setting""",
    ),
    "check": (
        "report what in an environment would hurt training",
        """
  rtd3 check env=my_module:MyEnv
  rtd3 check env=Pendulum-v1 env.keep=[0,1] replay.capacity=100000""",
    ),
    "eval": (
        "evaluate a trained policy",
        """
  rtd3 eval run=outputs/RUN eval.episodes=100 eval.workers=2 out=episodes.csv
  rtd3 eval run=outputs/RUN eval.wipe_state=true
  rtd3 eval run=outputs/RUN eval.episodes=1 eval.video=episode.mp4""",
    ),
    "export": (
        "write a policy, with its state, as one ONNX file or in C",
        """
  rtd3 export run=outputs/RUN out=policy.onnx
  rtd3 export run=outputs/RUN out=policy.c""",
    ),
    "report": (
        "say whether to trust a run's policy, and rank a sweep's settings",
        """
  rtd3 report run=outputs/RUN
  rtd3 report run=outputs/SWEEP out=report
  rtd3 report run=outputs train.target_return=-200""",
    ),
}


def _parser(command: str | None) -> argparse.ArgumentParser:
    summary, examples = _COMMANDS[command] if command else ("", "")
    if command is None:
        listing = "\n".join(f"  {name:8}{text}" for name, (text, _) in _COMMANDS.items())
        summary = f"Reinforcement learning with memory.\n\ncommands:\n{listing}"
        examples = "".join("\n" + lines.splitlines()[1] for _, lines in _COMMANDS.values())
    parser = argparse.ArgumentParser(
        prog=f"rtd3 {command}" if command else "rtd3",
        usage=f"rtd3 {command or 'COMMAND'} [KEY=VALUE ...]",
        description=summary,
        epilog=f"examples:{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"rtd3 {__version__}")
    if command:
        parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
        parser.add_argument(
            *("--config-dir", "-cd", "--config-path", "-cp"),
            action="append",
            default=[],
            type=Path,
            metavar="DIR",
            help="a folder with your own presets, such as env/NAME.yaml",
        )
        parser.add_argument("--config-name", "-cn", metavar="NAME", help="your own settings file")
    if command == "train":
        parser.add_argument("--multirun", "-m", action="store_true", help="sweep over KEY=A,B,C")
        parser.add_argument("--cfg", "-c", choices=["job"], help="print the settings and stop")
        # Hydra's users add it to --cfg, which here always resolves.
        parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)
    return parser


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0].startswith("-"):
        _parser(None).parse_args(argv or ["--help"])
    command = argv[0]
    if command not in _COMMANDS:
        hint = suggest(command, _COMMANDS) or f" Start with one of {', '.join(_COMMANDS)}."
        raise Rtd3Error(f"There is no command '{command}'.{hint}")
    arguments = _parser(command).parse_intermixed_args(argv[1:])

    from rtd3.config.sources import Sources

    sources = Sources(tuple(arguments.config_dir), arguments.config_name)
    if command == "train" and arguments.cfg:
        command = "show"
    elif command == "train" and (
        arguments.multirun or "hydra.mode=MULTIRUN" in arguments.overrides
    ):
        command = "sweep"
    module = importlib.import_module(f"rtd3.cli.{command}")
    return int(module.main(arguments.overrides, sources))


def main(argv: list[str] | None = None) -> int:
    # NumPy only ever gets single steps here; its threads would fight with other jobs' threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A path may hold letters that a console lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with as_command():
            return _dispatch(sys.argv[1:] if argv is None else argv)
    except Rtd3Error as error:
        print(f"rtd3: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        return (interrupt if isinstance(interrupt, Interrupted) else Interrupted()).exit_code
