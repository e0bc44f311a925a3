"""What every learner offers."""

import abc
import math

from tfrl.envs.collector import Transitions
from tfrl.envs.groups import EnvGroup
from tfrl.memory.ring import Ring
from tfrl.training.logs import Logs

BYTES_PER_CALL = 2**26  # Limits the observations that go to TensorFlow at once.


class Learner(abc.ABC):
    """It outlasts the environments, so a second `fit` finds the experience of the first."""

    stateful: tuple[str, ...] = ("round_steps",)

    def __init__(self, collect_steps: int) -> None:
        self._collect_steps = collect_steps
        self.round_steps = collect_steps  # Transitions to collect before the next `add`.

    def start(self, num_envs: int) -> None:
        """Prepares for new episodes in every environment. Those under way are not continued."""
        self.round_steps = math.ceil(self._collect_steps / num_envs) * num_envs

    def move_to(self, envs: EnvGroup) -> None:  # noqa: B027
        """Lets go of anything that belongs to the environments that `envs` replace."""

    @property
    def ring(self) -> Ring | None:
        """The rows of its replay buffer, which checkpoints store incrementally."""
        return None

    @abc.abstractmethod
    def add(self, transitions: Transitions) -> None:
        """Takes one round of experience. Never called while `update` runs."""

    def prepare(self) -> None:  # noqa: B027
        """Does ahead what the next `update` would begin with, if that is mostly Python.

        Two threads that both run Python lose more in taking turns than a small update lasts.
        """

    @abc.abstractmethod
    def update(self) -> list[Logs]:
        """Runs the updates that are due, on any thread."""
