"""Turns steps of a group of environments into true transitions and episode scores."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import SUCCESS_KEYS, EnvGroup, EpisodeSeeds, Info, Outcome, succeeded
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays

_LONGEST_REPLAY = 100_000  # Steps of an episode that are kept, to play it again on resuming.


@dataclasses.dataclass
class Transitions:
    """Rows of experience, in the order in which they happened."""

    env: np.ndarray  # [T]: which environment each row is from.
    observation: Arrays
    action: np.ndarray  # [T, A], as `ActionLayout` lays them out.
    reward: np.ndarray
    next_observation: Arrays  # Never the first observation of the next episode.
    terminated: np.ndarray
    truncated: np.ndarray
    info: np.ndarray  # [T] dictionaries.
    state: Arrays = dataclasses.field(default_factory=dict)  # The policy's, before it acted.
    next_state: Arrays = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.reward)

    def following(self) -> np.ndarray:
        """For each row, the row of its episode's next step, or -1 if that is not among these."""
        order = np.argsort(self.env, kind="stable")
        following = np.full(len(self), -1)
        following[order[:-1]] = np.where(np.diff(self.env[order]) == 0, order[1:], -1)
        return np.where(self.terminated | self.truncated, -1, following)

    def __getitem__(self, rows: np.ndarray | slice) -> "Transitions":
        return Transitions(
            *(
                {name: array[rows] for name, array in part.items()}
                if isinstance(part, dict)
                else part[rows]
                for part in vars(self).values()
            )  # type: ignore[arg-type]
        )

    @staticmethod
    def join(pieces: Sequence["Transitions"]) -> "Transitions":
        if len(pieces) == 1:
            return pieces[0]
        return Transitions(
            *(
                {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
                if isinstance(parts[0], dict)
                else np.concatenate(parts)
                for parts in zip(*(vars(piece).values() for piece in pieces), strict=True)
            )  # type: ignore[arg-type]
        )


@dataclasses.dataclass(frozen=True)
class Episode:
    env: int
    episode_return: float
    length: int
    success: bool  # At the last step.


class Collector:
    """Steps a group, and keeps the score."""

    def __init__(
        self,
        group: EnvGroup,
        observations: ObservationLayout,
        actions: ActionLayout,
        seed: Sequence[int],
        share: tuple[int, int] = (0, 1),
    ) -> None:
        """With `share` (r, n), it plays every n-th of the seed's episodes, from the r-th on."""
        observations.check(group.observation_space)
        actions.check(group.action_space)
        self.group, self._observations, self._actions = group, observations, actions
        self.active = np.ones(group.size, bool)
        self.reports_success = False
        self._episodes: list[Episode] = []
        self._root, self._stride = tuple(seed), group.size * share[1]
        self._numbers = list(range(share[0], self._stride, share[1]))  # Of the episodes under way.
        self.restart()

    def restart(self) -> None:
        """Resets every environment to the start of its present episode."""
        self.returns = np.zeros(self.group.size)
        self.lengths = np.zeros(self.group.size, np.int64)
        self._taken: collections.deque[np.ndarray] = collections.deque(maxlen=_LONGEST_REPLAY)
        seeds = EpisodeSeeds(self._root, list(self._numbers), self._stride)
        self.observation = self.group.start(self._observations, self._actions, seeds)

    def step(self, actions: np.ndarray) -> Transitions:
        """Takes actions [N, A], and returns what there is to learn from."""
        before = self.observation
        self._taken.append(actions)
        try:
            outcome = self.play(self._actions.scale(actions))
        except Exception:
            self._taken.pop()  # A checkpoint may follow, and the step did not happen.
            raise
        rows = outcome.rows
        if len(rows) < len(actions):
            before, actions = {name: array[rows] for name, array in before.items()}, actions[rows]
        return Transitions(
            env=rows,
            observation=before,
            action=actions,
            reward=outcome.reward,
            next_observation=outcome.reached,
            terminated=outcome.terminated,
            truncated=outcome.truncated,
            info=np.fromiter(outcome.infos, object, len(rows)),
        )

    def play(self, actions: Arrays) -> Outcome:
        """Takes actions in the environment's units, and keeps the score."""
        outcome = self.group.step(actions, self.active)
        rows, self.observation = outcome.rows, outcome.observation
        self.returns[rows] += outcome.reward
        self.lengths[rows] += 1
        if not self.reports_success:
            self.reports_success = not set().union(*outcome.infos).isdisjoint(SUCCESS_KEYS)
        for i in (outcome.terminated | outcome.truncated).nonzero()[0].tolist():
            self.end_episode(rows[i], outcome.infos[i])
        return outcome

    def end_episode(self, row: int, info: Info) -> None:
        success = succeeded(info)
        self._episodes.append(Episode(row, self.returns[row], int(self.lengths[row]), success))
        self.returns[row] = self.lengths[row] = 0
        self._numbers[row] += self._stride
        for _ in range(len(self._taken) - self.lengths.max()):
            self._taken.popleft()

    def take_episodes(self) -> list[Episode]:
        """The episodes that ended since the last call."""
        episodes, self._episodes = self._episodes, []
        return episodes

    def get_state(self) -> dict[str, Any]:
        """Environments cannot be stored, so this holds the seeds and actions that led here."""
        return {
            "root": self._root,
            "numbers": self._numbers,
            "actions": np.array(self._taken),
            "lengths": self.lengths,
            "returns": self.returns,
            "observation": self.observation,
            "reports_success": self.reports_success,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """Plays the episodes again. `has_rejoined` then says if they went as they did before."""
        self._root, self._numbers = state["root"], list(state["numbers"])
        self.restart()
        lengths, steps = state["lengths"], len(state["actions"])
        can_replay = self.group.seeds_each_episode and lengths.max() == steps
        for step, actions in enumerate(state["actions"] if can_replay else ()):
            self.active = lengths >= steps - step
            self.step(actions)
        self.active = np.ones(self.group.size, bool)
        self.reports_success = state["reports_success"]
        now = [self.lengths, self.returns, *self.observation.values()]
        before = [lengths, state["returns"], *state["observation"].values()]
        ended_early = self.take_episodes()
        self.has_rejoined = can_replay and not ended_early and all(map(np.array_equal, now, before))

    def start_afresh(self) -> None:
        """Gives up the episodes under way."""
        self._numbers = [number + self._stride for number in self._numbers]
        self.restart()
