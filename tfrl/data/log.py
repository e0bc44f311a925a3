"""Logged steps in one form, whichever file they came from."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NoReturn

import numpy as np

from tfrl.envs.spaces import Path, Space
from tfrl.errors import TfrlError

Columns = dict[Path, np.ndarray]  # By their place in a Dict or Tuple space. `()` if there is none.

_BYTES_AT_ONCE = 2**19


def pieces(array: np.ndarray) -> Iterator[slice]:
    """Runs of rows that are small enough for their temporary copies not to matter."""
    size = max(1, _BYTES_AT_ONCE // max(1, array[:1].nbytes))
    return (slice(start, start + size) for start in range(0, len(array), size))


def label(key: str, path: Path) -> str:
    """As in `observations['arm'][0]`."""
    return key + "".join(f"[{part!r}]" for part in path)


@dataclasses.dataclass(eq=False)
class Log:
    """N steps in E episodes. Arrays are in the units and dtypes of their source, and not copied."""

    name: str
    observations: Columns
    actions: Columns
    rewards: np.ndarray | None
    ends: np.ndarray | None  # [E]: the row after each episode's last. None if none are marked.
    terminated: np.ndarray  # [E]: whether the episode ended for good, or else was cut off.
    finals: Columns | None = None  # [E, ...]: what each episode's last step led to.
    masks: np.ndarray | None = None  # [N, n]: the legal actions.
    final_masks: np.ndarray | None = None
    spaces: tuple[Space, Space] | None = None  # If the source states them.
    infos: Sequence[Mapping[str, object]] = ()  # Each episode's, with arrays over its steps.
    name_row: Callable[[int], str] = "row {}".format
    headers: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)  # A table's.

    def __len__(self) -> int:
        return len(next(iter(self.actions.values())))

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        groups = (self.observations, self.actions, self.finals or {})
        arrays = [group[path] for group in groups for path in sorted(group, key=str)]
        for array in (*arrays, self.rewards, self.ends, self.terminated, self.masks):
            for rows in () if array is None else map(array.__getitem__, pieces(array)):
                digest.update(rows.tobytes())
        return digest.hexdigest()[:16]

    def require(self, who: str, *, rewards: bool = True) -> None:
        """Refuses data without episodes or, if they are asked for, without `rewards`."""
        if rewards and self.rewards is None:
            raise TfrlError(
                f"{self.name} has no rewards, which {who} needs. Add 'rewards', or name a table's "
                "reward column. BC and GAIL learn without them."
            )
        if self.ends is None:
            raise TfrlError(
                f"{self.name} has no episode boundaries, which {who} needs. Mark each episode's "
                "last row in 'terminals' if the task ended there, or in 'timeouts' if it was cut "
                "off; or name a table's episode column. Cut an endless log into days or shifts."
            )

    def check(
        self,
        key: str,
        path: Path,
        array: np.ndarray,
        is_valid: Callable[[np.ndarray], np.ndarray],
        problem: str,
        rows: np.ndarray | None = None,
    ) -> None:
        """Refuses the first entry that is not valid. `rows` are those that `array` belongs to."""
        for piece in pieces(array):
            if not (valid := is_valid(array[piece])).all():
                row, *index = np.argwhere(~valid)[0].tolist()
                row += piece.start
                value = array[(row, *index)]
                at = row if rows is None else int(rows[row])
                self.refuse(key, path, at, index, f"{value!s} {problem}")

    def refuse(self, key: str, path: Path, row: int, index: list[int], text: str) -> NoReturn:
        """Raises an error that names `row`, and the entry `index` within it."""
        column = label(key, path)
        if key in self.headers and len(index) < 2:
            column = f"column {self.headers[key][index[0] if index else 0]!r}"
        elif index:
            column = f"column {', '.join(map(str, index))} of {column}"
        raise TfrlError(f"{self.name}, {self.name_row(row)}, {column}: {text}")
