"""Inferring from collected episodes whether an environment terminates when its goal is reached."""

import numpy as np

_KEPT_GAPS = 1000


class SuccessTermination:
    """Predicts termination from a step's gap: how far its reward is from that of an exact success.

    An episode that terminated at a smaller gap than any at which an episode continued is taken to
    have terminated because it succeeded. Other terminations are failures, whatever the goal.
    """

    stateful = ("_smallest_open_gap", "_ending_gaps")

    def __init__(self) -> None:
        self._smallest_open_gap = np.inf
        self._ending_gaps = np.empty(0)

    def observe(self, gap: np.ndarray, terminated: np.ndarray) -> None:
        self._smallest_open_gap = gap[~terminated].min(initial=self._smallest_open_gap)
        gaps = np.union1d(self._ending_gaps, gap[terminated])
        gaps = gaps[gaps < self._smallest_open_gap]
        self._ending_gaps = gaps[::-2] if len(gaps) > _KEPT_GAPS else gaps

    def __call__(self, gap: np.ndarray) -> np.ndarray:
        """Whether a step with this gap would terminate the episode as a success."""
        if np.isinf(self._smallest_open_gap):  # No non-terminal step to compare with yet.
            return np.zeros(len(gap), bool)
        return np.asarray(gap <= self._ending_gaps.max(initial=-1.0))
