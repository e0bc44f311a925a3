"""Keras callbacks for `fit`."""

# ruff: noqa: E402
from tfrl.runtime import load_tensorflow

load_tensorflow()

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import keras

from tfrl.envs.groups import Env
from tfrl.envs.making import EnvRecipe
from tfrl.envs.randomness import seeded_global_rngs
from tfrl.envs.stepping import step_episodes
from tfrl.errors import TfrlError, warn
from tfrl.export.saved_policy import SavedPolicy
from tfrl.files import PathLike
from tfrl.policies.base import Policy
from tfrl.reports import rendering, video
from tfrl.serving.compatibility import described
from tfrl.serving.publish import check_publishable, publish
from tfrl.serving.releases import Releases
from tfrl.serving.versions import check_folder
from tfrl.settings import Config, check_integer
from tfrl.tracking.callbacks import MLflow, WandB
from tfrl.training.checkpoint import Checkpoint
from tfrl.training.evaluation import selection_key
from tfrl.training.logs import Logs
from tfrl.training.provenance import fingerprint
from tfrl.training.streams import VALIDATION_ENVS
from tfrl.training.validation import Validation

__all__ = ["Checkpoint", "MLflow", "Publish", "Video", "WandB"]

_Key = tuple[float, float]  # Success rate and return.


class _Publishable(Protocol):
    """What `Publish` needs of `self.model`."""

    policy: Policy

    def export_metadata(self) -> Config: ...


class _Outscored(Exception):
    """The served version is no worse than the agent."""


class Publish(keras.callbacks.Callback):
    """Publishes the agent, as `agent.publish` does, whenever it beats the served version.

    Both play the validation episodes, and are compared by success rate, then by return.

    Args:
        directory: The model's base path for TF Serving, which holds the numbered versions.
        keep: After each new version, delete all but this many, as `Releases.prune` does. By
            default none is deleted.
        force: Publish after the first epoch even if the served version is better, or has other
            spaces. Later epochs must beat the new version.

    Attributes:
        versions: The paths that it has published.
    """

    model: _Publishable
    rank_zero_only = True

    def __init__(
        self, directory: PathLike, *, keep: int | None = None, force: bool = False
    ) -> None:
        super().__init__()
        self._directory, self._force = Path(directory), force
        self._keep = None if keep is None else check_integer("keep", keep, 1)
        check_folder(self._directory)
        self.versions: list[Path] = []

    def on_train_begin(self, logs: object = None) -> None:
        if self.params["validation"] is None:
            raise TfrlError(
                "Publish needs validation, and this call of `fit` has none. Pass "
                "`validation_env`, or an id as `env`, and validation_episodes above 0."
            )
        self._validation: Validation = self.params["validation"]
        # Another fit, or a resumed one, may validate on other episodes.
        self._keys: dict[Path, _Key] = {}
        self._best: _Key | None = None  # Of the last version that this fit has published.
        self._look_up_served()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        try:
            served = self._look_up_served()
        except TfrlError as error:  # Someone else's change to the folder must not end the training.
            warn(f"Nothing was published after epoch {epoch + 1}. {error}")
            return
        with contextlib.suppress(_Outscored):
            self._publish_if_better(served, logs)

    def _publish_if_better(self, served: Path | None, logs: Logs) -> None:
        weights = fingerprint(self.model.policy.get_weights())
        if served and described(served).metadata.get("fingerprint") == weights:
            return
        # Workers split the validation between them, so `logs` are of other episodes than these.
        is_alone = self.params["replicas"].size == 1
        own = selection_key(logs) if is_alone else _key_of(self._validation.score())
        if self._best and own <= self._best:  # It may have been rolled back, or not be served yet.
            return

        def check_score(path: Path) -> None:
            if own <= self._key_of_version(path):
                raise _Outscored

        if served:
            check_score(served)
        self._validation.score_afresh()  # For the export's `score`.
        path, _ = publish(
            self.model.policy,
            self._directory,
            self.model.export_metadata(),
            check_score=check_score,
            force=self._is_forced(),
        )
        self.versions.append(path)
        self._keys[path] = self._best = own
        if self._keep:
            Releases(self._directory).prune(self._keep)

    def _is_forced(self) -> bool:
        return self._force and not self.versions

    def _look_up_served(self) -> Path | None:
        """The version to beat. Another publisher may add one at any time."""
        metadata = self.model.export_metadata()
        served = check_publishable(self.model.policy, self._directory, metadata, self._is_forced())
        return None if self._is_forced() else served

    def _key_of_version(self, path: Path) -> _Key:
        if path not in self._keys:
            self._keys[path] = _key_of(self._validation.score(SavedPolicy(path)))
        return self._keys[path]

    def get_state(self) -> dict[str, list[str]]:
        return {"versions": list(map(str, self.versions))}

    def set_state(self, state: dict[str, list[str]]) -> None:
        self.versions = list(map(Path, state["versions"]))


def _key_of(scores: Logs) -> _Key:
    return selection_key({f"val_{key}": value for key, value in scores.items()})


class Video(keras.callbacks.Callback):
    """Records a video of the first validation episodes, at the end of an epoch.

    Args:
        filepath: It ends in .mp4 or .gif. `{epoch}` in it becomes the epoch's number, from 1.
        env: An id, or a function that makes an environment with render_mode="rgb_array". By
            default, the id that the agent trains on. It stays open throughout `fit`.
        episodes: How many episodes each video shows.
        every: The number of epochs between videos.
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
        self._episodes = check_integer("episodes", episodes, 1)
        self._every = check_integer("every", every, 1)
        self._stack = contextlib.ExitStack()

    def on_train_begin(self, logs: object = None) -> None:
        """Renders one frame, so that a rendering error is raised before any training."""
        self._stack.close()  # A fit that raised has left its environment open.
        source = self._source or self.model.provenance.env
        source = EnvRecipe(source) if isinstance(source, str) else source
        if not callable(source):
            raise TfrlError("Video needs `env`: an id, or a function that makes an environment.")
        with seeded_global_rngs((self.model.seed, VALIDATION_ENVS)):  # `reset` may seed np.random.
            if isinstance(source, EnvRecipe):
                self._env = self._stack.enter_context(rendering.renderable(source))
            else:
                self._env = self._stack.enter_context(source())
                rendering.prepare(self._env)
            self._env.reset(seed=0)
            video.frame(self._env)

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        if (epoch + 1) % self._every == 0:
            moments = step_episodes(
                self.model, self._env, self._episodes, (self.model.seed, VALIDATION_ENVS)
            )
            video.record(
                self._env, moments, Path(self._filepath.replace("{epoch}", str(epoch + 1)))
            )

    def on_train_end(self, logs: object = None) -> None:
        self._stack.close()
