"""The replay buffer: uniform or prioritised sampling, with one-step or n-step returns."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from tfrl.envs.collector import Transitions
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.memory.frames import FrameShape
from tfrl.memory.priorities import Priorities
from tfrl.memory.recurrence import RecurrenceSettings
from tfrl.memory.ring import Ring
from tfrl.memory.storage import Storage
from tfrl.settings import (
    Count,
    Fraction,
    Linear,
    Natural,
    NonNegative,
    Rate,
    ScheduledFraction,
    setting,
)

IS_RANDOM = "is_random"  # In a transition's `state`: n-step returns stop before such a step.


class MemorySettings(RecurrenceSettings):
    gamma: Fraction = 0.99
    clip_rewards: bool = False
    buffer_size: Count = setting(1_000_000, "Capacity of the replay buffer, in transitions.")
    buffer_directory: str | None = setting(
        None, "Keep the replay buffer on disk, in this directory."
    )
    n_step: Count = setting(1, "n-step returns: rewards summed before the target bootstraps.")
    n_step_fraction: Rate | None = setting(
        None, "Limit n-step returns to this share of the horizon 1 / (1 - gamma). None: no limit."
    )
    cut_at_random_actions: bool = setting(
        False, "End an n-step return before a random action, as in Watkins's Q(λ)."
    )
    burn_in: Natural = setting(
        4, "With recurrent, earlier steps that only refresh a sequence's stored state, as in R2D2."
    )
    recency: NonNegative = setting(
        0.0, "Favour new rows: a sample's age is the buffer's length times u ** (1 + recency)."
    )
    prioritized: bool = setting(False, "Prioritised replay: sample in proportion to the TD error.")
    priority_exponent: Fraction = setting(0.6, "Prioritised replay's alpha. 0 is uniform sampling.")
    importance_exponent: ScheduledFraction = setting(
        Linear(start=0.4, end=1.0, steps=1_000_000),
        "Prioritised replay's beta, the exponent of the importance weights.",
    )

    def return_steps(self, gamma: float, longest_episode: float = math.inf) -> int:
        """Long returns speed up a long horizon, and only add off-policy bias to a short one."""
        if (fraction := self.n_step_fraction) is None:
            return self.n_step
        steps = min(fraction / (1 - gamma) if gamma < 1 else math.inf, fraction * longest_episode)
        return max(1, round(min(steps, self.n_step)))


class History[Array](NamedTuple):
    """For a recurrent policy, the S sequences of T steps that a batch's rows lie in.

    Each has `burn_in` steps, then `sequence_length` rows of the batch, then `n_step - 1` more.
    """

    observation: dict[str, Array]  # [S * T, ...]
    state: dict[str, Array]  # [S * T, ...], as it was when the policy met that observation.
    restarts: Array  # [S, T]: the step does not follow from the one before.
    last_step: Array  # [B]: which of the S * T steps led to each row's `next_observation`.
    last_action: Array  # [B, A], of that step.


class Batch[Array](NamedTuple):
    """Arrays or tensors whose leading axes are [K, B] when sampled, and [B] in `train_step`."""

    observation: dict[str, Array]
    action: Array  # As `ActionLayout` lays them out.
    reward: Array  # Discounted, and summed over the k <= n_step steps up to `next_observation`.
    discount: Array  # Gamma ** k, or 0 after termination. Truncation does not zero it.
    next_observation: dict[str, Array]
    weight: Array  # The importance weight of the row's loss: 1 without prioritised replay.
    history: History[Array] | tuple[()] = ()
    next_action: Array | tuple[()] = ()  # From a dataset. At an episode's end, its last action.


@dataclasses.dataclass
class SampledRows:
    """The rows sampled for a batch. A buffer that relabels them subclasses this."""

    rows: np.ndarray
    priorities: np.ndarray
    horizon: np.ndarray  # For each, the last row from which it may be relabelled.


class Replay:
    """A replay buffer of the last `buffer_size` transitions. No call slows down as it fills."""

    stateful: tuple[str, ...] = ("_rng", "_priorities", "_open_rows", "_links")

    def __init__(
        self,
        layout: ObservationLayout,
        action_size: int,
        settings: MemorySettings,
        rng: np.random.Generator,
    ) -> None:
        self._layout, self._settings, self._rng = layout, settings, rng
        dtypes = layout.stored_dtypes
        kinds: dict[str, np.dtype | FrameShape] = {
            x.name: FrameShape(x, dtypes[x.name])
            if x.is_image
            else np.dtype((dtypes[x.name], x.shape))
            for x in layout.leaves
        }
        columns = {f"{side}/{name}": kinds[name] for side in ("now", "next") for name in kinds}
        columns["action"] = np.dtype((np.float32, (action_size,)))
        columns["reward"] = np.dtype(np.float32)
        columns["terminated"] = np.dtype(bool)
        columns["ahead"] = np.dtype(np.int32)  # Rows to the episode's next step; 0 if none is held.
        # A desired goal stays the same for its episode.
        changing = [
            x for k, x in kinds.items() if isinstance(x, FrameShape) and k != "desired_goal"
        ]
        new_frames = [shape.dtype for shape in changing for _ in range(shape.new_per_step)]
        storage = Storage(settings.buffer_directory)
        self.ring = Ring(
            settings.buffer_size, columns | self._set_up(action_size), new_frames, storage
        )
        self._priorities = (
            Priorities(settings.buffer_size, settings.priority_exponent)
            if settings.prioritized
            else None
        )
        self._open_rows: dict[int, int] = {}  # Each environment's last row in an open episode.
        self.gamma, self.longest_return = settings.gamma, math.inf
        self.sampled_rewards = np.empty(0)  # The one-step rewards in the last sample.

    def _set_up(self, action_size: int) -> dict[str, np.dtype]:
        """A subclass prepares itself here, and returns the columns that it adds."""
        return {}

    @property
    def sampled_row_bytes(self) -> int:
        dtypes = self._layout.stored_dtypes
        return 2 * sum(x.size * dtypes[x.name].itemsize for x in self._layout.leaves)

    def __len__(self) -> int:
        return len(self.ring)

    @property
    def nbytes(self) -> int:
        return self.ring.nbytes

    @property
    def _links(self) -> np.ndarray:
        """The only column that changes after a row is added, so each checkpoint saves it again."""
        ring = self.ring
        first = ring.oldest if self._settings.n_step > 1 else ring.added
        return ring.take("ahead", np.arange(first, ring.added))

    @_links.setter
    def _links(self, links: np.ndarray) -> None:
        self.ring.put("ahead", np.arange(self.ring.added - len(links), self.ring.added), links)

    def add(self, transitions: Transitions) -> None:
        first = self.ring.added
        self._append(transitions)
        if self._settings.n_step == 1:
            return
        goes_on = ~(transitions.terminated | transitions.truncated)
        is_random = _is_random(transitions)
        for env in np.unique(transitions.env).tolist():
            own = np.flatnonzero(transitions.env == env)
            earlier = self._open_rows.pop(env, -1)
            if earlier >= self.ring.oldest and not is_random[own[0]]:
                self.ring.put("ahead", np.array([earlier]), first + own[:1] - earlier)
            if goes_on[own[-1]]:
                self._open_rows[env] = first + int(own[-1])

    def end_episodes(self) -> None:
        """Marks the current episodes as abandoned: the next transitions start new ones."""
        self._open_rows.clear()

    def observations_for_statistics(self, transitions: Transitions) -> Arrays:
        """The observations from which to update normalisation statistics for `transitions`."""
        return transitions.observation

    def return_steps(self, gamma: float, longest: float) -> int:
        """How many rewards a sampled return sums, at this discount and within this limit."""
        return int(min(self._settings.return_steps(gamma), longest))

    def sample(self, count: int, size: int, importance_exponent: float = 1.0) -> Batch[np.ndarray]:
        """Samples `count` batches of `size` rows, stacked as [count, size, ...]."""
        sampled, gamma = self._relabel(self._choose_rows(count * size)), self.gamma
        self._sampled_rows = last = sampled.rows
        reward, terminated = self._clipped_reward_and_termination(sampled, last)
        rewards, discount = [reward], gamma * ~terminated
        for _ in range(self.return_steps(gamma, self.longest_return) - 1):
            ahead = self.ring.take("ahead", last) * ~terminated
            last, goes_on = last + ahead, ahead > 0
            later_reward, ends = self._clipped_reward_and_termination(sampled, last)
            rewards.append(later_reward)
            reward = np.where(goes_on, reward + discount * later_reward, reward)
            terminated = terminated | ends
            discount = np.where(goes_on, np.where(ends, 0.0, gamma * discount), discount)
        self.sampled_rewards, self._bootstrap_rows = np.concatenate(rewards), last

        def stacked(array: np.ndarray) -> np.ndarray:
            return array.reshape(count, size, *array.shape[1:])

        def inputs(side: str, rows: np.ndarray) -> Arrays:
            arrays = self._layout.for_network(self._observation(sampled, side, rows))
            return {name: stacked(array) for name, array in arrays.items()}

        weight = stacked(sampled.priorities)  # Without priorities, all are 1.
        if self._priorities is not None:
            weight = (weight.min(axis=1, keepdims=True) / weight) ** importance_exponent
        return Batch(
            inputs("now", sampled.rows),
            stacked(self.ring.take("action", sampled.rows)),
            stacked(reward.astype(np.float32)),
            stacked(discount.astype(np.float32)),
            inputs("next", last),
            weight.astype(np.float32),
        )

    def update_priorities(self, errors: np.ndarray) -> None:
        """Updates the priorities of the last sample from its TD errors [K, B]."""
        if self._priorities is not None:
            self._priorities.update(self._sampled_rows % self.ring.capacity, errors.ravel())

    def _choose_rows(self, count: int) -> SampledRows:
        ring, horizon = self.ring, np.full(count, self.ring.added)
        if self._priorities is None:
            return SampledRows(self._rows_by_age(count), np.ones(count, np.float32), horizon)
        slots, priorities = self._priorities.sample(count, self._rng)
        return SampledRows(ring.oldest + (slots - ring.oldest) % ring.capacity, priorities, horizon)

    def _rows_by_age(self, count: int) -> np.ndarray:
        ring, recency = self.ring, self._settings.recency
        if not recency:
            return self._rng.integers(ring.oldest, ring.added, count)
        ages = len(ring) * self._rng.random(count) ** (1 + recency)
        return ring.added - 1 - ages.astype(np.int64)

    def _relabel(self, sampled: SampledRows) -> SampledRows:
        return sampled

    def _clipped_reward_and_termination(
        self, sampled: SampledRows, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        reward, terminated = self._reward_and_termination(sampled, rows)
        return np.clip(reward, -1.0, 1.0) if self._settings.clip_rewards else reward, terminated

    def _reward_and_termination(
        self, sampled: SampledRows, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Reward and termination at `rows`, which are the sampled rows or their successors."""
        return self.ring.take("reward", rows), self.ring.take("terminated", rows)

    def _observation(self, sampled: SampledRows, side: str, rows: np.ndarray) -> Arrays:
        return {x.name: self.ring.take(f"{side}/{x.name}", rows) for x in self._layout.leaves}

    def _append(self, transitions: Transitions, **extra_columns: np.ndarray) -> None:
        ring, count = self.ring, len(transitions)
        ahead = np.zeros(count, np.int32)
        if self._settings.n_step > 1:
            following = transitions.following()
            ahead = (
                np.maximum(following - np.arange(count), 0) * ~_is_random(transitions)[following]
            )
        ring.append(
            {f"now/{name}": array for name, array in transitions.observation.items()}
            | {f"next/{name}": array for name, array in transitions.next_observation.items()}
            | {
                "action": transitions.action,
                "reward": transitions.reward,
                "terminated": transitions.terminated,
                "ahead": ahead,
            }
            | extra_columns
        )
        if self._priorities is not None:
            self._priorities.add(np.arange(ring.added - count, ring.added) % ring.capacity)


def _is_random(transitions: Transitions) -> np.ndarray:
    return transitions.state.get(IS_RANDOM, np.zeros(len(transitions), bool))
