"""`tfrl.evaluate`: one policy, or several on the same episodes."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Protocol, overload, runtime_checkable

from tfrl.envs.collector import Episode
from tfrl.envs.groups import EnvGroup
from tfrl.envs.info_keys import InfoKeys, check_info_keys
from tfrl.envs.opening import EnvLike, open_for_evaluation
from tfrl.envs.pitfalls import warn_of_pitfalls
from tfrl.envs.randomness import seeded_global_rngs
from tfrl.envs.stepping import PolicyLike, as_function
from tfrl.errors import TfrlError, warn
from tfrl.evaluation.functions import RowByRow, run_function
from tfrl.evaluation.results import Comparison, Evaluation
from tfrl.evaluation.scenario import Scenario
from tfrl.evaluation.table import Row
from tfrl.export.exported import ExportedPolicy
from tfrl.export.interface import Acts
from tfrl.training.evaluation import numbered, run_episodes, summarize
from tfrl.training.measures import info_values

Policies = Mapping[str, PolicyLike] | list[PolicyLike] | tuple[PolicyLike, ...]


@runtime_checkable
class _Agent(Protocol):
    """An agent opens its own environments, as it may hold a rig that can be open only once."""

    def _scoring(
        self, env: EnvLike, episodes: int, seed: Sequence[int]
    ) -> tuple[contextlib.AbstractContextManager[EnvGroup], float]:
        """The environments, and the probability of a random action."""


@overload
def evaluate(
    policy: PolicyLike,
    env: EnvLike,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    seeds: Iterable[int] | None = None,
    options: Mapping[str, object] | None = None,
    info_keys: InfoKeys | None = None,
) -> Evaluation: ...
@overload
def evaluate(
    policy: Policies,
    env: EnvLike,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    seeds: Iterable[int] | None = None,
    options: Mapping[str, object] | None = None,
    info_keys: InfoKeys | None = None,
) -> Comparison: ...
def evaluate(
    policy: PolicyLike | Policies,
    env: EnvLike,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    seeds: Iterable[int] | None = None,
    options: Mapping[str, object] | None = None,
    info_keys: InfoKeys | None = None,
) -> Evaluation | Comparison:
    """Scores a policy, or compares several on the same episodes, with 95% confidence intervals.

    Args:
        policy: An agent, a result of `load`, a function from one observation to one action, or an
            object with such a method `act`. Or several: a list, or a dictionary by name.
        env: A Gymnasium id, a function that makes an environment, an Env or a VectorEnv.
        episodes: How many each policy plays. By default 100, or one for each of `seeds`.
        seed: The seed from which the episodes' seeds follow. None picks a random one.
        seeds: In place of `seed`, each episode's own seed for `reset`.
        options: What each `reset` gets as its `options`.
        info_keys: Entries of `info` to report as `info_KEY`, each with its reduction over an
            episode: `{"cost": "sum", "distance": "last", "speed": "mean"}`.

    Returns:
        An `Evaluation` for one policy, and a `Comparison` for a list or a dictionary.

    Raises:
        TfrlError: If a policy was built for other spaces, an info key does not appear in the first
            10 episodes, or `seeds` or `options` are given for a VectorEnv that cannot take them.
    """
    scenario, keys = Scenario.of(episodes, seed, seeds, options), check_info_keys(info_keys)
    if isinstance(policy, Mapping):
        names, given = distinct_names(map(str, policy)), list(policy.values())
    else:
        given = list(policy) if isinstance(policy, list | tuple) else [policy]
        names = distinct_names(map(_name_of, given))
    players = {name: (one, env) for name, one in zip(names, given, strict=True)}
    results = compare(players, scenario, keys, required_keys=keys)
    return results if isinstance(policy, Mapping | list | tuple) else results[names[0]]


def _name_of(policy: object) -> str:
    return str(getattr(policy, "__name__", type(policy).__name__))


def distinct_names(names: Iterable[str]) -> list[str]:
    """`names`, with a number after each that is a repeat."""
    distinct: list[str] = []
    for name in names:
        number, free = 1, name
        while free in distinct:
            number += 1
            free = f"{name} {number}"
        distinct.append(free)
    return distinct


def compare(
    players: Mapping[str, tuple[PolicyLike, EnvLike]],
    scenario: Scenario,
    info_keys: InfoKeys,
    required_keys: Collection[str],
) -> Comparison:
    """Each policy plays in turn, in its environment. The first must meet all `required_keys`."""
    policies = {name: policy for name, (policy, _) in players.items()}
    if not policies:
        raise TfrlError("There is no policy to evaluate. Pass at least one.")
    for policy in policies.values():
        as_function(policy)
    results: dict[str, Evaluation] = {}
    # Agents go first, as they release the environments of their training where that is needed.
    for name in sorted(policies, key=lambda name: not isinstance(policies[name], _Agent)):
        env = players[name][1]
        envs, epsilon = _scoring(policies[name], env, scenario)
        with envs as group:
            if not results:
                alike = {key: one for key, (one, its) in players.items() if its == env}
                _check(alike, group, scenario)
            required = () if results else required_keys
            played, has_success = _play(
                policies[name], group, scenario, epsilon, info_keys, required
            )
        by_number = numbered(played, group.size)
        seed_of = scenario.seed_of if group.seeds_each_start else None
        results[name] = _evaluation(name, by_number, has_success, info_keys, seed_of)
        if len(played) < scenario.episodes:
            results[name]["episodes"] = len(played)
    return Comparison({name: results[name] for name in policies})


def _scoring(
    policy: PolicyLike, env: EnvLike, scenario: Scenario
) -> tuple[contextlib.AbstractContextManager[EnvGroup], float]:
    if isinstance(policy, _Agent):
        return policy._scoring(env, scenario.episodes, scenario.root)
    with seeded_global_rngs(scenario.root):
        if isinstance(policy, ExportedPolicy):
            group = open_for_evaluation(env, scenario.episodes, policy.metadata.get("num_envs"))
            return contextlib.closing(group), policy.metadata["evaluation_epsilon"]
        return contextlib.closing(open_for_evaluation(env, 1, 1)), 0.0


def _check(policies: Mapping[str, PolicyLike], group: EnvGroup, scenario: Scenario) -> None:
    """All that can be refused before any policy has played."""
    for name, policy in policies.items():
        if isinstance(policy, Acts):
            observations, actions = policy._layouts()
            try:
                observations.acting.check(group.observation_space)
                actions.check(group.action_space)
            except TfrlError as error:
                raise TfrlError(f"{name}: {error}" if len(policies) > 1 else str(error)) from None
    warn_of_pitfalls(group)
    if group.seeds_each_start:
        return
    if scenario.seeds is not None or scenario.options is not None:
        raise TfrlError(
            "This VectorEnv resets its episodes itself, so they cannot have chosen seeds or "
            "options. Pass the id of a single environment, or a function that makes one."
        )
    if len(policies) > 1:
        warn(
            "This VectorEnv cannot seed each episode, so the policies may play different ones. "
            "The intervals hold, but are wider, and wins and losses are partly luck."
        )


def _play(
    policy: PolicyLike,
    group: EnvGroup,
    scenario: Scenario,
    epsilon: float,
    info_keys: InfoKeys,
    required_keys: Collection[str],
) -> tuple[list[Episode], bool]:
    if not isinstance(policy, Acts) and group.seeds_each_episode:
        single = group.example()
        assert single is not None
        return run_function(policy, single, scenario, info_keys, required_keys)
    return run_episodes(
        policy if isinstance(policy, Acts) else RowByRow(policy, group),
        group,
        scenario.episodes,
        scenario.root,
        epsilon,
        seeds=scenario.seeds,
        options=scenario.options,
        info_keys=info_keys,
        required_keys=required_keys,
    )


def _evaluation(
    name: str,
    played: Mapping[int, Episode],
    has_success: bool,
    info_keys: InfoKeys,
    seed_of: Callable[[int], int] | None,
) -> Evaluation:
    rows: list[Row] = [
        {
            "episode": number,
            "seed": seed_of(number) if seed_of else None,
            "episode_return": float(one.episode_return),
            "episode_length": one.length,
            **({"success": int(one.success)} if has_success else {}),
            **info_values(one, info_keys),
        }
        for number, one in played.items()
    ]
    return Evaluation(name, summarize(list(played.values()), has_success, info_keys), rows)
