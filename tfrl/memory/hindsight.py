"""Hindsight experience replay (Andrychowicz et al., 2017), relabelling as batches are drawn."""

import dataclasses
from typing import Any, Literal

import numpy as np

from tfrl.envs.collector import Transitions
from tfrl.envs.goals import GoalRules, same_reward
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import GOAL_KEYS, Arrays
from tfrl.errors import TfrlError, warn
from tfrl.memory.endings import SuccessEndings
from tfrl.memory.episodes import OpenEpisodes
from tfrl.memory.focus import Focus, GoalRegion
from tfrl.memory.replay import Choice, MemorySettings, Replay
from tfrl.settings import Fraction, NonNegative, Settings, setting

ACHIEVED, DESIRED = GOAL_KEYS
_LONGEST_EPISODE = 10_000  # Longer ones are stored in pieces, so that endless tasks train too.
_CALIBRATION_PAIRS = 200  # Of each of three kinds.
_SHARED_INFOS = 64
_STILL_EPISODES = 200


class Hindsight(Settings):
    """The finer settings of hindsight replay. The defaults are the published method."""

    strategy: Literal["future", "final", "episode"] = setting(
        "future", "New goals come from later in the episode, from its end, or from anywhere in it."
    )
    relabel_fraction: Fraction = setting(0.8, "Share of each batch that gets a new goal.")
    moved_fraction: Fraction = setting(
        0.0, "Share of each batch drawn from episodes in which the achieved goal moved."
    )
    region_margin: NonNegative | None = setting(
        None, "Cut those episodes where the achieved goal strays this far from the goals' box."
    )
    swap_met_goals: Fraction = setting(
        0.0, "Chance that a new goal which was met before the action is swapped for a real one."
    )
    blend_goals: Fraction = setting(
        0.0, "Chance that a new goal is moved a random part of the way to the real one."
    )


def check_goal_layout(layout: ObservationLayout, hindsight: Hindsight) -> None:
    goals = [leaf for leaf in layout.leaves if leaf.path in ((ACHIEVED,), (DESIRED,))]
    if len(goals) != 2 or goals[0].shape != goals[1].shape:
        raise TfrlError(
            "Hindsight replay needs a Dict observation space in which 'achieved_goal' and "
            f"'desired_goal' are arrays of one shape; got {layout.space}. Give the environment "
            "those entries, or pass hindsight=None."
        )
    if hindsight.blend_goals and not all(goal.is_float for goal in goals):
        raise TfrlError(
            "hindsight.blend_goals makes goals between two others, so it needs goals of floats; "
            f"got {goals[0].space} and {goals[1].space}. Set it to 0."
        )


@dataclasses.dataclass
class _Relabelled(Choice):
    chosen: np.ndarray  # The places among `rows` that get `goals`.
    goals: np.ndarray


class HindsightReplay(Replay):
    """Stores whole episodes, one after another, so a later step is a later row."""

    stateful = ("rules", "_open", "_endings", "_focus", "_region", "_has_drawn", "_still_episodes")

    def __init__(
        self,
        layout: ObservationLayout,
        action_size: int,
        settings: MemorySettings,
        rng: np.random.Generator,
        hindsight: Hindsight,
        rules: GoalRules,
    ) -> None:
        super().__init__(
            layout,
            action_size,
            settings,
            rng,
            first=np.dtype(np.int64),  # The rows at which this row's episode starts and ends.
            last=np.dtype(np.int64),
            met_reward=np.dtype(np.float64),  # The reward, had the goal been what was achieved.
            gap=np.dtype(np.float64),  # How far the real reward is from that.
            info=np.dtype(object),
        )
        self.rules = rules
        self._hindsight, capacity = hindsight, settings.buffer_size
        self._open = OpenEpisodes(min(capacity, _LONGEST_EPISODE))
        self._endings = SuccessEndings()
        self._focus = Focus(capacity, hindsight.moved_fraction)
        self._region = GoalRegion(hindsight.region_margin)
        self._shared_infos: dict[Any, Any] = {}
        self._has_drawn = self._has_warned = False
        self._still_episodes: int | None = 0  # None once the achieved goal has moved in one.

    def add(self, transitions: Transitions) -> None:
        self._region.include(transitions.observation[DESIRED])
        for episode in self._open.add(transitions):
            self._store(episode)

    def end_episodes(self) -> None:
        for episode in self._open.close_all():
            self._store(episode)

    def inputs_seen(self, transitions: Transitions) -> Arrays:
        transitions = transitions[self._region.contains(transitions.observation[ACHIEVED])]
        real = transitions.observation
        relabelled = real | {DESIRED: transitions.next_observation[ACHIEVED][::-1]}
        return {name: np.concatenate([real[name], relabelled[name]]) for name in real}

    def _store(self, episode: Transitions) -> None:
        achieved, count = episode.next_observation[ACHIEVED], len(episode)
        met_reward = self.rules.reward(achieved, achieved, episode.info)
        gap = np.abs(met_reward - self._checked_reward(episode))
        first, last = self.ring.added, self.ring.added + count - 1
        self._append(
            episode,
            first=np.full(count, first),
            last=np.full(count, last),
            met_reward=met_reward,
            gap=gap,
            info=np.fromiter(map(self._shared, episode.info), object, count),
        )
        self._endings.observe(gap, episode.terminated)
        start = episode.observation[ACHIEVED][:1]
        self._region.include(start)
        moved = self.rules.reward(achieved[-1:], start, episode.info[-1:]) != met_reward[-1]
        self._count_still(bool(moved[0]))
        self._focus.forget_before(self.ring.oldest)
        if self._hindsight.moved_fraction and moved[0]:
            kept = max(1, int(self._region.contains(achieved).cumprod().sum()))
            self._focus.add(first + kept - 1)

    def _count_still(self, moved: bool) -> None:
        count = self._still_episodes
        self._still_episodes = None if moved or count is None else count + 1
        if self._still_episodes == _STILL_EPISODES:
            warn(
                f"In {_STILL_EPISODES} episodes, achieved_goal has never ended far enough from its "
                "start to change the reward, so hindsight has nothing to teach. Check that it "
                "follows what is to be moved. Then try a tighter success threshold, a start "
                "nearer to the object, or more exploration with random_hold."
            )

    def _shared(self, info: dict[str, Any]) -> dict[str, Any]:
        """Equal infos of plain values are stored as one object; a dict a step would add up."""
        if not all(isinstance(value, int | float | str | np.generic) for value in info.values()):
            return info
        if len(self._shared_infos) > _SHARED_INFOS:
            self._shared_infos.clear()
        return self._shared_infos.setdefault(tuple(info.items()), info)  # type: ignore[no-any-return]

    def _checked_reward(self, episode: Transitions) -> np.ndarray:
        """compute_reward for the real goals, which has to be what `step` returned."""
        achieved, desired = episode.next_observation[ACHIEVED], episode.observation[DESIRED]
        reward = self.rules.reward(achieved, desired, episode.info)
        agrees = same_reward(reward, episode.reward)
        if not agrees.all():  # Where the goal changes within an episode, the new one may count.
            later = self.rules.reward(achieved, episode.next_observation[DESIRED], episode.info)
            reward = np.where(agrees, reward, later)
            agrees = same_reward(reward, episode.reward)
        if not agrees.all() and not self._has_warned:
            i = np.argmin(agrees)
            message = (
                f"`step` returned the reward {episode.reward[i]:g}, but compute_reward gives "
                f"{reward[i]:g} for achieved_goal={achieved[i]} and desired_goal={desired[i]}. "
                "Hindsight needs them to agree: let `step` call compute_reward, and let any "
                "wrapper that changes rewards or goals override compute_reward too."
            )
            if not self._has_drawn:
                raise TfrlError(message)
            # So late, it may be one rounding error at a threshold: not worth ending a run for.
            warn(message)
            self._has_warned = True
        return reward

    def _calibrate(self) -> None:
        take, rng = self.ring.take, self._rng
        rows, others = rng.integers(self.ring.oldest, self.ring.added, (2, _CALIBRATION_PAIRS))
        near = take(f"next/{ACHIEVED}", rng.integers(rows, take("last", rows) + 1))
        goals = [take(f"next/{ACHIEVED}", rows), near, take(f"now/{DESIRED}", others)]
        rows = np.tile(rows, len(goals))
        self.rules.calibrate(
            take(f"next/{ACHIEVED}", rows), np.concatenate(goals), take("info", rows)
        )

    def _choose(self, count: int) -> Choice:
        if not self.rules.calibrated:
            self._calibrate()
        self._has_drawn = True
        ring, rng, choice = self.ring, self._rng, super()._choose(count)
        rows, last = choice.rows, ring.take("last", choice.rows)
        places, focus_last = self._focus.draw(count, rng)
        rows[places] = rng.integers(self._first_kept(focus_last), focus_last + 1)
        last[places] = focus_last
        choice.priorities[places] = np.median(choice.priorities)  # Priorities did not pick these.

        chosen = np.flatnonzero(rng.random(count) < self._hindsight.relabel_fraction)
        goals = self._hindsight_goals(rows[chosen], last[chosen])
        if self._hindsight.blend_goals:
            blended = np.flatnonzero(rng.random(len(chosen)) < self._hindsight.blend_goals)
            real = ring.take(f"now/{DESIRED}", rows[chosen[blended]])
            parts = rng.random((len(blended),) + (1,) * (goals.ndim - 1))
            goals[blended] += parts * (real - goals[blended])
        if self._hindsight.swap_met_goals:
            tried = np.flatnonzero(rng.random(len(chosen)) < self._hindsight.swap_met_goals)
            at = rows[chosen[tried]]
            before, infos = ring.take(f"now/{ACHIEVED}", at), ring.take("info", at)
            met = tried[
                self.rules.reward(before, goals[tried], infos) == ring.take("met_reward", at)
            ]
            others = rng.integers(ring.oldest, ring.added, len(met))
            goals[met] = ring.take(f"now/{DESIRED}", others)
        return _Relabelled(rows, choice.priorities, chosen, goals)

    def _outcome(self, choice: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reward, terminated = super()._outcome(choice, rows)
        take, chosen, goals = self.ring.take, choice.chosen, choice.goals
        rows = rows[chosen]
        achieved, infos = take(f"next/{ACHIEVED}", rows), take("info", rows)
        reward[chosen] = new_reward = self.rules.reward(achieved, goals, infos)

        # A termination that the real goal does not explain, such as a fall, stays under any goal.
        ended = np.flatnonzero(terminated[chosen])
        real_goals, real_gap = take(f"now/{DESIRED}", rows[ended]), take("gap", rows[ended])
        failed = ended[~self._ends(achieved[ended], real_goals, infos[ended], real_gap)]
        gap = np.abs(take("met_reward", rows) - new_reward)
        terminated[chosen] = self._ends(achieved, goals, infos, gap)
        terminated[chosen[failed]] = True
        return reward, terminated

    def _observation(self, choice: Any, side: str, rows: np.ndarray) -> Arrays:
        observation = super()._observation(choice, side, rows)
        observation[DESIRED][choice.chosen] = choice.goals
        return observation

    def _first_kept(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(self.ring.take("first", rows), self.ring.oldest))

    def _hindsight_goals(self, rows: np.ndarray, last: np.ndarray) -> np.ndarray:
        sources = last
        if self._hindsight.strategy != "final":
            earliest = rows if self._hindsight.strategy == "future" else self._first_kept(rows)
            sources = self._rng.integers(earliest, last + 1)
        return self.ring.take(f"next/{ACHIEVED}", sources)

    def _ends(
        self, achieved: np.ndarray, goals: np.ndarray, infos: np.ndarray, gap: np.ndarray
    ) -> np.ndarray:
        if self.rules.terminated is None:
            return self._endings(gap)
        return self.rules.terminated(achieved, goals, infos).astype(bool)
