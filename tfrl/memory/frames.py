"""Deduplicating image frames across frame stacks, steps and goals."""

import zlib

import numpy as np

from tfrl.envs.spaces import Leaf
from tfrl.memory.storage import Storage

_LOOKUP_SIZE = 2**20
_GROWTH = 1.05


class FrameShape:
    """How an image is split into frames: along its channel axis, unless that is trailing RGB."""

    def __init__(self, leaf: Leaf, dtype: np.dtype) -> None:
        channels = leaf.image_axes[2:]
        is_colour = len(channels) == 1 and leaf.shape[channels[0]] == 3
        self.axis = None if not channels or (is_colour and channels[0]) else channels[0]
        self.count = 1 if self.axis is None else leaf.shape[self.axis]
        self.new_per_step = self.count if is_colour else 1  # A stack gains one frame a step.
        shape = tuple(size for axis, size in enumerate(leaf.shape) if axis != self.axis)
        self.dtype = np.dtype((dtype, shape))

    def split(self, images: np.ndarray) -> np.ndarray:
        """[T, ...] -> [T, count, *frame]."""
        return images[:, None] if self.axis is None else np.moveaxis(images, self.axis + 1, 1)

    def join(self, frames: np.ndarray) -> np.ndarray:
        return frames[:, 0] if self.axis is None else np.moveaxis(frames, 1, self.axis + 1)


class FramePool:
    """Reference-counted frames, addressed by slot.

    Frames are matched by their content, so nothing is assumed about how an environment stacks
    them or where its episodes end, and what is read back is always what was stored.
    """

    def __init__(self, dtype: np.dtype, expected: int, storage: Storage) -> None:
        self._storage = storage
        self._frames = storage.allocate(expected, dtype)
        self._references = np.zeros(expected, np.int32)
        self._slot_by_checksum = np.zeros(_LOOKUP_SIZE, np.int32)
        self._free: list[int] = []
        self._used = 0
        self._frame_bytes = dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._used * self._frame_bytes

    def put(self, frames: np.ndarray) -> np.ndarray:
        """[T, count, *frame] -> slots [T, count]."""
        frames = frames.astype(self._frames.dtype, copy=False)
        return np.array([[self._put(frame.tobytes()) for frame in row] for row in frames])

    def _put(self, data: bytes) -> int:
        key = zlib.crc32(data) % _LOOKUP_SIZE
        slot = int(self._slot_by_checksum[key])
        if not self._references[slot] or self._frames[slot].tobytes() != data:
            slot = self._slot_by_checksum[key] = self._free.pop() if self._free else self._fresh()
            self._frames[slot].reshape(-1)[:] = np.frombuffer(data, self._frames.dtype)
        self._references[slot] += 1
        return slot

    def _fresh(self) -> int:
        if self._used == len(self._frames):
            count = int(self._used * _GROWTH) + 1
            self._frames = self._storage.grow(self._frames, count)
            self._references = np.pad(self._references, (0, count - self._used))
        self._used += 1
        return self._used - 1

    def dump(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct frames in `slots`, and each slot's index among them."""
        distinct, places = np.unique(slots, return_inverse=True)
        return self.take(distinct), places.reshape(slots.shape)

    def load(self, frames: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The inverse of `dump`: returns the slots."""
        slots = np.zeros(len(frames), np.int64)
        for place, count in zip(*np.unique(places, return_counts=True), strict=True):
            slots[place] = self._put(frames[place].tobytes())
            self._references[slots[place]] += count - 1
        return np.asarray(slots[places])

    def release(self, slots: np.ndarray) -> None:
        slots, counts = np.unique(slots, return_counts=True)
        self._references[slots] -= counts
        self._free += slots[self._references[slots] == 0].tolist()

    def take(self, slots: np.ndarray) -> np.ndarray:
        return self._frames.take(slots, axis=0)
