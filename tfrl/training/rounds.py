"""What the loop asks of a source of updates. It need not have an environment."""

import concurrent.futures
from typing import Literal, NamedTuple, Protocol

from tfrl.envs.collector import Episode
from tfrl.training.logs import Logs


class Report(NamedTuple):
    updates: list[Logs]
    episodes: list[Episode]  # Those that ended.


class Rounds(Protocol):
    """Training, in the pieces between which Keras's callbacks are called."""

    @property
    def clock(self) -> Literal["env_steps", "updates"]:
        """The counter in which epochs are measured. With "updates", no episodes are logged."""

    @property
    def reports_success(self) -> bool:
        """Whether episodes have a success flag."""

    def run_round(self, until_step: int, helper: concurrent.futures.Executor) -> Report:
        """Trains for one round, or until the clock reaches `until_step`."""

    def stop(self) -> bool:
        """Stops any background work, and says whether that succeeded."""

    def flush(self) -> Report:
        """Stops, and returns what `run_round` has not reported."""
