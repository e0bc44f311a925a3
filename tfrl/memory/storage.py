"""Allocating a replay buffer's arrays, in RAM or memory-mapped, after checking that they fit."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import IO

import numpy as np
import psutil

from tfrl.errors import TfrlError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_memory() -> int:
    """Bytes that this process can still allocate, within any cgroup limit, which psutil ignores."""
    free = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            free = min(free, int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return max(0, int(free))


class Storage:
    """With a directory, arrays are memory-mapped temporary files that vanish with the process."""

    def __init__(self, directory: str | None = None) -> None:
        self._directory = directory
        self._files: dict[int, IO[bytes]] = {}  # By the id of their array.
        if directory is not None:
            try:
                Path(directory).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=directory).close()
            except OSError as error:
                raise TfrlError(f"buffer_directory must be a writable folder: {error}") from None
        self._free_bytes = free_memory() if directory is None else shutil.disk_usage(directory).free

    def check(self, capacity: int, row_bytes: float) -> None:
        if capacity * row_bytes <= self._free_bytes:
            return
        place = "this machine's memory" if self._directory is None else self._directory
        raise TfrlError(
            f"buffer_size={capacity:,} needs {capacity * row_bytes / 1e9:,.1f} GB, at "
            f"{row_bytes:,.0f} bytes a step, and {place} has {self._free_bytes / 1e9:,.1f} GB "
            f"free. Set buffer_size below {int(0.8 * self._free_bytes / row_bytes):,}, set "
            "buffer_directory to a folder on a disk with room for it, or make observations smaller."
        )

    def allocate(self, count: int, dtype: np.dtype) -> np.ndarray:
        if self._directory is None or dtype.hasobject or not dtype.itemsize:
            # The operating system commits pages only when they are written to.
            return np.empty((count, *dtype.shape), dtype.base)
        return self._mapped(tempfile.TemporaryFile(dir=self._directory), count, dtype)

    def grow(self, array: np.ndarray, count: int) -> np.ndarray:
        """`array` with room for `count` rows, without a copy. No view of it may be alive."""
        if self._directory is None:
            array.resize((count, *array.shape[1:]), refcheck=False)
            return array
        row = np.dtype((array.dtype, array.shape[1:]))
        return self._mapped(self._files.pop(id(array)), count, row)

    def _mapped(self, file: IO[bytes], count: int, dtype: np.dtype) -> np.ndarray:
        if hasattr(os, "posix_fallocate"):  # Otherwise a full disk would cause a SIGBUS later.
            os.posix_fallocate(file.fileno(), 0, count * dtype.itemsize)
        array = np.memmap(file, dtype.base, "r+", shape=(count, *dtype.shape)).view(np.ndarray)
        self._files[id(array)] = file
        return array

    def __del__(self) -> None:
        for file in self._files.values():
            file.close()
