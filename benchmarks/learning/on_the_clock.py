"""Training a Stable-Baselines3 model for a given processor time, and keeping its best policy."""

import copy
import math
import time
from collections.abc import Callable
from typing import Any

_VALIDATIONS = 10


class Clock:
    def __init__(self, seconds: float) -> None:
        self.seconds, self.spent = seconds, 0.0

    def remaining(self) -> float:
        """As a share."""
        return max(0, 1 - self.spent / self.seconds)

    def train(self, model: Any, validate: Callable[[], float], steps: int = 1) -> None:
        """Learns at least `steps` steps, or one rollout, at a time. Validation is off the clock."""
        normalizer, best = model.get_vec_normalize_env(), (-math.inf, None, None)
        for validation in range(1, _VALIDATIONS + 1):
            if self.spent >= (due := self.seconds * validation / _VALIDATIONS):
                continue
            while self.spent < due:
                started = time.process_time()
                model.learn(steps, reset_num_timesteps=not model.num_timesteps)
                self.spent += time.process_time() - started
            if (result := validate()) >= best[0]:
                statistics = normalizer and normalizer.obs_rms
                best = copy.deepcopy((result, model.policy.state_dict(), statistics))
        model.policy.load_state_dict(best[1])
        if normalizer:
            normalizer.obs_rms = best[2]
