"""One worker's directory of numbered checkpoints, which share the replay buffer's files.

state-000007.npz         everything but the buffer's rows, and a list of the files that hold them
rows-5000-1a2b3c4d.npz   rows from number 5000 on; written once, and never changed
"""

import contextlib
import re
import secrets
from pathlib import Path
from typing import NamedTuple, TypedDict

from tfrl.checkpoints import archive, migration
from tfrl.checkpoints.folders import remove_scratch
from tfrl.checkpoints.layout import RunState
from tfrl.memory.ring import Ring

_BYTES_PER_FILE = 2**26
_STATE = r"state-(\d{6}|[1-9]\d{6,})\.npz"
_OWN_FILE = rf"{_STATE}|rows-\d+-[0-9a-f]{{8}}\.npz"  # Other files are never deleted.


class _Shard(NamedTuple):
    name: str
    start: int
    stop: int


class _StateFile(TypedDict):
    state: RunState
    pieces: list[tuple[str, int, int]]  # The shards of the replay buffer.


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.number = 0  # Of the checkpoint that was last written or chosen.
        self._shards: list[_Shard] = []
        self._kept: set[str] = set()  # The files of that checkpoint and of the one before.

    def _path(self, number: int) -> Path:
        return self.folder / f"state-{number:06}.npz"

    def numbers(self) -> list[int]:
        matches = (re.fullmatch(_STATE, path.name) for path in self.folder.glob("state-*.npz"))
        return sorted(int(match[1]) for match in matches if match)

    def _read(self, number: int) -> _StateFile:
        content: _StateFile = archive.read(
            self._path(number), lambda old: old | {"state": migration.from_format_1(old["state"])}
        )
        return content

    def newest_state(self) -> RunState | None:
        """The newest state that can be read, even if its replay buffer's files cannot."""
        for number in reversed(self.numbers()):
            with contextlib.suppress(archive.CorruptCheckpoint):
                return self._read(number)["state"]
        return None

    def choose(self, number: int) -> RunState:
        """Verifies every file of a checkpoint, selects it for resuming, and returns its state."""
        content = self._read(number)
        shards = [_Shard(*shard) for shard in content["pieces"]]
        for shard in shards:
            archive.read(self._shard_path(shard))
        self.number, self._shards = number, shards
        return content["state"]

    def _shard_path(self, shard: _Shard) -> Path:
        return self.folder / Path(shard.name).name

    def fill(self, ring: Ring) -> None:
        """Loads the chosen checkpoint's replay buffer into an empty ring."""
        for shard in self._shards:
            rows = archive.read(self._shard_path(shard))
            ring.load_rows(shard.start, rows, total=self._shards[-1].stop)

    def write(self, state: RunState, ring: Ring | None) -> set[str]:
        """Adds the next checkpoint. Returns the types of the values that could not be stored."""
        shards, dropped = [], set()
        self._kept = self._files()
        if ring is not None and len(ring):
            shards = [shard for shard in self._shards if shard.stop > ring.oldest]
            if not all(self._shard_path(shard).exists() for shard in shards):
                shards = []  # A file was deleted, so write all the rows again.
            size = max(1, _BYTES_PER_FILE * len(ring) // ring.nbytes)
            for start in range(shards[-1].stop if shards else ring.oldest, ring.added, size):
                name = f"rows-{start}-{secrets.token_hex(4)}.npz"
                shards.append(_Shard(name, start, min(start + size, ring.added)))
                dropped |= archive.write(self.folder / name, ring.dump_rows(*shards[-1][1:]))
        dropped |= archive.write(self._path(self.number + 1), {"state": state, "pieces": shards})
        self.number, self._shards = self.number + 1, shards
        self._kept |= self._files()
        return dropped

    def _files(self) -> set[str]:
        return {self._path(self.number).name, *(shard.name for shard in self._shards)}

    def drop_newer(self) -> None:
        """Removes checkpoints newer than the chosen one, since the run now diverges from them."""
        for number in self.numbers():
            if number > self.number:
                self._path(number).unlink()

    def prune(self) -> None:
        """After `write`: removes all but the last two checkpoints, and stale temporary files."""
        for path in self.folder.glob("*.npz"):
            if re.fullmatch(_OWN_FILE, path.name) and path.name not in self._kept:
                path.unlink()
        remove_scratch(self.folder, _OWN_FILE)


def worker_store(directory: Path, rank: int) -> Store:
    return Store(directory / f"worker-{rank}")
