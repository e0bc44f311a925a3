"""Recording episodes as an MP4 or a GIF."""

import contextlib
import importlib.util
import itertools
import math
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

from tfrl.envs.groups import Env
from tfrl.envs.stepping import StepResult
from tfrl.errors import TfrlError, warn
from tfrl.files import atomic_write

_MAX_GIF_FPS = 30  # Browsers slow down one that is much faster.
_MAX_GIF_FRAMES = 1500  # All of them are held in memory.


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise TfrlError(f"A video's name must end in .mp4 or .gif; got {path}.")
    if path.suffix.lower() == ".mp4" and importlib.util.find_spec("imageio_ffmpeg") is None:
        raise TfrlError(
            'MP4 needs imageio-ffmpeg. Install tfrl\'s "video" extra, or ask for a GIF.'
        )


def record(env: Env, moments: Iterable[StepResult], path: Path) -> None:
    """Renders `env` after each item of `moments`, a lazy iterable that steps it."""
    rate = env.metadata.get("render_fps") or 30
    with contextlib.suppress(AttributeError):  # Atari's screen runs at 60, and a step skips some.
        rate = 60 / env.get_wrapper_attr("frame_skip") if hasattr(env.unwrapped, "ale") else rate
    is_gif = path.suffix.lower() == ".gif"
    stride = math.ceil(rate / _MAX_GIF_FPS) if is_gif else 1
    frames = (frame(env) for _ in itertools.islice(moments, 0, None, stride))
    with atomic_write(path) as scratch:
        (_write_gif if is_gif else _write_mp4)(frames, rate / stride, scratch)


def frame(env: Env) -> np.ndarray:
    try:
        image: np.ndarray = np.asarray(env.render())
    except gym.error.DependencyNotInstalled as error:
        raise TfrlError(f'{error}. Install tfrl with its "video" extra.') from error
    if image.ndim != 3 or image.shape[2] not in (3, 4):
        raise TfrlError('`render` gave no RGB image. Make it with render_mode="rgb_array".')
    return np.ascontiguousarray(image[..., :3], np.uint8)


def _write_gif(frames: Iterator[np.ndarray], rate: float, path: Path) -> None:
    images = [Image.fromarray(x).quantize() for x in itertools.islice(frames, _MAX_GIF_FRAMES)]
    if next(frames, None) is not None:
        warn(f"The GIF ends after {_MAX_GIF_FRAMES:,} frames. An MP4 has no such limit.")
    images[0].save(path, save_all=True, append_images=images[1:], duration=1000 / rate, loop=0)


def _write_mp4(frames: Iterator[np.ndarray], rate: float, path: Path) -> None:
    """Runs ffmpeg itself, as `imageio_ffmpeg.write_frames` does not tell when that has failed."""
    import imageio_ffmpeg

    first = next(frames)
    height, width, _ = first.shape
    command = [
        imageio_ffmpeg.get_ffmpeg_exe(),
        *f"-v error -xerror -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate} -i -".split(),
        *f"-s {width + width % 2}x{height + height % 2}".split(),  # H.264 needs even sides.
        *["-c:v", "libx264", "-pix_fmt", "yuv420p", "-crf", "15"],
        f"file:{path}",
    ]
    # Ctrl-C is for Python to act on, and a limit on file size is to be an error, not a signal.
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
        restore_signals=False,
    ) as ffmpeg:
        try:
            for image in itertools.chain([first], frames):
                if image.shape != first.shape:
                    raise TfrlError(f"`render` gave a frame of {image.shape} after {first.shape}.")
                if not _send(image, ffmpeg):
                    break
        finally:
            _, stderr = ffmpeg.communicate()
    if ffmpeg.returncode or stderr:
        reason = " ".join(stderr.decode(errors="replace").split())
        raise OSError(f"ffmpeg failed with status {ffmpeg.returncode}: {reason}")


def _send(image: np.ndarray, ffmpeg: subprocess.Popen[bytes]) -> bool:
    """Returns False if ffmpeg has exited."""
    assert ffmpeg.stdin is not None
    try:
        ffmpeg.stdin.write(image.data)
    except BrokenPipeError:
        return False
    return True
