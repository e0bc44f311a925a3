"""What a study found, and whether fresh seeds bear it out."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from tfrl.evaluation.intervals import mean_interval
from tfrl.settings import Config


@dataclasses.dataclass(frozen=True)
class Tuning:
    """The result of `tfrl.tune`.

    Attributes:
        config: The path of `best.yaml`.
        winner: The settings that the best trial changed, by dotted name. Empty if no trial beat
            the defaults, in which case there are no scores.
        metric: What the scores measure.
        minimize: Whether lower scores are better.
        default_scores: The defaults' score on each fresh seed. NaN where training diverged.
        tuned_scores: The winner's, on the same seeds and episodes.
        time_ratio: How many times as long as the defaults the winner took to train.
    """

    config: Path
    winner: Config
    metric: str
    minimize: bool
    default_scores: tuple[float, ...] = ()
    tuned_scores: tuple[float, ...] = ()
    time_ratio: float = math.nan

    @property
    def _gains(self) -> np.ndarray:
        gains = np.subtract(self.tuned_scores, self.default_scores) * (-1 if self.minimize else 1)
        return np.array(gains if self.winner else [0.0, 0.0])

    @property
    def gain(self) -> float:
        """By how much the winner beats the defaults, on average over the fresh seeds."""
        return float(self._gains.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `gain`, from Student's t on the paired seeds."""
        low, high = mean_interval(self._gains.tolist())
        return low, high

    @property
    def is_confirmed(self) -> bool:
        """Whether the whole interval is above 0."""
        return self.interval[0] > 0

    @property
    def keeps_winner(self) -> bool:
        """Whether `best.yaml` has the winner's settings, and not the defaults."""
        if np.isnan(self.tuned_scores).any():
            return False
        return self.gain > 0 or bool(np.isnan(self.default_scores).any())

    def verdict(self) -> str:
        """One or two sentences, which also head `best.yaml`."""
        if not self.winner:
            return "No trial beat the defaults."
        seeds = f"{len(self.tuned_scores)} fresh seeds"
        for who, scores in (("winner", self.tuned_scores), ("defaults", self.default_scores)):
            if count := np.isnan(scores).sum():
                return f"The {who} diverged on {count} of {seeds}, so no gain was measured."
        low, high = self.interval
        gain = f"{self.gain:.4g} in {self.metric} (95% interval {low:.4g} to {high:.4g})"
        if self.is_confirmed:
            return f"Confirmed on {seeds}: the winner gains {gain}."
        if high < 0:
            return f"The winner is worse than the defaults on {seeds}: its gain is {gain}."
        return f"Not confirmed on {seeds}: the difference of {gain} could be luck."

    def __str__(self) -> str:
        lines = []
        if self.winner:
            lines += ["The winner changes:", *(f"  {k}: {x}" for k, x in self.winner.items())]
            lines.append(f"Mean {self.metric} on fresh seeds, and that of each:")
            for who, scores in (("Defaults", self.default_scores), ("Winner", self.tuned_scores)):
                each = ", ".join(f"{x:.4g}" for x in scores)
                lines.append(f"  {who:<9} {np.mean(scores):>9.4g}   ({each})")
            lines.append(f"The winner took {self.time_ratio:.1f} times as long to train.")
        kept = "winner's settings" if self.keeps_winner else "defaults"
        return "\n".join([*lines, self.verdict(), f"{self.config} has the {kept}."])
