"""One worker's folder of numbered checkpoints, which share the files that hold the replay.

state-000007.npz         all but the replay's rows, and which of the files below hold those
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
_OWN_FILE = rf"{_STATE}|rows-\d+-[0-9a-f]{{8}}\.npz"  # Any other, such as a copy, is the user's.


class _Piece(NamedTuple):
    name: str
    start: int
    stop: int


class _StateFile(TypedDict):
    state: RunState
    pieces: list[tuple[str, int, int]]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.number = 0  # Of the checkpoint that was last written or chosen.
        self._pieces: list[_Piece] = []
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
        """The last state that can be read, whatever has become of its rows."""
        for number in reversed(self.numbers()):
            with contextlib.suppress(archive.Damaged):
                return self._read(number)["state"]
        return None

    def choose(self, number: int) -> RunState:
        """The state in that checkpoint, once all its files have proved to be whole."""
        content = self._read(number)
        pieces = [_Piece(*piece) for piece in content["pieces"]]
        for piece in pieces:
            archive.read(self._piece_path(piece))
        self.number, self._pieces = number, pieces
        return content["state"]

    def _piece_path(self, piece: _Piece) -> Path:
        return self.folder / Path(piece.name).name

    def fill(self, ring: Ring) -> None:
        """Puts the chosen checkpoint's rows into an empty ring."""
        for piece in self._pieces:
            rows = archive.read(self._piece_path(piece))
            ring.load_rows(piece.start, rows, total=self._pieces[-1].stop)

    def write(self, state: RunState, ring: Ring | None) -> set[str]:
        """Adds the next checkpoint. Returns the types of the values that could not be stored."""
        pieces, dropped = [], set()
        self._kept = self._files()
        if ring is not None and len(ring):
            pieces = [piece for piece in self._pieces if piece.stop > ring.oldest]
            if not all(self._piece_path(piece).exists() for piece in pieces):
                pieces = []  # Someone has deleted rows, which the ring still has.
            size = max(1, _BYTES_PER_FILE * len(ring) // ring.nbytes)
            for start in range(pieces[-1].stop if pieces else ring.oldest, ring.added, size):
                name = f"rows-{start}-{secrets.token_hex(4)}.npz"
                pieces.append(_Piece(name, start, min(start + size, ring.added)))
                dropped |= archive.write(self.folder / name, ring.dump_rows(*pieces[-1][1:]))
        dropped |= archive.write(self._path(self.number + 1), {"state": state, "pieces": pieces})
        self.number, self._pieces = self.number + 1, pieces
        self._kept |= self._files()
        return dropped

    def _files(self) -> set[str]:
        return {self._path(self.number).name, *(piece.name for piece in self._pieces)}

    def drop_newer(self) -> None:
        """Removes checkpoints that lie ahead of the chosen one, as the run now parts from them."""
        for number in self.numbers():
            if number > self.number:
                self._path(number).unlink()

    def tidy(self) -> None:
        """After `write`: removes all but the last two checkpoints, and what crashes left."""
        for path in self.folder.glob("*.npz"):
            if re.fullmatch(_OWN_FILE, path.name) and path.name not in self._kept:
                path.unlink()
        remove_scratch(self.folder, _OWN_FILE)


def worker_store(directory: Path, rank: int) -> Store:
    return Store(directory / f"worker-{rank}")
