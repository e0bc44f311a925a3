"""The callbacks that track a run."""

import math
import numbers
import os
import secrets
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import keras

from tfrl.envs.credentials import without_secrets
from tfrl.errors import warn
from tfrl.files import PathLike
from tfrl.tracking.clients import Ending, Opening, check_installed
from tfrl.tracking.link import Link
from tfrl.training.logs import Logs


class Tracker(keras.callbacks.Callback):
    """Checkpoints store its state under the name of its class."""

    tracker: ClassVar[str]
    rank_zero_only = True

    def __init__(
        self,
        project: str | None,
        name: str | None,
        location: str | None,
        settings: Mapping[str, object] | None,
        timeout: float,
    ) -> None:
        super().__init__()
        check_installed(self.tracker)
        self._project, self._name, self._location = project, name, location
        self._settings, self._timeout = dict(settings or {}), float(timeout)
        self._agent: weakref.ref[keras.Model] | None = None
        self._link: Link | None = None
        self._has_tried = False

    def on_train_begin(self, logs: object = None) -> None:
        self.close("KILLED")  # Keras does not say that an earlier `fit` was interrupted.
        if self._agent is None or self._agent() is not self.model:
            self._agent = weakref.ref(self.model)
            self._key, self._sent_step = secrets.token_hex(8), -1
        self._total_steps = self.params["total_steps"]

    def get_state(self) -> dict[str, str | int]:
        return {"key": self._key, "sent_step": self._sent_step}

    def set_state(self, state: Mapping[str, str | int]) -> None:
        if str(state["key"]).isalnum():  # It goes into a query, and into the name of a folder.
            self._key, self._sent_step = str(state["key"]), int(state["sent_step"])

    def restore_rows(self, rows: Sequence[tuple[int, Logs]]) -> None:
        """The tracker gets the earlier epochs that it lacks."""
        self._send([logs for _, logs in rows])

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        self._send([])  # Only now is it known whether a checkpoint names a run to continue.

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._send([logs])

    def on_train_end(self, logs: object = None) -> None:
        self.close("FINISHED")

    def close(self, ending: Ending) -> None:
        link, self._link, self._has_tried = self._link, None, False
        if link and self._finalizer.detach():
            link.close(ending)

    def _send(self, epochs: Sequence[Logs]) -> None:
        if not self._has_tried:
            self._has_tried = True
            try:
                self._link = Link(self._opening(), self._timeout, bool(self.params["verbose"]))
                self._finalizer = weakref.finalize(self, self._link.close, "KILLED")
            except OSError as error:
                warn(f"Tracking with {self.tracker} could not start. Training goes on. {error}")
        if self._link and epochs:
            rows = [(int(logs[self.params["clock"]]), _finite(logs)) for logs in epochs]
            self._link.send(rows=rows)
            self._sent_step = rows[-1][0]

    def _opening(self) -> Opening:
        agent = self.model
        env = agent.provenance.env.to_config() if agent.provenance.env else {}
        settings = {
            "agent": type(agent).__name__.lower(),
            "env": env.get("id", agent.provenance.env_id),
            "env_args": env.get("args", {}),
            "wrappers": env.get("wrappers", []),
            "seed": agent.seed,
            "steps": self._total_steps,
            "steps_per_epoch": self.params["steps_per_epoch"],
            "workers": self.params["replicas"].size,
            **agent.hyperparameters.model_dump(mode="json"),
        }
        return Opening(
            tracker=self.tracker,
            key=self._key,
            name=self._name,
            project=self._project,
            location=self._location,
            settings=dict(_flattened(settings | without_secrets(self._settings))),
            sent_step=self._sent_step,
        )


def _finite(logs: Mapping[str, object]) -> Logs:
    """NaN stands for an epoch without an update or an episode, which is no point on a curve."""
    values = {key: float(x) for key, x in logs.items() if isinstance(x, numbers.Real)}
    return {key: value for key, value in values.items() if math.isfinite(value)}


def _flattened(settings: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{key}", inner) for key, inner in _flattened(value))
        else:
            yield str(name), value


class MLflow(Tracker):
    """Logs the settings to MLflow as parameters, and each epoch against environment steps.

    A resumed run, or another `fit` of the same agent, continues its MLflow run. If MLflow fails or
    hangs, there is a warning, and training goes on. It needs the `mlflow` extra.

    Args:
        experiment: By default `MLFLOW_EXPERIMENT_NAME`, or else "tfrl". It is created if need be.
        name: The run's name. By default, MLflow makes one up.
        tracking_uri: By default MLflow's own, as set by `MLFLOW_TRACKING_URI` or
            `mlflow.set_tracking_uri`.
        settings: More parameters to log.
        timeout: The seconds for which the end of `fit` waits for MLflow.
    """

    tracker = "mlflow"

    def __init__(
        self,
        experiment: str | None = None,
        *,
        name: str | None = None,
        tracking_uri: str | None = None,
        settings: Mapping[str, object] | None = None,
        timeout: float = 60,
    ) -> None:
        if tracking_uri is None and (mlflow := sys.modules.get("mlflow")):
            tracking_uri = mlflow.get_tracking_uri()
        experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "tfrl"
        super().__init__(experiment, name, tracking_uri, settings, timeout)


class WandB(Tracker):
    """Logs the settings to Weights & Biases as a config, and each epoch against environment steps.

    A resumed run, or another `fit` of the same agent, continues its W&B run. If W&B fails or hangs,
    there is a warning, and training goes on. `WANDB_MODE=offline`, `WANDB_ENTITY` and W&B's other
    variables apply. It needs the `wandb` extra.

    Args:
        project: By default `WANDB_PROJECT`, or else "tfrl".
        name: The run's name. By default, W&B makes one up.
        directory: Where W&B keeps its `wandb` folder. By default `WANDB_DIR`, or the current one.
        settings: More entries for the config.
        timeout: The seconds for which the end of `fit` waits for W&B.
    """

    tracker = "wandb"

    def __init__(
        self,
        project: str | None = None,
        *,
        name: str | None = None,
        directory: PathLike | None = None,
        settings: Mapping[str, object] | None = None,
        timeout: float = 60,
    ) -> None:
        project = project or os.environ.get("WANDB_PROJECT") or "tfrl"
        location = None if directory is None else os.path.abspath(directory)
        super().__init__(project, name, location, settings, timeout)
