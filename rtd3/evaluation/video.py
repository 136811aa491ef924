"""A video of one evaluation episode, streamed to ffmpeg."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

from rtd3.envs import calls
from rtd3.envs.make import Env
from rtd3.errors import Rtd3Error
from rtd3.evaluation.rollout import Rollout
from rtd3.evaluation.task import Task
from rtd3.system.files import replacing
from rtd3.system.imports import require

MAX_FRAMES = 10_000
# For each suffix: the codec, its pixel format, and what the picture's sides must divide by.
_FORMATS = {".mp4": ("libx264", "yuv420p", 2), ".gif": ("gif", "rgb8", 1)}


def record(task: Task, path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise Rtd3Error(f"eval.video={path} must end in {' or '.join(_FORMATS)}.")
    require("eval.video", "plot", "imageio_ffmpeg")
    import imageio_ffmpeg

    codec, pixels, block = _FORMATS[path.suffix.lower()]
    settings = task.settings.eval
    try:
        env = task.make_env(render_mode="rgb_array")
    except Rtd3Error as error:
        raise Rtd3Error(
            f'eval.video makes the environment with render_mode="rgb_array". {error}'
        ) from None
    with calls.closing(env), tempfile.TemporaryDirectory() as scratch:
        steps = min(settings.max_steps or MAX_FRAMES, MAX_FRAMES)
        policy, applied = task.saved.policy(), task.settings.env.applied_action
        rollout = Rollout(policy, env, settings.seed, steps, settings.wipe_state, applied)
        first, file = _frame(env), Path(scratch) / f"video{path.suffix}"
        writer = imageio_ffmpeg.write_frames(
            str(file),
            first.shape[1::-1],
            fps=env.metadata.get("render_fps", 30),
            codec=codec,
            pix_fmt_out=pixels,
            macro_block_size=block,
            ffmpeg_log_level="error",
        )
        with contextlib.closing(writer):
            writer.send(None)
            writer.send(first)
            ended = False
            while not ended:
                ended = rollout.advance(0).ended
                writer.send(_frame(env))
        with file.open("rb") as source, replacing(path) as destination:
            shutil.copyfileobj(source, destination)


def _frame(env: Env) -> np.ndarray:
    try:
        frame = np.asarray(env.render())
    except NotImplementedError:
        frame = np.zeros(0)
    except gym.error.DependencyNotInstalled as error:
        raise Rtd3Error(f"eval.video: {error}") from None
    if frame.ndim != 3 or frame.shape[2] < 3:
        raise Rtd3Error("eval.video needs render() to return a picture [height, width, 3].")
    return np.ascontiguousarray(frame[..., :3], np.uint8)
