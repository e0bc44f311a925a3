"""Which version of a recurrent policy each episode under way belongs to."""

import collections
import threading

from tfrl.envs.spaces import Arrays

_REMEMBERED_ROWS = 2**16


class EpisodeVersions:
    """A recurrent state means nothing to other weights, so an episode stays on its version.

    The caller holds the state, and may copy, split or reorder its rows. So a row is recognised by
    its values, and the state has the same keys as a local policy's.
    """

    def __init__(self, initial_state: Arrays) -> None:
        (self._initial,) = _row_hashes(initial_state)
        self._versions: collections.OrderedDict[int, int] = collections.OrderedDict()
        self._lock = threading.Lock()

    def rows_by_version(self, state: Arrays) -> dict[int | None, list[int]]:
        """None is for rows that start an episode, or that no version has returned."""
        hashes, groups = _row_hashes(state), collections.defaultdict(list)
        with self._lock:
            for row, key in enumerate(hashes):
                groups[self._versions.get(key)].append(row)
        return dict(groups)

    def note(self, state: Arrays, version: int) -> None:
        hashes = [key for key in _row_hashes(state) if key != self._initial]
        with self._lock:
            for key in hashes:
                self._versions[key] = version
                self._versions.move_to_end(key)
            while len(self._versions) > max(_REMEMBERED_ROWS, 2 * len(hashes)):
                self._versions.popitem(last=False)


def _row_hashes(state: Arrays) -> list[int]:
    rows = zip(*(state[key] for key in sorted(state)), strict=True)
    return [hash(b"".join(part.tobytes() for part in row)) for row in rows]
