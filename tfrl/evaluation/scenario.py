"""Which episodes an evaluation plays."""

import collections
import dataclasses
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from tfrl.envs.groups import Env, EpisodeSeeds, episode_seed
from tfrl.envs.stepping import PolicyLike, StepResult, step_episodes
from tfrl.errors import TfrlError, warn
from tfrl.settings import check_integer

_EPISODES = 100


@dataclasses.dataclass(frozen=True)
class Scenario:
    episodes: int
    root: tuple[int, ...]  # The episodes' seeds follow from it, unless `seeds` lists them.
    seeds: tuple[int, ...] | None = None
    options: Mapping[str, object] | None = None

    @classmethod
    def of(
        cls,
        episodes: int | None,
        seed: int | None,
        seeds: Iterable[int] | None,
        options: Mapping[str, object] | None,
    ) -> Self:
        """From the arguments of `evaluate`."""
        if options is not None and not isinstance(options, Mapping):
            raise TfrlError(
                "options must be the dictionary that each `reset` is to get; got "
                f"{reprlib.repr(options)}. For several scenarios, evaluate once for each."
            )
        count = _EPISODES if episodes is None else check_integer("episodes", episodes, 1)
        if seeds is None:
            return cls(count, episode_seed(seed), None, options)
        if seed is not None:
            raise TfrlError("`seeds` lists each episode's seed, so `seed` has no use. Keep one.")
        chosen = _checked_seeds(seeds)
        if episodes is not None and count != len(chosen):
            raise TfrlError(
                f"`seeds` lists {len(chosen)} episodes, but `episodes` is {count}. Leave that out."
            )
        return cls(len(chosen), episode_seed(0), chosen, options)

    def step_episodes(self, policy: PolicyLike, env: Env) -> Iterator[StepResult]:
        return step_episodes(
            policy, env, self.episodes, self.root, seeds=self.seeds, options=self.options
        )

    def seed_of(self, episode: int) -> int:
        return EpisodeSeeds(self.root, [], 1, self.seeds).of(episode)


def _checked_seeds(seeds: object) -> tuple[int, ...]:
    is_text = isinstance(seeds, str | bytes)
    given = list(seeds) if isinstance(seeds, Iterable) and not is_text else []
    if not given:
        raise TfrlError(
            "seeds must list a seed for each episode, as [3, 7] or range(100) do; got "
            f"{reprlib.repr(seeds)}."
        )
    chosen = tuple(check_integer("Each of seeds", seed, 0) for seed in given)
    seed, count = collections.Counter(chosen).most_common(1)[0]
    if count > 1:
        warn(
            f"seeds has {seed} more than once. Intervals take the episodes as independent, so "
            "repeated ones make them too narrow."
        )
    return chosen
