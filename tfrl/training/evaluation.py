"""Scoring a policy on whole episodes."""

import dataclasses
import itertools
import math
import statistics
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tfrl.envs import stepping
from tfrl.envs.collector import Collector, Episode
from tfrl.envs.groups import EnvGroup, EpisodeSeeds
from tfrl.envs.info_keys import InfoKeys
from tfrl.envs.randomness import seeded_global_rngs
from tfrl.envs.spaces import Arrays, replace_rows, select_rows
from tfrl.errors import warn
from tfrl.export.interface import Acts
from tfrl.memory.recurrence import with_action
from tfrl.training import interrupts
from tfrl.training.baselines import Baseline
from tfrl.training.health import check_experience
from tfrl.training.measures import EPISODES_TO_APPEAR, info_means, require_info_keys


@dataclasses.dataclass
class EpisodeLimit:
    """What a run's validations have found out about an environment that declares no time limit.

    Past `steps`, one episode at a time goes on. If it ends, `steps` grows. If it never does, all
    are cut at `steps` from then on, so that their scores can be compared and cost little.
    """

    stateful = ("steps", "cuts")

    steps: int = 1000
    cuts: bool = False


def selection_key(logs: dict[str, float]) -> tuple[float, float]:
    """Orders epochs for choosing the best: by validation success, then validation return."""
    success, mean = (logs.get(f"val_{key}", 0.0) for key in ("success_rate", "episode_return"))
    if math.isnan(mean):  # It would never be beaten.
        return -math.inf, -math.inf
    return 0.0 if math.isnan(success) else success, mean


def summarize(
    episodes: Sequence[Episode], with_success: bool, info_keys: InfoKeys | None = None
) -> dict[str, float]:
    """Means over the episodes; NaN where there are none."""
    # Without NumPy, which for a round's few episodes would take as long as a small update.
    returns = [float(episode.episode_return) for episode in episodes]
    mean = _mean(returns)
    means = {
        "episode_return": mean,
        "episode_return_std": math.sqrt(_mean([(x - mean) * (x - mean) for x in returns])),
        "episode_length": _mean([episode.length for episode in episodes]),
    }
    if with_success:
        means["success_rate"] = _mean([episode.success for episode in episodes])
    return means | info_means(episodes, info_keys) if info_keys else means


def _mean(values: Sequence[float]) -> float:
    return statistics.fmean(values) if values else math.nan


def pooled(everyone: Iterable[list[dict[str, Any]]]) -> list[Episode]:
    """The episodes of all workers, each of which has sent its own as dictionaries."""
    return [Episode(**fields) for theirs in everyone for fields in theirs]


def run_episodes(
    policy: Acts,
    group: EnvGroup,
    episodes: int,
    seed: Sequence[int],
    epsilon: float,
    share: tuple[int, int] | None = None,
    limit: EpisodeLimit | None = None,
    *,
    seeds: Sequence[int] | None = None,
    options: Mapping[str, object] | None = None,
    info_keys: InfoKeys | None = None,
    required_keys: Collection[str] = (),
) -> tuple[list[Episode], bool]:
    """The episodes, and whether they report success.

    Each environment plays a fixed number of episodes, so short ones are not over-counted.

    With probability `epsilon`, a step takes a random action instead of the policy's. With `share`
    (r, n), this is worker r's part of a validation, which a signal cuts short. Those of
    `info_keys` that are in `required_keys` must appear in the first episodes.
    """
    rank, workers = share or (0, 1)
    own_seed = [*seed, 0, rank] if rank else seed
    count = len(range(rank, episodes, workers))
    if stepping.declared_limit(group.wrapper_stack()):
        limit = None
    observations, actions = policy._layouts()

    def episode_seeds() -> EpisodeSeeds:
        stride = group.size * workers
        return EpisodeSeeds(tuple(seed), list(range(rank, stride, workers)), stride, seeds)

    while True:
        with seeded_global_rngs([*own_seed, 1]):
            collector = Collector(
                group,
                observations.acting,
                actions,
                seed,
                (rank, workers),
                info_keys=info_keys,
                seeds=seeds,
                options=options,
            )
            run = _Episodes(policy, collector, count, epsilon, episode_seeds(), limit)
            while run.can_go_on() and not (share and interrupts.pending()):
                run.step()
                if required_keys and len(run.played) >= EPISODES_TO_APPEAR:
                    require_info_keys(required_keys, collector.info_names, len(run.played))
                if run.cut and limit and not limit.cuts:
                    break
        if not (run.cut and limit and not limit.cuts):
            break
        limit.cuts = True  # Played again, as this epoch is compared with later ones.
    require_info_keys(required_keys, collector.info_names, len(run.played))
    if run.cut:
        warn_of_endless_episodes(run.cut_at, len(run.played), count)
    return run.played, collector.reports_success


def numbered(played: Iterable[Episode], envs: int) -> dict[int, Episode]:
    """By number, in order. Of n environments, the i-th has played episodes i, i + n, i + 2n..."""
    numbers = [itertools.count(row, envs) for row in range(envs)]
    return dict(sorted((next(numbers[one.env]), one) for one in played))


def is_stuck(played: int, cut: int, cut_at: int) -> bool:
    """Whether so many of the episodes never ended that no more should be started."""
    return 2 * cut >= played and cut * cut_at >= stepping.STEP_LIMIT


def warn_of_endless_episodes(cut_at: int, played: int, wanted: int) -> None:
    fewer = f", and only {played} of the {wanted} episodes were played" if played < wanted else ""
    warn(
        f"Episodes that had not ended after {cut_at:,} steps were scored as they stood{fewer}. "
        "Give the environment a time limit, with gymnasium.wrappers.TimeLimit."
    )


class _Episodes:
    """The episodes of one scoring.

    An environment whose next episode cannot start from its own seed waits until all are reset.
    """

    def __init__(
        self,
        policy: Acts,
        collector: Collector,
        episodes: int,
        epsilon: float,
        seeds: EpisodeSeeds,
        limit: EpisodeLimit | None,
    ) -> None:
        self._policy, self._collector, self._epsilon = policy, collector, epsilon
        group = self._group = collector.group
        self._seeds = seeds
        self._rngs: dict[int, np.random.Generator] = {}
        self._draws = np.ones(group.size)  # One below `epsilon` makes the next action random.
        for row in range(group.size):
            self._start_rng(row)
        self._state = self._first_state = policy.initial_state(group.size)
        self._remaining = np.bincount(np.arange(episodes) % group.size, minlength=group.size)
        self._running = self._remaining > 0
        self._limit = limit
        self.cut_at = (
            limit.steps if limit and limit.cuts else stepping.step_limit(group.wrapper_stack())
        )
        self.played: list[Episode] = []
        self.cut = 0  # How many of them.

    def can_go_on(self) -> bool:
        if self._running.any():
            return True
        if is_stuck(len(self.played), self.cut, self.cut_at) or not self._remaining.any():
            return False
        self._collector.restart()
        self._running = self._remaining > 0
        return True

    def step(self) -> None:
        collector = self._collector
        active = collector.active = self._active()
        starts = collector.lengths == 0
        if starts.any():
            check_experience({k: v[active] for k, v in collector.observation.items()}, None, None)
        state = replace_rows(self._state, self._first_state, starts)
        actions, after = self._policy._respond(collector.observation, state, True)
        if self._epsilon:
            actions, after = self._with_random_actions(actions, after, active)
        self._state = replace_rows(state, after, active)
        outcome = collector.step_envs(actions)
        check_experience(outcome.reached, outcome.reward, None)
        for row in outcome.rows.tolist() if self._epsilon else ():
            self._draws[row] = self._rngs[row].random()
        for episode in collector.take_episodes():
            goes_on = self._group.seeds_each_episode or not self._group.seeds_each_start
            self._count(episode, goes_on)
            if self._limit and episode.length > self._limit.steps:
                self._limit.steps = min(2 * episode.length, stepping.STEP_LIMIT)
        for row in np.flatnonzero(collector.lengths >= self.cut_at).tolist():
            collector.end_episode(row, outcome.infos[outcome.rows.tolist().index(row)])
            self._count(collector.take_episodes()[0], goes_on=False)
            self.cut += 1

    def _start_rng(self, row: int) -> None:
        """An episode's random actions follow from its seed alone, so that the seed repeats it."""
        self._rngs[row] = np.random.default_rng([self._seeds(row), 1])
        self._draws[row] = self._rngs[row].random()

    def _with_random_actions(
        self, actions: Arrays, state: Arrays, active: np.ndarray
    ) -> tuple[Arrays, Arrays]:
        """A recurrent `state` then holds the action that is really taken."""
        for row in np.flatnonzero(active & (self._draws < self._epsilon)).tolist():
            observations, layout = self._policy._layouts()
            random = Baseline(observations, layout, self._rngs[row])
            is_row = np.arange(len(active)) == row
            own, _ = random._respond(select_rows(self._collector.observation, is_row), {}, True)
            actions = replace_rows(actions, own, is_row)
            state = replace_rows(state, with_action(state, layout.unscale(own)), is_row)
        return actions, state

    def _active(self) -> np.ndarray:
        """Of the episodes that may never end, only the longest goes on. A VectorEnv cannot wait."""
        lengths, limit = self._collector.lengths, self._limit
        if not limit or limit.cuts or not self._group.seeds_each_episode:
            return self._running.copy()
        may_go = lengths < limit.steps
        may_go[lengths.argmax()] = True
        return self._running & may_go

    def _count(self, episode: Episode, goes_on: bool) -> None:
        self.played.append(episode)
        self._start_rng(episode.env)
        self._remaining[episode.env] -= 1
        self._running[episode.env] = goes_on and self._remaining[episode.env] > 0
