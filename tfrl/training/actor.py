"""The behaviour policy: what chooses the actions while experience is collected."""

from collections.abc import Callable

import numpy as np

from tfrl.envs.collector import Collector, Step
from tfrl.envs.masks import MASK
from tfrl.envs.spaces import replace_rows
from tfrl.memory.recurrence import with_action
from tfrl.memory.replay import IS_RANDOM
from tfrl.policies.acting import make_behaviour
from tfrl.policies.base import Policy
from tfrl.policies.exploration import Exploration, HeldNoise
from tfrl.training.health import check_experience


class Actor:
    """Takes uniform random actions for `warmup_steps`, then the policy's, with exploration.

    A `lagged` actor has its own copy of the weights, so it can collect while a learner updates.
    With `marks_random`, each transition says whether its action was a random one.
    The policy's own noise is kept for up to `longest_hold()` steps.
    A recurrent policy follows the warm-up too, so that those steps are stored with its state.
    """

    stateful = ("_rng", "_exploration", "_noise", "_policy_state", "_behaviour")
    runtime: str | None = None  # Where the policy runs, once it has started.

    def __init__(
        self,
        policy: Policy,
        make_exploration: Callable[[int, np.random.Generator], Exploration],
        rng: np.random.Generator,
        *,
        warmup_steps: int = 0,
        lagged: bool = False,
        marks_random: bool = False,
        longest_hold: Callable[[], int] = lambda: 1,
    ) -> None:
        self._policy, self._make_exploration, self._rng = policy, make_exploration, rng
        self._warmup_steps, self.lagged, self._marks_random = warmup_steps, lagged, marks_random
        self._num_envs, self._is_recurrent = 0, policy.is_recurrent
        self._is_masked = policy.observations.mask_leaf is not None
        self._noise = HeldNoise(rng, longest_hold)

    def start(self, num_envs: int, jit_compile: bool) -> None:
        """Prepares for new episodes in every environment."""
        self._exploration = self._make_exploration(num_envs, self._rng)
        self._policy_state = self._initial_state = self._policy.initial_state(num_envs)
        self._no_starts = np.zeros(num_envs, bool)
        if num_envs != self._num_envs:
            self._behaviour = make_behaviour(
                self._policy, num_envs, lagged=self.lagged, jit_compile=jit_compile
            )
            self._num_envs, self.runtime = num_envs, self._behaviour.runtime
        self.sync_weights()

    def sync_weights(self) -> None:
        """Has a lagged actor use the present weights from now on."""
        self._behaviour.sync_weights()

    def begin_round(self) -> None:
        self._behaviour.begin_round()

    def collect_step(self, collector: Collector, env_steps: int) -> Step:
        """One step in each environment. `env_steps` is the agent's count so far."""
        starts, observation, state = self._no_starts, collector.observation, self._policy_state
        if collector.has_starts:  # The others were checked as next observations.
            check_experience(observation, None, env_steps)
            starts = collector.lengths == 0
            state = replace_rows(state, self._initial_state, starts)
        warms_up, explore = env_steps < self._warmup_steps, self._exploration
        if warms_up and not self._is_recurrent:
            step = collector.advance(self._legal(explore.random(starts), collector))
        else:
            actions, after = self._behaviour(observation, state, self._noise.generator())
            actions = explore.random(starts) if warms_up else explore(actions, starts)
            step = collector.advance(self._legal(actions, collector))
            if state:
                step.state = state
                step.next_state = self._policy_state = with_action(after, step.action)
        outcome = step.outcome
        check_experience(outcome.reached, outcome.reward, env_steps + len(outcome.rows))
        if self._marks_random:
            step.state = step.state | {IS_RANDOM: explore.was_random}
        return step

    def _legal(self, actions: np.ndarray, collector: Collector) -> np.ndarray:
        if not self._is_masked:
            return actions
        return self._policy.actions.make_legal(actions, collector.observation[MASK], self._rng)
