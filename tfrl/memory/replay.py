"""Uniform replay."""

from typing import Any, NamedTuple

import numpy as np

from tfrl.envs.collector import Transitions
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.memory.ring import Ring


class Batch(NamedTuple):
    """Arrays or tensors whose leading axes are [K, B] from a memory, and [B] in `train_step`."""

    observation: dict[str, Any]
    action: Any  # In [-1, 1].
    reward: Any
    discount: Any  # Gamma, or 0 where the episode terminated. A time limit leaves it at gamma.
    next_observation: dict[str, Any]


class Replay:
    """Holds the last `capacity` transitions. No call's cost depends on how many it holds."""

    def __init__(
        self,
        layout: ObservationLayout,
        action_size: int,
        capacity: int,
        gamma: float,
        rng: np.random.Generator,
        **extra_columns: np.dtype,
    ) -> None:
        self._layout, self._gamma, self._rng = layout, gamma, rng
        columns = {
            f"{side}/{leaf.name}": np.dtype((layout.stored_dtypes[leaf.name], leaf.shape))
            for side in ("now", "next")
            for leaf in layout.leaves
        }
        columns["action"] = np.dtype((np.float32, (action_size,)))
        columns["reward"] = np.dtype(np.float32)
        columns["terminated"] = np.dtype(bool)
        self.row_bytes = sum(dtype.itemsize for dtype in columns.values())
        self._ring = Ring(capacity, columns | extra_columns)

    def __len__(self) -> int:
        return len(self._ring)

    def add(self, transitions: Transitions) -> None:
        self._append(transitions)

    def end_episodes(self) -> None:
        """Says that the episodes under way will not be continued."""

    def inputs_seen(self, transitions: Transitions) -> Arrays:
        """Observations like those that batches made from `transitions` will hold."""
        return transitions.observation

    def draw(self, count: int, size: int) -> Batch:
        """`count` batches of `size` rows, stacked."""
        observation, action, reward, terminated, next_observation = self._rows(count * size)

        def stacked(array: np.ndarray) -> np.ndarray:
            return array.reshape(count, size, *array.shape[1:])

        def inputs(arrays: Arrays) -> Arrays:
            return {name: stacked(a) for name, a in self._layout.for_network(arrays).items()}

        discount = np.where(terminated, np.float32(0), np.float32(self._gamma))
        return Batch(
            inputs(observation),
            stacked(action),
            stacked(reward),
            stacked(discount),
            inputs(next_observation),
        )

    def _rows(self, count: int) -> tuple[Arrays, np.ndarray, np.ndarray, np.ndarray, Arrays]:
        return self._read(self._rng.integers(self._ring.oldest, self._ring.added, count))

    def _read(self, rows: np.ndarray) -> tuple[Arrays, np.ndarray, np.ndarray, np.ndarray, Arrays]:
        take, names = self._ring.take, [leaf.name for leaf in self._layout.leaves]
        return (
            {name: take(f"now/{name}", rows) for name in names},
            take("action", rows),
            take("reward", rows),
            take("terminated", rows),
            {name: take(f"next/{name}", rows) for name in names},
        )

    def _append(self, transitions: Transitions, **extra_columns: np.ndarray) -> None:
        self._ring.append(
            {f"now/{name}": array for name, array in transitions.observation.items()}
            | {f"next/{name}": array for name, array in transitions.next_observation.items()}
            | {
                "action": transitions.action,
                "reward": transitions.reward,
                "terminated": transitions.terminated,
            }
            | extra_columns
        )
