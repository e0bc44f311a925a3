"""The calls to each tracker's client. Only the relay process imports one."""

import importlib.util
import re
import time
from typing import Literal, Protocol, TypedDict

from tfrl.errors import TfrlError

Ending = Literal["FINISHED", "FAILED", "KILLED"]
_KEY_TAG = "tfrl.run_key"


class Opening(TypedDict):
    tracker: str
    key: str  # The same for every restart of one run.
    name: str | None
    project: str | None
    location: str | None  # MLflow's tracking URI, or the directory for W&B's files.
    settings: dict[str, object]
    sent_step: int  # What earlier starts of this run have handed over.


class Client(Protocol):
    last_step: int  # Of the logs that the tracker has.
    address: str

    def __init__(self, opening: Opening) -> None: ...

    def log(self, step: int, logs: dict[str, float]) -> None: ...

    def end(self, ending: Ending) -> None: ...


class _MLflow:
    def __init__(self, opening: Opening) -> None:
        import mlflow
        from mlflow.entities import Param

        if opening["location"]:
            mlflow.set_tracking_uri(opening["location"])
        client = self._client = mlflow.MlflowClient()
        experiment = mlflow.set_experiment(opening["project"]).experiment_id
        found = client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{opening['key']}'")
        tags = {_KEY_TAG: opening["key"]}
        run = found[0] if found else client.create_run(experiment, None, tags, opening["name"])
        self._id = run.info.run_id
        client.update_run(self._id, "RUNNING")
        # A parameter cannot be changed, so one that a resumed run changes keeps its first value.
        settings = {_mlflow_name(name): str(x) for name, x in opening["settings"].items()}
        new = [Param(name, x) for name, x in settings.items() if name not in run.data.params]
        client.log_batch(self._id, params=new)
        history = client.get_metric_history(self._id, "updates")
        self.last_step = max((point.step for point in history), default=-1)
        self.address = f"run {self._id} of {opening['project']!r}, in {client.tracking_uri}"

    def log(self, step: int, logs: dict[str, float]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        metrics = [Metric(_mlflow_name(name), x, now, step) for name, x in logs.items()]
        self._client.log_batch(self._id, metrics)

    def end(self, ending: Ending) -> None:
        self._client.set_terminated(self._id, ending)


def _mlflow_name(name: str) -> str:
    """MLflow refuses other characters, and names that look like odd paths."""
    return re.sub(r"[^\w ./-]|^[./]|/(?=[./]|$)", "_", name)[:250]


class _WandB:
    def __init__(self, opening: Opening) -> None:
        import wandb

        run = self._run = wandb.init(
            id=opening["key"],
            resume="allow",
            name=opening["name"],
            project=opening["project"],
            dir=opening["location"],
            config=opening["settings"],
            allow_val_change=True,
            settings=wandb.Settings(console="off", save_code=False),
        )
        self.last_step = opening["sent_step"] if run.offline else run.step - 1
        self.address = run.url or f"run {run.id}, in {run.settings.sync_dir}"

    def log(self, step: int, logs: dict[str, float]) -> None:
        self._run.log(logs, step=step, commit=True)

    def end(self, ending: Ending) -> None:
        self._run.finish(int(ending != "FINISHED"))


# By the name of its package, which is also that of tfrl's extra.
CLIENTS: dict[str, type[Client]] = {"mlflow": _MLflow, "wandb": _WandB}


def check_installed(tracker: object) -> str:
    if not isinstance(tracker, str) or tracker not in CLIENTS:
        raise TfrlError(f"track must be {', '.join(CLIENTS)} or none; got {tracker!r}.")
    if importlib.util.find_spec(tracker) is None:
        raise TfrlError(
            f"Tracking needs {tracker}, which is not installed. In tfrl's clone, run: "
            f"pip install '.[{tracker}]'"
        )
    return tracker
