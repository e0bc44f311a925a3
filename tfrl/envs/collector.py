"""Collecting transitions and episode statistics from a group of environments."""

import collections
import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

import numpy as np

from tfrl.envs.actions import ActionLayout
from tfrl.envs.attributes import Access, Change, ChangeLog, ChangeLogState, access_of
from tfrl.envs.groups import SUCCESS_KEYS, EnvGroup, EpisodeSeeds, Info, Outcome, succeeded
from tfrl.envs.info_keys import InfoKeys, InfoTotals, info_names
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays, any_of, concatenate, select_rows

_MAX_KEPT_ACTIONS = 100_000  # Steps of an episode whose actions are kept, to repeat on resuming.


@dataclasses.dataclass(slots=True)
class Step:
    """One step of a group. All but `outcome` have a row for every environment, active or not."""

    observation: Arrays
    action: np.ndarray
    outcome: Outcome
    state: Arrays
    next_state: Arrays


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
    info: np.ndarray  # [T] info dictionaries.
    state: Arrays = dataclasses.field(default_factory=dict)  # The policy's state before acting.
    next_state: Arrays = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.reward)

    def following(self) -> np.ndarray:
        """For each row, the row of its episode's next step, or -1 if that is not among these."""
        order = np.argsort(self.env, kind="stable")
        following = np.full(len(self), -1)
        following[order[:-1]] = np.where(np.diff(self.env[order]) == 0, order[1:], -1)
        return np.where(self.terminated | self.truncated, -1, following)

    def __getitem__(self, rows: np.ndarray | slice) -> Transitions:
        return Transitions(
            env=self.env[rows],
            observation=select_rows(self.observation, rows),
            action=self.action[rows],
            reward=self.reward[rows],
            next_observation=select_rows(self.next_observation, rows),
            terminated=self.terminated[rows],
            truncated=self.truncated[rows],
            info=self.info[rows],
            state=select_rows(self.state, rows),
            next_state=select_rows(self.next_state, rows),
        )

    @staticmethod
    def of(steps: Sequence[Step]) -> Transitions:
        """The rows of consecutive steps. It is done once a round, to keep each step cheap."""
        outcomes, size = [step.outcome for step in steps], len(steps[0].action)
        env = np.concatenate([x.rows for x in outcomes])
        stepped: np.ndarray | slice = slice(None)
        if len(env) < size * len(steps):
            stepped = np.concatenate([x.rows + i * size for i, x in enumerate(outcomes)])
        infos = itertools.chain.from_iterable([x.infos for x in outcomes])
        return Transitions(
            env=env,
            observation=select_rows(concatenate([x.observation for x in steps]), stepped),
            action=np.concatenate([x.action for x in steps])[stepped],
            reward=np.concatenate([x.reward for x in outcomes]),
            next_observation=concatenate([x.reached for x in outcomes]),
            terminated=np.concatenate([x.terminated for x in outcomes]),
            truncated=np.concatenate([x.truncated for x in outcomes]),
            info=np.fromiter(infos, object, len(env)),
            state=select_rows(concatenate([x.state for x in steps]), stepped),
            next_state=select_rows(concatenate([x.next_state for x in steps]), stepped),
        )

    @staticmethod
    def join(pieces: Sequence[Transitions]) -> Transitions:
        if len(pieces) == 1:
            return pieces[0]
        return Transitions(
            env=np.concatenate([x.env for x in pieces]),
            observation=concatenate([x.observation for x in pieces]),
            action=np.concatenate([x.action for x in pieces]),
            reward=np.concatenate([x.reward for x in pieces]),
            next_observation=concatenate([x.next_observation for x in pieces]),
            terminated=np.concatenate([x.terminated for x in pieces]),
            truncated=np.concatenate([x.truncated for x in pieces]),
            info=np.concatenate([x.info for x in pieces]),
            state=concatenate([x.state for x in pieces]),
            next_state=concatenate([x.next_state for x in pieces]),
        )


@dataclasses.dataclass(frozen=True)
class Episode:
    env: int
    episode_return: float
    length: int
    success: bool  # At the last step.
    info: dict[str, float] = dataclasses.field(default_factory=dict)  # By the user's `info_keys`.


class _CollectorState(TypedDict):
    root: tuple[int, ...]
    numbers: list[int]
    actions: np.ndarray
    lengths: np.ndarray
    returns: np.ndarray
    observation: Arrays
    reports_success: bool
    changes: NotRequired[ChangeLogState]  # If any were made through `agent.envs`.


class Collector:
    """Steps a group of environments, and tracks each episode's return, length and success."""

    def __init__(
        self,
        group: EnvGroup,
        observations: ObservationLayout,
        actions: ActionLayout,
        seed: Sequence[int],
        share: tuple[int, int] = (0, 1),
        *,
        info_keys: InfoKeys | None = None,
        seeds: Sequence[int] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        """With `share` (r, n), it runs episodes r, r + n, r + 2n, ... of the seed's sequence.

        `seeds` replaces that sequence, and `options` goes to each `reset`.
        """
        observations.check(group.observation_space)
        actions.check(group.action_space)
        self.group, self._observations, self._actions = group, observations, actions
        self.active = np.ones(group.size, bool)
        self._ones = np.ones(group.size, np.int64)  # NumPy adds them sooner than it adds 1.
        self.reports_success = False
        self._episodes: list[Episode] = []
        self._root, self._stride = tuple(seed), group.size * share[1]
        self._numbers = list(range(share[0], self._stride, share[1]))  # Of the current episodes.
        self._chosen_seeds, self._options = seeds, options
        self._info_keys = dict(info_keys or {})
        self.info_names: set[str] = set()  # Those seen, until all of `info_keys` are among them.
        self.changes = ChangeLog()
        self.restart()

    @property
    def info_keys(self) -> InfoKeys:
        return self._info_keys

    @info_keys.setter
    def info_keys(self, keys: InfoKeys) -> None:
        if keys != self._info_keys:
            self._info_keys = dict(keys)
            self._start_totals()

    def _start_totals(self) -> None:
        lengths = self.lengths.tolist() if self._info_keys else ()
        self._totals = [InfoTotals(self._info_keys, missed_steps=n > 0) for n in lengths]

    def restart(self) -> None:
        """Resets every environment to the start of its current episode."""
        self.returns = np.zeros(self.group.size)
        self.lengths = np.zeros(self.group.size, np.int64)
        self._recent_actions: collections.deque[np.ndarray] = collections.deque(
            maxlen=_MAX_KEPT_ACTIONS
        )
        self.has_starts = True  # False if no environment is at the start of an episode.
        self._steps = 0
        self.changes.restart()
        self._start_totals()
        seeds = EpisodeSeeds(
            self._root, list(self._numbers), self._stride, self._chosen_seeds, self._options
        )
        self.observation = self.group.start(self._observations, self._actions, seeds)

    def step(self, actions: np.ndarray) -> Transitions:
        return Transitions.of([self.advance(actions)])

    def advance(self, actions: np.ndarray) -> Step:
        """Steps with the agent's action vectors [N, A]."""
        before = self.observation
        self._recent_actions.append(actions)
        try:
            return Step(before, actions, self.step_envs(self._actions.scale(actions)), {}, {})
        except Exception:
            self._recent_actions.pop()  # A checkpoint may follow, and the step did not happen.
            raise

    def step_envs(self, actions: Arrays) -> Outcome:
        """Steps with actions in the environment's units, and updates the episode statistics."""
        outcome = self.group.step(actions, self.active)
        rows, self.observation = outcome.rows, outcome.observation
        if len(rows) == len(self.lengths):
            self.returns += outcome.reward
            self.lengths += self._ones
            self.has_starts = False
        else:
            self.returns[rows] += outcome.reward
            self.lengths[rows] += 1
        self._steps += 1
        if not self.reports_success:
            self.reports_success = not set().union(*outcome.infos).isdisjoint(SUCCESS_KEYS)
        if self._totals:
            self._add_infos(outcome)
        if any_of(outcome.terminated) or any_of(outcome.truncated):
            for i in (outcome.terminated | outcome.truncated).nonzero()[0].tolist():
                self.end_episode(rows[i], outcome.infos[i])
        return outcome

    def _add_infos(self, outcome: Outcome) -> None:
        for row, info in zip(outcome.rows.tolist(), outcome.infos, strict=True):
            self._totals[row].add(info)
            if not self.info_names.issuperset(self._info_keys):
                self.info_names.update(info_names(info))

    def end_episode(self, row: int, info: Info) -> None:
        success, totals = succeeded(info), self._totals[row].take() if self._totals else {}
        length = int(self.lengths[row])
        self._episodes.append(Episode(row, self.returns[row], length, success, totals))
        self.returns[row] = self.lengths[row] = 0
        self._numbers[row] += self._stride
        self.has_starts = True
        for _ in range(len(self._recent_actions) - self.lengths.max()):
            self._recent_actions.popleft()

    def take_episodes(self) -> list[Episode]:
        """The episodes that ended since the last call."""
        episodes, self._episodes = self._episodes, []
        return episodes

    def access(self, access: Access) -> list[object]:
        """Applies `access` to every environment, and logs it if it may have changed them."""
        results = self.group.access(access, range(self.group.size))
        if access.kind != "get_attr":
            has_result = any(result is not None for result in results)
            self.changes.add(access, self._steps, has_result, self._oldest_step)
        return results

    @property
    def _oldest_step(self) -> int:
        return self._steps - int(self.lengths.max())

    def get_state(self) -> _CollectorState:
        """Environments cannot be stored, so this holds the seeds and actions that led here."""
        state: _CollectorState = {
            "root": self._root,
            "numbers": self._numbers,
            "actions": np.array(self._recent_actions),
            "lengths": self.lengths,
            "returns": self.returns,
            "observation": self.observation,
            "reports_success": self.reports_success,
        }
        if any((changes := self.changes.get_state(self._oldest_step)).values()):
            state["changes"] = changes
        return state

    def set_state(self, state: _CollectorState) -> None:
        """Repeats the saved actions. `has_reproduced_episodes` says if the result is the same.

        Changes to the environments are repeated too, each at its place before or in an episode.
        """
        self._root, self._numbers = state["root"], list(state["numbers"])
        lengths, steps = state["lengths"], len(state["actions"])
        can_replay = self.group.seeds_each_episode and lengths.max() == steps
        log = state.get("changes", ChangeLogState(changes=[], lost=[]))
        starts = steps - lengths if can_replay else np.full(len(lengths), np.inf)
        later = collections.defaultdict[int, list[Change]](list)
        for change in log["changes"]:
            self._repeat(change, starts > change["step"])
            later[change["step"]].append(change)
        self.restart()
        self.changes.set_state(log)
        for step in range(steps + 1 if can_replay else 0):
            self.active = starts <= step
            for change in later[step]:
                self._repeat(change, self.active)
            if step < steps:
                self.advance(state["actions"][step])
        self.active = np.ones(self.group.size, bool)
        self.reports_success = state["reports_success"]
        now = [self.lengths, self.returns, *self.observation.values()]
        before = [lengths, state["returns"], *state["observation"].values()]
        ended_early = self.take_episodes()
        self.has_reproduced_episodes = (
            can_replay and not ended_early and all(map(np.array_equal, now, before, strict=True))
        )

    def _repeat(self, change: Change, where: np.ndarray) -> None:
        if where.any():
            self.group.access(access_of(change), np.flatnonzero(where).tolist())

    def abandon_episodes(self) -> None:
        """Abandons the current episodes and starts the next ones."""
        self._numbers = [number + self._stride for number in self._numbers]
        self.restart()
