"""Sampling sequences for a recurrent policy, with R2D2's stored state and burn-in.

Kapturowski et al. (2019), "Recurrent experience replay in distributed reinforcement learning".
"""

import numpy as np

from tfrl.envs.collector import Transitions
from tfrl.memory.hindsight import HindsightReplay
from tfrl.memory.replay import Batch, History, Replay, SampledRows

_WEIGHT_OF_LARGEST_ERROR = 0.9  # In a sequence's priority. The mean error has the rest.


class SequenceReplay(Replay):
    """Each transition is stored once, with the policy's state and a link to the one before it.

    A sequence ends at a sampled row, and runs back along that environment's steps, across the
    starts of episodes. So every step is trained on equally often, and nothing is padded. Where
    there is no earlier step, the earliest is repeated, and starts from its stored state each time.
    """

    stateful: tuple[str, ...] = ("_latest",)

    def _set_up(self, action_size: int) -> dict[str, np.dtype]:
        self._latest: dict[int, tuple[int, bool]] = {}  # A row, and whether its episode goes on.
        self._state_sizes = self._settings.state_sizes(action_size)
        state = {f"state/{k}": np.dtype((np.float32, (n,))) for k, n in self._state_sizes.items()}
        links = {"behind": np.dtype(np.int64), "continues": np.dtype(bool)}
        return super()._set_up(action_size) | state | links

    @property
    def sampled_row_bytes(self) -> int:
        settings = self._settings
        steps = settings.burn_in + settings.sequence_length + settings.n_step - 1
        step_bytes = super().sampled_row_bytes // 2 + 4 * sum(self._state_sizes.values())
        return super().sampled_row_bytes + steps * step_bytes // settings.sequence_length

    def _append(self, transitions: Transitions, **extra_columns: np.ndarray) -> None:
        goes_on = ~(transitions.terminated | transitions.truncated)
        behind, continues = np.zeros(len(goes_on), np.int64), np.zeros(len(goes_on), bool)
        for env in np.unique(transitions.env).tolist():
            own = np.flatnonzero(transitions.env == env)
            rows = self.ring.added + own
            before, was_open = self._latest.get(env, (rows[0], False))
            behind[own], continues[own] = (
                np.diff(rows, prepend=before),
                [was_open, *goes_on[own[:-1]]],
            )
            self._latest[env] = int(rows[-1]), bool(goes_on[own[-1]])
        state = {f"state/{name}": transitions.state[name] for name in self._state_sizes}
        super()._append(transitions, behind=behind, continues=continues, **state, **extra_columns)

    def end_episodes(self) -> None:
        super().end_episodes()
        self._latest = {env: (row, False) for env, (row, _) in self._latest.items()}

    def sample(self, count: int, size: int, importance_exponent: float = 1.0) -> Batch[np.ndarray]:
        """Each batch has whole sequences, one after the other, of at least `size` rows in all."""
        take, length = self.ring.take, self._settings.sequence_length
        batch = super().sample(count, size + -size % length, importance_exponent)
        steps = list(self._windows.T)
        for _ in range(self._settings.n_step - 1):  # As far as an n-step return reaches.
            steps.append(steps[-1] + take("ahead", steps[-1]))
        rows = np.stack(steps, axis=1).reshape(count, -1, len(steps))  # [K, S, T]
        restarts = ~take("continues", rows) | (np.diff(rows, prepend=rows[..., :1]) == 0)
        last = self._bootstrap_rows.reshape(count, -1, length)
        burn_in = self._settings.burn_in
        last_step = burn_in + (rows[:, :, None, burn_in:] == last[..., None]).argmax(axis=3)
        first_steps = len(steps) * np.arange(rows.shape[1])[:, None]

        def column(name: str) -> np.ndarray:
            values = take(name, rows.ravel())
            return values.reshape(count, -1, *values.shape[1:])

        leaves = self._layout.policy_leaves
        history = History(
            {x.name: np.asarray(column(f"now/{x.name}"), x.dtype) for x in leaves},
            {name: column(f"state/{name}") for name in self._state_sizes},
            restarts,
            (first_steps + last_step).reshape(count, -1),
            take("action", last.reshape(count, -1)),
        )
        return batch._replace(history=history)

    def _choose_rows(self, count: int) -> SampledRows:
        ring, length = self.ring, self._settings.sequence_length
        ends = super()._choose_rows(count // length)
        steps = [ends.rows]
        for _ in range(self._settings.burn_in + length - 1):
            earlier = steps[-1] - ring.take("behind", steps[-1])
            steps.append(np.where(earlier >= ring.oldest, earlier, steps[-1]))
        self._windows = np.stack(steps[::-1], axis=1)
        repeated = (np.repeat(x, length) for x in (ends.priorities, ends.horizon))
        return SampledRows(self._windows[:, -length:].ravel(), *repeated)

    def update_priorities(self, errors: np.ndarray) -> None:
        """A row's priority is that of the sequence that ends at it."""
        if self._priorities is not None:
            errors = np.abs(errors).reshape(len(self._windows), -1)
            share = _WEIGHT_OF_LARGEST_ERROR
            mixed = share * errors.max(axis=1) + (1 - share) * errors.mean(axis=1)
            self._priorities.update(self._windows[:, -1] % self.ring.capacity, mixed)


class HindsightSequenceReplay(SequenceReplay, HindsightReplay):
    """Each step of a sequence gets a goal of its own, as the policy's memory never sees goals."""
