"""How far ahead an agent should look, judged from its episodes."""

import dataclasses

import numpy as np

from tfrl.envs.collector import Transitions

_LONGEST_HORIZON = 500
_REPEATS = 10  # Episodes of one length that show a deadline.
_MOST_EVIDENCE = 200  # Enough to grow from 1 step to the longest horizon.
_GROWTH = 1.04  # Of the horizon, for each episode that shows it to be too short.
_CONTRARY = 2  # How many such episodes one without that sign outweighs. Chance then adds up to 0.


@dataclasses.dataclass(frozen=True)
class HorizonRule:
    """`start` is the horizon at first, and `fraction` its limit, as a share of an episode."""

    start: float
    fraction: float
    needs_evidence: bool


class Horizon:
    """Without `needs_evidence`, the horizon is at its limit at once.

    With it, it grows with each long episode that pays best at its start, as those of a policy do
    that spends what it will need later, or that pays most at its last step. A long horizon makes
    values harder to learn, so other tasks are spared it.

    If all episodes terminate after the same number of steps, the task has a deadline, and the
    horizon is twice that long.
    """

    stateful = ("_open", "_longest", "_deadline", "_repeats", "_evidence")

    def __init__(self, rule: HorizonRule) -> None:
        self._rule = rule
        # By environment: the steps so far, and the rewards within and after the first horizon.
        self._open: dict[int, tuple[int, float, float]] = {}
        self._longest = self._evidence = self._repeats = 0
        self._deadline: int | None = None  # 0 once it is known that there is none.

    def forget_open_episodes(self) -> None:
        self._open = {}

    def add(self, rows: Transitions) -> None:
        columns = rows.env, rows.reward, rows.terminated, rows.truncated
        for env, reward, terminated, truncated in zip(
            *map(np.ndarray.tolist, columns), strict=True
        ):
            steps, early, late = self._open.pop(env, (0, 0.0, 0.0))
            if (steps := steps + 1) <= round(self._rule.start):
                early += reward
            else:
                late += reward
            self._longest = max(self._longest, steps)
            if terminated or truncated:
                is_deadline = terminated and self._deadline in (None, steps)
                self._deadline = steps if is_deadline else 0
                self._repeats += is_deadline
                self._weigh(steps, early, late, reward)
            else:
                self._open[env] = steps, early, late

    def _weigh(self, steps: int, early: float, late: float, last: float) -> None:
        first = round(self._rule.start)
        if steps < 2 * first:
            return
        early_mean, late_mean = early / first, late / (steps - first)
        pays_early = early_mean - late_mean > 1e-6 * abs(late_mean)  # More than rounding.
        pays_last = abs(last) > abs(early + late - last)
        self._evidence = max(0, self._evidence + (1 if pays_early or pays_last else -_CONTRARY))

    def steps(self) -> float:
        """The horizon 1 / (1 - gamma) that the episodes so far call for."""
        rule = self._rule
        horizon = min(rule.fraction * self._longest, _LONGEST_HORIZON)
        if not rule.needs_evidence:
            return horizon
        if self._deadline and self._repeats >= _REPEATS:
            return min(2 * self._deadline, _LONGEST_HORIZON)
        return min(horizon, rule.start * _GROWTH ** min(self._evidence, _MOST_EVIDENCE))
