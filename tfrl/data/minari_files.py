"""Finding and reading Minari datasets."""

import contextlib
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrl.data.log import Columns, Log
from tfrl.data.minari_keys import METADATA_KEY, StoredKeys, as_groups, from_groups, map_keys
from tfrl.envs.masks import MASK
from tfrl.envs.spaces import Leaf, Space, leaves
from tfrl.errors import TfrlError
from tfrl.files import check_format

if TYPE_CHECKING:
    from minari.dataset.minari_storage import MinariStorage  # type: ignore[import-untyped]

FORMAT_VERSION = 1
VERSION_KEY = "tfrl_format_version"


def require_minari() -> str:
    """Returns the version of Minari, which is an optional dependency."""
    try:
        import minari  # type: ignore[import-untyped]
    except ImportError as error:
        raise TfrlError('Datasets need Minari. Install tfrl with its "datasets" extra.') from error
    return str(minari.__version__)


def minari_home() -> Path:
    """Minari's `get_dataset_path` would create this directory as a side effect."""
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


def find_folder(source: str) -> Path | None:
    """`source` is a dataset's directory, or the id of one that Minari has on this machine."""
    places = [Path(source, "data"), Path(source), Path(minari_home(), source, "data")]
    return next((place for place in places if os.path.isfile(place / "metadata.json")), None)


def read_minari(source: str, with_infos: bool, episodes: Iterable[int] | None = None) -> Log:
    if (folder := find_folder(source)) is None:
        raise TfrlError(
            f"There is no Minari dataset at {source}: {Path(source, 'data', 'metadata.json')} is "
            "missing. Make one with `tfrl record`, or fetch one with `minari download`, which "
            'needs: pip install "minari[hf]". Other data is a .npz, .hdf5, .csv or .parquet file.'
        )
    require_minari()
    from minari.dataset.minari_storage import MinariStorage

    with _reading(folder / "metadata.json"):
        metadata = json.loads((folder / "metadata.json").read_bytes())
        check_format(str(folder), metadata.get(VERSION_KEY, 1), FORMAT_VERSION)
        if not {"observation_space", "action_space"} <= set(metadata):
            raise ValueError("it states no spaces")  # Minari would run the code that it names.
        storage = MinariStorage.read(folder)
        keys = StoredKeys(metadata.get(METADATA_KEY, {}))
    spaces = tuple(
        map_keys(x, keys.restore) for x in (storage.observation_space, storage.action_space)
    )
    parts = leaves(spaces[0], "observation"), leaves(spaces[1], "action")
    with _reading(folder / "main_data.hdf5" if storage.FORMAT == "hdf5" else folder):
        numbers = range(storage.total_episodes) if episodes is None else list(episodes)
        stored = (map_keys(one, keys.restore) for one in _episodes(storage, numbers))
        log = _joined(source, stored, storage.total_steps, parts, with_infos)
    if not len(log):
        raise TfrlError(f"The dataset {source} is empty. Record some episodes first.")
    log.spaces = spaces
    return log


def _episodes(storage: "MinariStorage", numbers: Iterable[int]) -> Iterator[dict[str, object]]:
    """Also reads HDF5 that has unescaped slashes in its keys, which Minari cannot read back."""
    if storage.FORMAT != "hdf5":
        yield from storage.get_episodes(numbers)
        return
    spaces: Mapping[str, Space] = {
        "observations": storage.observation_space,
        "actions": storage.action_space,
    }
    grouped = type(storage)(
        storage.data_path, *map(as_groups, spaces.values()), storage.jpeg_encoding
    )
    for episode in grouped.get_episodes(numbers):
        yield episode | {name: from_groups(space, episode[name]) for name, space in spaces.items()}


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turns any failure to read `path` into a TfrlError that names it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImportError as error:  # Minari's message has the command that installs it.
        raise TfrlError(f"{path.parent} needs a package that is missing: {error}") from error
    except Exception as error:  # Minari, h5py and JSON each raise their own types.
        raise TfrlError(f"{path} cannot be read, and may be damaged: {error}") from error


def _joined(
    name: str,
    episodes: Iterable[dict[str, Any]],
    most_steps: int,
    parts: tuple[Sequence[Leaf], Sequence[Leaf]],
    with_infos: bool,
) -> Log:
    """The episodes one after another. Each is copied into place as it is read, and then freed."""
    observations: Columns = {}
    actions: Columns = {}
    finals: dict[tuple[str | int, ...], list[np.ndarray]] = {x.path: [] for x in parts[0]}
    rewards, ends, ids, terminated, masks, infos = np.empty(most_steps), [0], [], [], [], []
    for episode in episodes:
        if not (count := len(episode["rewards"])):
            continue
        rows = slice(ends[-1], ends[-1] + count)
        for columns, key, each in zip(
            (observations, actions), ("observations", "actions"), parts, strict=True
        ):
            for leaf in each:
                array = np.asarray(leaf.pick(episode[key]))
                if len(array) != count + (columns is observations):
                    raise ValueError(f"the parts of episode {episode['id']} differ in length")
                if leaf.path not in columns:
                    kind = np.result_type(array.dtype, leaf.space.dtype)
                    columns[leaf.path] = np.empty((most_steps, *array.shape[1:]), kind)
                np.copyto(columns[leaf.path][rows], array[:count])
                if columns is observations:
                    finals[leaf.path].append(array[-1].copy())
        rewards[rows] = episode["rewards"]
        ends.append(rows.stop)
        ids.append(episode["id"])
        terminated.append(bool(episode["terminations"][-1]))
        info = episode["infos"] or {}
        masks += [info[MASK]] if len(info.get(MASK, ())) == count + 1 else []
        infos += [info] * with_infos

    def name_row(row: int) -> str:
        episode = int(np.searchsorted(ends, row, "right")) - 1
        return f"episode {ids[episode]}, step {row - ends[episode]}"

    has_masks = len(masks) == len(ids) > 0
    return Log(
        name,
        {path: array[: ends[-1]] for path, array in observations.items()},
        {path: array[: ends[-1]] for path, array in actions.items()} or {(): np.empty(0)},
        rewards[: ends[-1]],
        np.array(ends[1:]),
        np.array(terminated),
        finals={path: np.array(last) for path, last in finals.items()},
        masks=np.concatenate([one[:-1] for one in masks]) if has_masks else None,
        final_masks=np.array([one[-1] for one in masks]) if has_masks else None,
        infos=infos,
        name_row=name_row,
    )
