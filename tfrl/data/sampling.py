"""Splitting a dataset's episodes, and drawing batches from them."""

import numpy as np

from tfrl.data.dataset import Dataset
from tfrl.memory.replay import Batch


def split_episodes(count: int, fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """The episodes to train on, and those held out. No seed changes them, so runs compare."""
    order = np.random.default_rng(0).permutation(count)
    held = min(int(fraction * count + 0.5), count - 1)
    return np.sort(order[held:]), np.sort(order[:held])


class Sampler:
    """Uniform over the steps of `episodes`.

    With an `n_step` of 0, batches have observations and actions only, and no step is left out.
    """

    stateful = ("_rng",)

    def __init__(
        self,
        data: Dataset,
        episodes: np.ndarray,
        rng: np.random.Generator,
        *,
        gamma: float,
        n_step: int,
        clip_rewards: bool = False,
    ) -> None:
        self._data, self._episodes, self._rng = data, episodes, rng
        self._gamma, self._n_step, self._limit = gamma, n_step, 1.0 if clip_rewards else np.inf
        self._stops = data.stops if n_step else data.ends
        lengths = (self._stops - data.starts)[episodes]
        self._counts = np.cumsum(lengths)
        self._offsets = data.starts[episodes] - (self._counts - lengths)

    def __len__(self) -> int:
        return int(self._counts[-1]) if len(self._counts) else 0

    def reward_range(self) -> np.ndarray:
        reward = self._data.reward
        return np.array([reward.min(), reward.max()], np.float64).clip(-self._limit, self._limit)

    def sample(self, count: int, size: int) -> Batch[np.ndarray]:
        """`count` batches of `size` rows, stacked as [count, size, ...]."""
        data = self._data
        drawn = self._rng.integers(len(self), size=(count, size))
        place = np.searchsorted(self._counts, drawn, "right")
        rows, episodes = drawn + self._offsets[place], self._episodes[place]
        observation, action = data.observations_at(rows), data.action.take(rows, axis=0)
        ones = np.ones(rows.shape, np.float32)
        if not self._n_step:
            return Batch(observation, action, 0 * ones, 0 * ones, {}, ones)
        steps = np.minimum(self._n_step, self._stops[episodes] - rows)
        reward = np.zeros(rows.shape)
        for ahead in range(self._n_step):
            later = data.reward.take(rows + np.minimum(ahead, steps - 1)).astype(np.float64)
            reward += (ahead < steps) * self._gamma**ahead * later.clip(-self._limit, self._limit)
        is_end = rows + steps == data.ends[episodes]
        discount = np.where(is_end & data.terminated[episodes], 0, self._gamma**steps)
        return Batch(
            observation,
            action,
            reward.astype(np.float32),
            discount.astype(np.float32),
            data.layout.for_network(data.next_observations(rows + steps, episodes)),
            ones,
            next_action=data.action.take(rows + steps - is_end, axis=0),
        )
