"""Hindsight experience replay (Andrychowicz et al., 2017), relabelling goals at sampling time."""

import dataclasses
from typing import Literal

import numpy as np

from tfrl.envs.collector import Transitions
from tfrl.envs.goals import GoalRules, same_reward
from tfrl.envs.groups import Info
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import GOAL_KEYS, Arrays
from tfrl.errors import TfrlError, warn
from tfrl.memory.episodes import OpenEpisodes
from tfrl.memory.moved_episodes import GoalRegion, MovedEpisodes
from tfrl.memory.movement_bonus import MovementBonus
from tfrl.memory.replay import MemorySettings, Replay, SampledRows
from tfrl.memory.termination import SuccessTermination
from tfrl.settings import Fraction, Natural, NonNegative, Settings, setting

ACHIEVED, DESIRED = GOAL_KEYS
_MAX_EPISODE_STEPS = 10_000  # Longer ones are stored in pieces, so that endless tasks train too.
_CALIBRATION_PAIRS = 200  # Of each of three kinds.
_MAX_INTERNED_INFOS = 64
_STILL_EPISODES = 200


class Hindsight(Settings):
    """Settings of hindsight experience replay (HER; Andrychowicz et al., 2017).

    HER samples a transition, replaces its desired goal with a goal that the episode did achieve,
    and recomputes the reward with the environment's `compute_reward`. Pass an instance, or a
    dictionary of these settings, as an agent's `hindsight`. The defaults are the published method.
    """

    strategy: Literal["future", "final", "episode"] = setting(
        "future",
        "Which achieved goal becomes the new goal: one from the rest of the episode (future), the "
        "episode's last (final), or one from any step of the episode (episode).",
    )
    relabel_fraction: Fraction = setting(
        0.8,
        "Probability that a sampled transition is relabelled with a new goal. The paper's k new "
        "goals for each real one correspond to k / (k + 1).",
    )
    moved_fraction: Fraction = setting(
        0.0,
        "Fraction of each batch sampled only from episodes in which the achieved goal moved far "
        "enough to change the reward. It helps where the agent rarely touches the object.",
    )
    region_margin: NonNegative | None = setting(
        None,
        "How far the achieved goal may leave the bounding box of all desired goals and starts, as "
        "a fraction of the box's longest side. Steps beyond that, as after a block falls off the "
        "table, are left out of moved_fraction and the observation statistics. None sets no limit.",
    )
    swap_met_goals: Fraction = setting(
        0.0,
        "Probability that a new goal which was already reached before the action is replaced by a "
        "desired goal sampled from the replay buffer.",
    )
    blend_goals: Fraction = setting(
        0.0,
        "Probability that a new goal is interpolated a uniformly random part of the way to the "
        "episode's desired goal. Only for float goals that can be interpolated, such as positions.",
    )
    movement_bonus_steps: Natural = setting(
        0,
        "For exploration, an untrained agent is paid for moving the achieved goal as for reaching "
        "the desired one. That bonus falls to 0 as this many such steps are collected.",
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
            "hindsight.blend_goals interpolates between goals, so it needs goals of floats; "
            f"got {goals[0].space} and {goals[1].space}. Set it to 0."
        )


@dataclasses.dataclass
class _Relabelled(SampledRows):
    relabelled: np.ndarray  # The indices into `rows` that are relabelled with `goals`.
    goals: np.ndarray


class HindsightReplay(Replay):
    """A replay buffer that relabels goals. It stores each episode in consecutive rows."""

    stateful: tuple[str, ...] = (
        "rules",
        "_open",
        "_endings",
        "_focus",
        "_region",
        "bonus",
        "_has_drawn",
        "_still_episodes",
    )

    def __init__(
        self,
        layout: ObservationLayout,
        action_size: int,
        settings: MemorySettings,
        rng: np.random.Generator,
        hindsight: Hindsight,
        rules: GoalRules,
    ) -> None:
        super().__init__(layout, action_size, settings, rng)
        self.rules = rules
        self._hindsight, capacity = hindsight, settings.buffer_size
        self._open = OpenEpisodes(min(capacity, _MAX_EPISODE_STEPS))
        self._endings = SuccessTermination()
        self._focus = MovedEpisodes(capacity, hindsight.moved_fraction)
        self._region = GoalRegion(hindsight.region_margin)
        self.bonus = MovementBonus(hindsight.movement_bonus_steps, self._region)
        self._interned_infos: dict[tuple[tuple[str, object], ...], Info] = {}
        self._has_drawn = self._has_warned = False
        self._still_episodes: int | None = 0  # None once the achieved goal has moved in one.

    def _set_up(self, action_size: int) -> dict[str, np.dtype]:
        return super()._set_up(action_size) | {
            "first": np.dtype(np.int64),  # The rows at which this row's episode starts and ends.
            "last": np.dtype(np.int64),
            "met_reward": np.dtype(np.float64),  # The reward, had the goal been what was achieved.
            "gap": np.dtype(np.float64),  # How far the real reward is from that.
            "info": np.dtype(object),
        }

    def add(self, transitions: Transitions) -> None:
        self._region.include(transitions.observation[DESIRED])
        for episode in self._open.add(transitions):
            self._store(episode)

    def end_episodes(self) -> None:
        for episode in self._open.close_all():
            self._store(episode)

    def observations_for_statistics(self, transitions: Transitions) -> Arrays:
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
            info=np.fromiter(map(self._interned, episode.info), object, count),
        )
        self._endings.observe(gap, episode.terminated)
        start = episode.observation[ACHIEVED][:1]
        self._region.include(start)
        self.bonus.count(episode.observation[ACHIEVED], achieved)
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
                "start to change the reward, so relabelled goals give no learning signal. Check "
                "that it tracks the object to be moved. Then try a tighter success threshold, a "
                "start nearer to the object, or more exploration with random_hold."
            )

    def _interned(self, info: Info) -> Info:
        """Interns infos of scalars, since one dictionary for each step would take much memory."""
        if not all(isinstance(value, int | float | str | np.generic) for value in info.values()):
            return info
        if len(self._interned_infos) > _MAX_INTERNED_INFOS:
            self._interned_infos.clear()
        return self._interned_infos.setdefault(tuple(info.items()), info)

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
            # After training has begun, it may be a rounding error at a threshold, so only warn.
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

    def _choose_rows(self, count: int) -> SampledRows:
        if not self.rules.calibrated:
            self._calibrate()
        self._has_drawn = True
        sampled = super()._choose_rows(count)
        places, focus_last = self._focus.sample(count, self._rng)
        sampled.rows[places] = self._rng.integers(self._first_kept(focus_last), focus_last + 1)
        sampled.horizon[places] = focus_last
        sampled.priorities[places] = np.median(sampled.priorities)  # Not sampled by priority.
        return sampled

    def _relabel(self, sampled: SampledRows) -> SampledRows:
        ring, rng, rows = self.ring, self._rng, sampled.rows
        last = np.minimum(ring.take("last", rows), sampled.horizon)
        relabelled = np.flatnonzero(rng.random(len(rows)) < self._hindsight.relabel_fraction)
        goals = self._hindsight_goals(rows[relabelled], last[relabelled])
        if self._hindsight.blend_goals:
            blended = np.flatnonzero(rng.random(len(relabelled)) < self._hindsight.blend_goals)
            real = ring.take(f"now/{DESIRED}", rows[relabelled[blended]])
            parts = rng.random((len(blended),) + (1,) * (goals.ndim - 1))
            goals[blended] += parts * (real - goals[blended])
        if self._hindsight.swap_met_goals:
            tried = np.flatnonzero(rng.random(len(relabelled)) < self._hindsight.swap_met_goals)
            at = rows[relabelled[tried]]
            before, infos = ring.take(f"now/{ACHIEVED}", at), ring.take("info", at)
            met = tried[
                self.rules.reward(before, goals[tried], infos) == ring.take("met_reward", at)
            ]
            others = rng.integers(ring.oldest, ring.added, len(met))
            goals[met] = ring.take(f"now/{DESIRED}", others)
        return _Relabelled(rows, sampled.priorities, last, relabelled, goals)

    def _reward_and_termination(
        self, sampled: SampledRows, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(sampled, _Relabelled)
        reward, terminated = self._relabelled_outcome(sampled, rows)
        if self.bonus.weight:
            columns = "met_reward", f"now/{ACHIEVED}", f"next/{ACHIEVED}"
            reward = self.bonus.added_to(reward, *(self.ring.take(x, rows) for x in columns))
        return reward, terminated

    def _relabelled_outcome(
        self, sampled: _Relabelled, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        reward, terminated = super()._reward_and_termination(sampled, rows)
        take, relabelled, goals = self.ring.take, sampled.relabelled, sampled.goals
        rows = rows[relabelled]
        achieved, infos = take(f"next/{ACHIEVED}", rows), take("info", rows)
        reward[relabelled] = new_reward = self.rules.reward(achieved, goals, infos)

        # A termination that the real goal does not explain, such as a fall, stays under any goal.
        ended = np.flatnonzero(terminated[relabelled])
        real_goals, real_gap = take(f"now/{DESIRED}", rows[ended]), take("gap", rows[ended])
        failed = ended[~self._terminates(achieved[ended], real_goals, infos[ended], real_gap)]
        gap = np.abs(take("met_reward", rows) - new_reward)
        terminated[relabelled] = self._terminates(achieved, goals, infos, gap)
        terminated[relabelled[failed]] = True
        return reward, terminated

    def _observation(self, sampled: SampledRows, side: str, rows: np.ndarray) -> Arrays:
        assert isinstance(sampled, _Relabelled)
        observation = super()._observation(sampled, side, rows)
        observation[DESIRED][sampled.relabelled] = sampled.goals
        return observation

    def _first_kept(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(self.ring.take("first", rows), self.ring.oldest))

    def _hindsight_goals(self, rows: np.ndarray, last: np.ndarray) -> np.ndarray:
        sources = last
        if self._hindsight.strategy != "final":
            earliest = rows if self._hindsight.strategy == "future" else self._first_kept(rows)
            sources = self._rng.integers(earliest, last + 1)
        return self.ring.take(f"next/{ACHIEVED}", sources)

    def _terminates(
        self, achieved: np.ndarray, goals: np.ndarray, infos: np.ndarray, gap: np.ndarray
    ) -> np.ndarray:
        if self.rules.terminated is None:
            return self._endings(gap)
        return self.rules.terminated(achieved, goals, infos).astype(bool)
