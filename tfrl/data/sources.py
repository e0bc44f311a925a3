"""What counts as data, and how a setting holds it."""

import os
import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Protocol, runtime_checkable

import gymnasium as gym
import pydantic

from tfrl.data import arrays, table
from tfrl.data.log import Log
from tfrl.data.minari_files import find_folder, read_minari
from tfrl.data.table import Table
from tfrl.errors import TfrlError
from tfrl.files import PathLike
from tfrl.settings import Settings, setting

_SUFFIXES = (*arrays.SUFFIXES, *table.SUFFIXES)


class _Storage(Protocol):
    data_path: PathLike


@runtime_checkable
class MinariDataset(Protocol):
    storage: _Storage
    episode_indices: Iterable[int]


class InMemory(Settings):
    """Data that is in no file. A saved agent or a checkpoint keeps only its fingerprint."""

    fingerprint: str = pydantic.Field(description="Of data that was passed in memory.")
    _log: Log | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InMemory) and other.fingerprint == self.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)


type Data = PathLike | Mapping[str, object] | Table | MinariDataset | InMemory | Log


def is_data(value: object) -> bool:
    """Whether `value` is meant as data, and not as an environment."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike | Mapping | Table | MinariDataset | Log)
    return _is_no_id(value) or (value not in gym.registry and bool(find_folder(value)))


def _is_no_id(text: str) -> bool:
    suffix = os.path.splitext(text)[1].lower()
    return suffix in _SUFFIXES or (text.startswith((".", "/")) and ":" not in text)


def refuse_data(env: object, remedy: str) -> None:
    """A recording may well be named like its task, so text that could be an id is one."""
    if _is_no_id(env) if isinstance(env, str) else is_data(env):
        raise TfrlError(f"This call takes an environment, and got data. {remedy}")


def read(data: Data, *, with_infos: bool = False) -> Log:
    if isinstance(data, Mapping) and isinstance(data.get("path"), str | os.PathLike):
        data = Table.of(data)
    if isinstance(data, Log):
        return data
    if isinstance(data, InMemory):
        if data._log is None:
            raise TfrlError(
                "This agent's demonstrations were passed in memory, and were not saved with it. "
                "Pass them again with `tfrl.warm_start(agent, env, demonstrations=data)`, or "
                "None to go on without. The path of a file would have been kept."
            )
        return data._log
    if isinstance(data, Mapping):
        return arrays.from_mapping(data)
    if isinstance(data, MinariDataset):
        return read_minari(os.fspath(data.storage.data_path), with_infos, data.episode_indices)
    if isinstance(data, Table | str | os.PathLike):
        return _read_file(data, with_infos)
    raise TfrlError(
        "Data is a path, a tfrl.Table, a Minari dataset, or a mapping with the arrays "
        f"'observations' and 'actions'; got {reprlib.repr(data)}."
    )


def _read_file(data: Table | PathLike, with_infos: bool) -> Log:
    path = Path(data.path if isinstance(data, Table) else data)
    suffix = path.suffix.lower()
    is_file = isinstance(data, Table) or suffix in _SUFFIXES
    if not is_file or (path.is_dir() and not isinstance(data, Table)):
        return read_minari(str(path), with_infos)
    if not path.is_file():
        raise TfrlError(f"There is no file {path}.")
    if isinstance(data, Table):
        return table.read_table(data)
    if suffix in table.SUFFIXES:
        raise TfrlError(
            f"{path} is a table, so name its columns: --column observations=A,B --column actions=C "
            "--column reward=R --column episode=E, or in Python tfrl.Table(path, observations=...)."
        )
    return arrays.read_file(path)


def _as_setting(value: Data | None) -> str | Table | InMemory | None:
    if value is None or isinstance(value, Table | InMemory):
        return value
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping) and "path" in value:
        return Table.of(value)
    if isinstance(value, Mapping) and list(value) == ["fingerprint"]:
        return InMemory.of(value)
    log = read(value, with_infos=True)
    held = InMemory(fingerprint=log.fingerprint)
    held._log = log
    return held


class DemonstrationSettings(Settings):
    demonstrations: Annotated[
        str | Table | InMemory | None, pydantic.BeforeValidator(_as_setting)
    ] = setting(None, "Data to learn from as well: a Minari dataset, D4RL's arrays, or a Table.")
