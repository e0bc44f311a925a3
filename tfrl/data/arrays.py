"""Reading arrays under D4RL's keys, from a mapping, an .npz file or an HDF5 file."""

import contextlib
import dataclasses
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path as FilePath

import numpy as np

from tfrl.data.log import Columns, Log, label, pieces
from tfrl.envs.spaces import Path
from tfrl.errors import TfrlError, did_you_mean, warn
from tfrl.memory.storage import free_memory

SUFFIXES = (".npz", ".hdf5", ".h5")
_NESTED = ("observations", "actions", "next_observations")
_KEYS = (*_NESTED, "rewards", "terminals", "timeouts", "episodes", "action_masks")
# If one of these were ignored, the data would be read wrongly without a sign.
_OTHER_NAMES = {
    **dict.fromkeys(("terminations", "terminated", "terminal", "dones", "done"), "terminals"),
    **dict.fromkeys(("truncations", "truncated", "timeout"), "timeouts"),
    **dict.fromkeys(("next_obs", "next_observation"), "next_observations"),
    **dict.fromkeys(("obs", "observation", "states"), "observations"),
    **dict.fromkeys(("acts", "action"), "actions"),
    **dict.fromkeys(("rews", "reward"), "rewards"),
}
_MAX_DEPTH = 32


def read_file(path: FilePath) -> Log:
    """A key such as `observations/pose` is an entry of a Dict observation."""
    with _reading(path):
        arrays = _read_npz(path) if path.suffix.lower() == ".npz" else _read_hdf5(path)
    return from_mapping(arrays, str(path))


@contextlib.contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    try:
        yield
    except TfrlError:
        raise
    except Exception as error:  # NumPy, zipfile, zlib and h5py each raise their own types.
        raise TfrlError(
            f"{path} cannot be read: {error}. It must hold arrays of numbers, and no pickles."
        ) from error


def check_fits_in_memory(path: FilePath, size: int) -> None:
    if size > (free := free_memory()):
        raise TfrlError(
            f"{path} needs {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free. "
            "Use a part of it."
        )


def _is_read(name: str) -> bool:
    return name.partition("/")[0] in (*_KEYS, *_OTHER_NAMES)


def _read_npz(path: FilePath) -> dict[str, object]:
    with zipfile.ZipFile(path) as archive:
        check_fits_in_memory(path, sum(entry.file_size for entry in archive.infolist()))
    with np.load(path, allow_pickle=False) as file:
        return {name: file[name] if _is_read(name) else None for name in file}


def _read_hdf5(path: FilePath) -> dict[str, object]:
    import h5py

    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        found = {x: file[x] for x in names if _is_read(x) and isinstance(file[x], h5py.Dataset)}
        check_fits_in_memory(path, sum(one.nbytes for one in found.values()))
        return dict.fromkeys(file.keys() - _NESTED) | {x: one[()] for x, one in found.items()}


def from_mapping(given: Mapping[str, object], name: str = "The data") -> Log:
    """Other keys than D4RL's, `episodes` and `action_masks` are ignored."""
    found = _by_key(given, name)
    flat = {key: columns[()] for key, columns in found.items() if key not in _NESTED}
    log = Log(name, found["observations"], found["actions"], None, None, np.zeros(1, bool))
    for key, columns in found.items():
        for path, array in columns.items():
            if len(array) != len(log):
                raise TfrlError(
                    f"{name}: {label(key, path)} has {len(array):,} rows, and actions has "
                    f"{len(log):,}. Each needs one row for each step. Put last observations in "
                    "'next_observations'."
                )
    if not len(log):
        raise TfrlError(f"{name} is empty. It needs at least one step.")
    log.masks = flat.pop("action_masks", None)
    for key, array in flat.items():
        if array.size != len(log):
            raise TfrlError(f"{name}: {key} needs one value a row; got the shape {array.shape}.")
    flat = {key: array.reshape(-1) for key, array in flat.items()}
    log.rewards = flat.get("rewards")
    return with_episodes(log, flat, found.get("next_observations"))


def _by_key(given: Mapping[str, object], name: str) -> dict[str, Columns]:
    found: dict[str, Columns] = {}
    for entry in given:
        key, *path = str(entry).split("/")
        if key in _OTHER_NAMES and _OTHER_NAMES[key] not in given:
            raise TfrlError(f"{name} has the key {key!r}. Name it {_OTHER_NAMES[key]!r}.")
        if key in _KEYS and given[entry] is not None:
            found.setdefault(key, {}).update(_flattened(given[entry], tuple(path), name, key))
    for key in ("observations", "actions"):
        if not found.get(key):
            known = list(map(str, given))
            raise TfrlError(f"{name} has no {key!r}, only {known}.{did_you_mean(key, known)}")
    if nested := [key for key in found if key not in _NESTED and list(found[key]) != [()]]:
        raise TfrlError(f"{name}: {nested[0]} must be one array.")
    return found


def _flattened(value: object, path: Path, name: str, key: str) -> Columns:
    if len(path) > _MAX_DEPTH:
        raise TfrlError(f"{name}: {key} nests deeper than {_MAX_DEPTH} levels.")
    if isinstance(value, Mapping) or (isinstance(value, tuple) and key in _NESTED):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        parts = (_flattened(part, (*path, step), name, key) for step, part in items)
        return {place: array for part in parts for place, array in part.items()}
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biuf" and key != "episodes":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TfrlError(
            f"{name}: {key} must be numbers, with the same shape in every row: {error}. For a "
            "Dict space, give a dictionary of arrays."
        ) from None
    if not array.ndim:
        raise TfrlError(f"{name}: {key} must have a row for each step; got {value!r}.")
    return {path: array}


def with_episodes(log: Log, marks: Mapping[str, np.ndarray], after: Columns | None = None) -> Log:
    """`log` with the episodes that `terminals`, `timeouts` and `episodes` among `marks` show.

    With `episodes` alone, nothing says that one was cut off, so each counts as terminated.
    """
    flags = {key: np.zeros(len(log), bool) for key in ("terminals", "timeouts")}
    for key in flags.keys() & marks.keys():
        log.check(key, (), marks[key], lambda x: (x == 0) | (x == 1), "is neither 0 nor 1.")
        flags[key] = marks[key] == 1
    is_last, is_final = flags["terminals"] | flags["timeouts"], flags["terminals"]
    if "episodes" in marks:
        is_last |= _last_of_each(log, marks["episodes"])
        is_final = is_final if "terminals" in marks else is_last & ~flags["timeouts"]
    if after is not None:
        is_last |= _gaps(log, after, is_last)
    is_marked, is_last[-1] = is_last.any(), True
    last = np.flatnonzero(is_last)
    return dataclasses.replace(
        log,
        ends=last + 1 if is_marked else None,
        terminated=is_final[last],
        finals=after and {path: array[last] for path, array in after.items()},
    )


def _last_of_each(log: Log, labels: np.ndarray) -> np.ndarray:
    log.check("episodes", (), labels, lambda x: x == x, "names no episode.")
    is_last = np.append(labels[1:] != labels[:-1], True)
    starts = np.flatnonzero(np.roll(is_last, 1))
    is_new = np.zeros(len(starts), bool)
    is_new[np.unique(labels[starts].astype(str), return_index=True)[1]] = True
    problem = (
        "comes again after other episodes. Sort the rows by episode and then by time, and give "
        "each episode a name of its own."
    )
    if not is_new.all():
        row = int(starts[~is_new][0])
        log.refuse("episodes", (), row, [], f"{labels[row]!s} {problem}")
    return is_last


def _gaps(log: Log, after: Columns, is_last: np.ndarray) -> np.ndarray:
    """The unmarked rows whose next observation is not the following row's observation."""
    shapes = [{path: x.shape for path, x in one.items()} for one in (log.observations, after)]
    if shapes[0] != shapes[1]:
        raise TfrlError(f"{log.name}: next_observations needs the keys and shapes of observations.")
    gaps = np.zeros(len(log), bool)
    for path, array in after.items():
        following, led_to = log.observations[path][1:], array[:-1]
        for rows in pieces(led_to):
            differs = led_to[rows].astype(following.dtype, copy=False) != following[rows]
            gaps[:-1][rows] |= differs.any(axis=tuple(range(1, differs.ndim)))
    gaps &= ~is_last
    if np.count_nonzero(gaps) > len(log) / 2:
        warn(
            f"{log.name}: most rows do not lead to the next one, so each counts as an episode. "
            "Training works, but `estimate_return` and n-step returns need the rows in order."
        )
    return gaps
