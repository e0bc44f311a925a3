"""Columns of fixed capacity, in which new rows replace the oldest."""

from collections.abc import Mapping

import numpy as np
import psutil

from tfrl.errors import TfrlError


class Ring:
    """Rows are addressed by their number, counted from the first that was ever added."""

    def __init__(self, capacity: int, columns: Mapping[str, np.dtype]) -> None:
        """`columns` gives each column's type with the shape of one row: `dtype((float, (3,)))`."""
        row_bytes = sum(dtype.itemsize for dtype in columns.values())
        total = psutil.virtual_memory().total
        if capacity * row_bytes > total:
            raise TfrlError(
                f"buffer_size={capacity:,} needs {capacity * row_bytes / 1e9:,.1f} GB, at "
                f"{row_bytes:,} bytes a step, and this machine has {total / 1e9:.1f} GB. Set "
                f"buffer_size below {total // 2 // row_bytes:,}, or make observations smaller."
            )
        self.capacity = capacity
        self.added = 0
        # The system hands over these pages only as they are written to.
        self._columns = {name: np.empty(capacity, dtype) for name, dtype in columns.items()}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    @property
    def oldest(self) -> int:
        return self.added - len(self)

    def append(self, rows: Mapping[str, np.ndarray]) -> None:
        count = len(next(iter(rows.values())))
        slots = np.arange(self.added, self.added + count)[-self.capacity :] % self.capacity
        for name, column in self._columns.items():
            column[slots] = rows[name][-self.capacity :]
        self.added += count

    def take(self, name: str, numbers: np.ndarray) -> np.ndarray:
        return self._columns[name].take(numbers % self.capacity, axis=0)
