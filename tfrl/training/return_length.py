"""How many rewards an n-step return can sum, judged from the first steps of a run."""

import math

import numpy as np

from tfrl.envs.collector import Transitions

_STEPS_TO_JUDGE = 3000  # Later, a policy's own smoothness would hide the task's.
_SHARE_OF_TIME_LIMIT = 0.01


class ReturnLength:
    """Half the rewards' correlation time, 1 / (1 - their correlation from one step to the next).

    An n-step return sums rewards that an older policy earned. If rewards change slowly, the next
    few depend little on the actions between, so the sum is almost unbiased. If each action shows
    in its own reward, it is not. Repeated actions and terminal rewards say nothing about that.

    A short time limit shortens it too: such tasks need no help with credit, and lose precision.
    """

    stateful = ("_seen", "_last", "_pairs", "_time_limit", "steps")

    def __init__(self) -> None:
        self._seen = 0
        # By environment: the last reward and action, and the episode's steps so far.
        self._last: dict[int, tuple[float, list[float], int]] = {}
        self._time_limit = 0
        self._pairs = np.empty((0, 2))
        self.steps = math.inf

    def forget_open_episodes(self) -> None:
        self._last = {}

    def add(self, rows: Transitions) -> None:
        if self._seen >= _STEPS_TO_JUDGE:
            return
        self._seen += len(rows.env)
        columns = rows.env, rows.reward, rows.action, rows.terminated, rows.truncated
        pairs = []
        for env, reward, action, terminated, truncated in zip(
            *map(np.ndarray.tolist, columns), strict=True
        ):
            last = self._last.pop(env, None)
            if last and not terminated and action != last[1]:
                pairs.append((last[0], reward))
            steps = last[2] + 1 if last else 1
            if truncated:
                self._time_limit = max(self._time_limit, steps)
            elif not terminated:
                self._last[env] = reward, action, steps
        self._pairs = np.vstack([self._pairs, *pairs])
        self.steps = _SHARE_OF_TIME_LIMIT * self._time_limit or math.inf
        if (changes := np.diff(self._pairs)).any():
            self.steps = min(self.steps, float(np.var(self._pairs) / np.mean(changes**2)))
