"""A ring buffer of named columns, in which new rows overwrite the oldest."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from tfrl.memory.frames import FramePool, FrameShape
from tfrl.memory.storage import Storage

_ROWS_TO_MEASURE = 1000
_SPARE_FRAMES = 1.02  # An episode has one frame more than it has steps.


class DumpedRows(TypedDict):
    columns: dict[str, np.ndarray]  # An image column holds indices into its frames.
    frames: dict[tuple[str, ...], np.ndarray]  # By the names of the columns that share them.


class Ring:
    """Rows are addressed by their number, counted from the first that was ever added."""

    def __init__(
        self,
        capacity: int,
        columns: Mapping[str, np.dtype | FrameShape],
        new_frames: list[np.dtype],
        storage: Storage,
    ) -> None:
        """`columns` gives each column's type with the shape of one row: `dtype((float, (3,)))`.

        `new_frames` are the frames that a row is expected to add to those already held.
        """
        self.capacity, self._storage = capacity, storage
        self.added = 0
        self._images = {k: kind for k, kind in columns.items() if isinstance(kind, FrameShape)}
        dtypes = {
            name: np.dtype((np.int32, (kind.count,))) if isinstance(kind, FrameShape) else kind
            for name, kind in columns.items()
        }
        self._row_bytes = sum(dtype.itemsize for dtype in dtypes.values())
        storage.check(capacity, self._row_bytes + sum(dtype.itemsize for dtype in new_frames))
        self._columns = {name: storage.allocate(capacity, dtype) for name, dtype in dtypes.items()}
        self._pools = {
            dtype: FramePool(
                dtype, int(capacity * new_frames.count(dtype) * _SPARE_FRAMES) + 1, storage
            )
            for dtype in {shape.dtype for shape in self._images.values()}
        }

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    @property
    def oldest(self) -> int:
        return self.added - len(self)

    @property
    def nbytes(self) -> int:
        """The bytes taken by the rows stored so far."""
        return len(self) * self._row_bytes + sum(pool.nbytes for pool in self._pools.values())

    def append(self, rows: Mapping[str, np.ndarray]) -> None:
        count = len(next(iter(rows.values())))
        first = self.added % self.capacity
        if not self._images and first + count <= self.capacity:  # The common case, made quick.
            for name, column in self._columns.items():
                column[first : first + count] = rows[name]
            self.added += count
            return
        slots = np.arange(self.added, self.added + count)[-self.capacity :] % self.capacity
        for name, column in self._columns.items():
            values = rows[name][-self.capacity :]
            if shape := self._images.get(name):
                pool = self._pools[shape.dtype]
                values = pool.put(shape.split(values))
                pool.release(column[slots[slots < self.added]])
            column[slots] = values
        self.added += count
        # If frames turn out not to be shared, fail now instead of when RAM runs out.
        if self._pools and self.added - count < _ROWS_TO_MEASURE <= self.added:
            self._storage.check(self.capacity, self.nbytes / len(self))

    def take(self, name: str, numbers: np.ndarray) -> np.ndarray:
        values = self._columns[name].take(numbers % self.capacity, axis=0)
        shape = self._images.get(name)
        return shape.join(self._pools[shape.dtype].take(values)) if shape else values

    def put(self, name: str, numbers: np.ndarray, values: np.ndarray) -> None:
        """Changes rows of a column that holds no images."""
        self._columns[name][numbers % self.capacity] = values

    def dump_rows(self, start: int, stop: int) -> DumpedRows:
        """Rows as they are stored, with each frame once."""
        slots = np.arange(start, stop) % self.capacity
        columns = {name: column[slots] for name, column in self._columns.items()}
        frames: dict[tuple[str, ...], np.ndarray] = {}
        for dtype, pool in self._pools.items():
            names = [name for name, shape in self._images.items() if shape.dtype == dtype]
            distinct, places = pool.dump(np.hstack([columns[name] for name in names]))
            edges = np.cumsum([self._images[name].count for name in names[:-1]], dtype=int)
            columns |= zip(names, np.split(places.astype(np.int32), edges, axis=1), strict=True)
            frames |= {tuple(names): distinct}
        return {"columns": columns, "frames": frames}

    def load_rows(self, start: int, rows: DumpedRows, total: int) -> None:
        """Loads dumped rows into a new ring, but not those overwritten once `total` were added."""
        self.added = total
        skipped = max(0, self.oldest - start)
        for name, column in self._columns.items():
            values = rows["columns"][name][skipped:]
            if shape := self._images.get(name):
                frames = next(x for names, x in rows["frames"].items() if name in names)
                values = self._pools[shape.dtype].load(frames, values)
            column[(start + skipped + np.arange(len(values))) % self.capacity] = values
