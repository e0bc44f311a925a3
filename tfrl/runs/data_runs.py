"""What `--data` adds to the plan of a run."""

import os
from pathlib import Path

from tfrl import presets
from tfrl.data import sources
from tfrl.data.table import Table
from tfrl.errors import TfrlError
from tfrl.registry import AGENTS
from tfrl.settings import Config


def path_of(data: str | Config) -> Path:
    return Path(data if isinstance(data, str) else data["path"])


def with_absolute_path(data: object) -> str | Config:
    """So that the run resumes from any directory. A Minari id stays as it is."""
    if isinstance(data, str):
        return os.path.abspath(data) if os.path.exists(data) else data
    if not isinstance(data, dict) or not isinstance(data.get("path"), str):
        raise TfrlError(f"data must be a path, or a table's `path` and columns; got {data!r}.")
    return Table.of(data).model_dump(mode="json") | {"path": os.path.abspath(data["path"])}


def with_defaults(defaults: Config, settings: Config) -> Config:
    """`defaults` for a run on data, where those of its environment hold only for validating."""
    known = presets.table()["defaults"]
    chosen: Config = known["any"]["run"] | defaults | known["data"]["run"]
    if "agent" not in settings and sources.read(settings["data"]).rewards is None:
        chosen["agent"] = "bc"
    return chosen


def check_agent(name: str, has_data: bool) -> None:
    if has_data and "offline" not in AGENTS[name].preset_sections:
        raise TfrlError(
            f"{name} learns in an environment. Use --agent bc, td3bc or iql with --data, or give "
            f"{name} the data with --set demonstrations=PATH."
        )
    if name == "BC" and not has_data:
        raise TfrlError("BC learns from data. Add --data PATH.")
