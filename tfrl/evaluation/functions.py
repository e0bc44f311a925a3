"""Playing episodes with a plain function."""

from collections.abc import Collection

import numpy as np

from tfrl.envs import stepping
from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Episode
from tfrl.envs.groups import SUCCESS_KEYS, Env, EnvGroup, succeeded, wrapper_stack
from tfrl.envs.info_keys import InfoKeys, InfoTotals, info_names
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays, assemble
from tfrl.errors import TfrlError
from tfrl.evaluation.scenario import Scenario
from tfrl.export.interface import Acts
from tfrl.training.evaluation import is_stuck, warn_of_endless_episodes
from tfrl.training.health import check_experience
from tfrl.training.measures import EPISODES_TO_APPEAR, require_info_keys


def run_function(
    policy: stepping.PolicyLike,
    env: Env,
    scenario: Scenario,
    info_keys: InfoKeys,
    required_keys: Collection[str],
) -> tuple[list[Episode], bool]:
    """Like `run_episodes`, but one at a time, as a function may remember the steps before."""
    played: list[Episode] = []
    seen: set[str] = set()
    totals, total, length, cut = InfoTotals(info_keys), 0.0, 0, 0
    layers = wrapper_stack(env)
    limit = stepping.step_limit(layers)
    for step in scenario.step_episodes(policy, env):
        if step.action is None:
            continue
        check_experience({}, np.array([step.reward]), None)
        total, length = total + step.reward, length + 1
        totals.add(step.info)
        seen.update(info_names(step.info))
        if not (step.terminated or step.truncated):
            continue
        played.append(Episode(0, total, length, succeeded(step.info), totals.take()))
        cut += length == limit != stepping.declared_limit(layers) and not step.terminated
        total, length = 0.0, 0
        if len(played) == EPISODES_TO_APPEAR:
            require_info_keys(required_keys, seen, len(played))
        if is_stuck(len(played), cut, limit):
            break
    require_info_keys(required_keys, seen, len(played))
    if cut:
        warn_of_endless_episodes(limit, len(played), scenario.episodes)
    return played, not seen.isdisjoint(SUCCESS_KEYS)


class RowByRow(Acts):
    """A function as the policy of a VectorEnv, which calls it for each environment in turn."""

    def __init__(self, policy: object, group: EnvGroup) -> None:
        self._act = stepping.as_function(policy)
        if hasattr(policy, "reset") or stepping.takes_mask(self._act):
            raise TfrlError(
                "A function with `reset` or `action_mask` plays one episode at a time, which a "
                "VectorEnv cannot. Pass an id, one environment, or a function that makes one."
            )
        self._observations = ObservationLayout(group.observation_space)
        self._actions = ActionLayout(group.action_space)

    def initial_state(self, n: int = 1) -> Arrays:
        return {}

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]:
        return self._observations, self._actions

    def _respond(
        self, observation: Arrays, state: Arrays, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        layout, actions = self._observations, []
        arrays = {x.path: observation[x.name].astype(x.space.dtype) for x in layout.leaves}
        for row in zip(*arrays.values(), strict=True):
            actions.append(self._act(assemble(layout.space, dict(zip(arrays, row, strict=True)))))
        return {
            leaf.name: np.reshape([leaf.pick(one) for one in actions], (-1, *leaf.shape))
            for leaf in self._actions.leaves
        }, state
