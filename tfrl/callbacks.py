"""Keras callbacks for `fit`."""

# ruff: noqa: E402
from tfrl.runtime import load_tensorflow

load_tensorflow()

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from tfrl.envs.groups import Env
from tfrl.envs.making import EnvRecipe
from tfrl.envs.playing import play
from tfrl.errors import TfrlError
from tfrl.files import PathLike
from tfrl.reports import rendering, video
from tfrl.serving.versions import check_folder
from tfrl.settings import whole_number
from tfrl.training.evaluation import merit
from tfrl.training.resuming import Checkpoint
from tfrl.training.streams import VALIDATION_ENVS

__all__ = ["Checkpoint", "Publish", "Video"]


class Publish(keras.callbacks.Callback):
    """Calls `agent.publish(directory)` whenever validation improves: by success, then by return.

    `versions` lists the paths that it has published.
    """

    rank_zero_only = True

    def __init__(self, directory: PathLike) -> None:
        super().__init__()
        self._directory = Path(directory)
        check_folder(self._directory)
        self._best: tuple[float, float] | None = None
        self.versions: list[Path] = []

    def on_train_begin(self, logs: Any = None) -> None:
        if not self.params["validates"]:
            raise TfrlError(
                "Publish goes by validation, and this call of `fit` has none. Pass "
                "`validation_env`, or an id as `env`, and validation_episodes above 0."
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._best is None or merit(logs) > self._best:
            self.versions.append(self.model.publish(self._directory))
            self._best = merit(logs)

    def get_state(self) -> dict[str, Any]:
        return {"best": self._best, "versions": list(map(str, self.versions))}

    def set_state(self, state: dict[str, Any]) -> None:
        self._best, self.versions = state["best"], list(map(Path, state["versions"]))


class Video(keras.callbacks.Callback):
    """Films the first validation episodes after every `every`-th epoch.

    `filepath` ends in .mp4 or .gif, and `{epoch}` in it becomes the epoch's number, from 1. `env`
    is an id, or a function that makes an environment with render_mode="rgb_array". By default it
    is the id that the agent trains on.
    """

    rank_zero_only = True

    def __init__(
        self,
        filepath: PathLike,
        env: str | Callable[[], Env] | None = None,
        *,
        episodes: int = 1,
        every: int = 1,
    ) -> None:
        super().__init__()
        video.check_format(Path(filepath))
        self._filepath, self._source = str(filepath), env
        self._episodes = whole_number("episodes", episodes, 1)
        self._every = whole_number("every", every, 1)
        self._stack = contextlib.ExitStack()

    def on_train_begin(self, logs: Any = None) -> None:
        """Draws a frame, so that a machine which cannot says so before any training."""
        source = self._source or self.model.provenance.env
        source = EnvRecipe(source) if isinstance(source, str) else source
        if not callable(source):
            raise TfrlError("Video needs `env`: an id, or a function that makes an environment.")
        if isinstance(source, EnvRecipe):
            self._env = self._stack.enter_context(rendering.renderable(source))
        else:
            self._env = self._stack.enter_context(source())
            rendering.prepare(self._env)
        self._env.reset(seed=0)
        video.frame(self._env)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if (epoch + 1) % self._every == 0:
            moments = play(
                self.model, self._env, self._episodes, (self.model.seed, VALIDATION_ENVS)
            )
            video.film(self._env, moments, Path(self._filepath.replace("{epoch}", str(epoch + 1))))

    def on_train_end(self, logs: Any = None) -> None:
        self._stack.close()
