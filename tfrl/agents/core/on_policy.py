"""What the agents without a replay buffer share: they learn from each rollout, then drop it."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfrl.agents.core.agent import Agent
from tfrl.agents.core.settings import AgentSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.collector import Transitions
from tfrl.envs.groups import EnvGroup
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.memory.rollouts import Rollout
from tfrl.networks.statistics import ReturnScale
from tfrl.ops.calling import traced_later
from tfrl.policies.encoding import Tensors, input_specs
from tfrl.training.actor import Actor
from tfrl.training.learners.rollout import RolloutLearner, RolloutSettings
from tfrl.training.logs import Logs
from tfrl.training.streams import LEARNING


class OnPolicySettings(AgentSettings, RolloutSettings):
    pass


class OnPolicy(Agent):
    """Subclasses give `old_outputs`, `targets`, and a `train_step` that takes a `Rollout`.

    Values are in the units of `rewards`.
    """

    hyperparameters: OnPolicySettings
    rewards: ReturnScale
    needs_whole_episodes = False

    def old_outputs(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        """The networks' outputs before the updates. `state` is the policy's after `action`."""
        raise NotImplementedError

    def targets(self, rows: Transitions, predicted: Arrays) -> tuple[np.ndarray, Arrays]:
        """A rollout's `returns` and `old`, from what `old_outputs` gave."""
        raise NotImplementedError

    def learning_rewards(self, rows: Transitions) -> np.ndarray:
        """The rewards to maximise. Logs and scores keep the environment's own."""
        return rows.reward

    def epochs_and_batch_size(self) -> tuple[int, int | None]:
        return 1, None

    def exceeds_target_kl(self, logs: Logs) -> bool:
        return False

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        self.rewards = ReturnScale()

    def encode(self, rollout: Rollout[tf.Tensor], training: bool = False) -> tf.Tensor:
        """The features `[B, F]` of a rollout's observations, through any memory."""
        encoder = self.policy.encoder
        after = encoder.unroll(rollout.observation, rollout.state, rollout.restarts)
        return encoder.joined(rollout.observation, after, training)

    def predict_rows(self, rows: Transitions) -> Arrays:
        return self._predict(rows.observation, rows.action, rows.next_observation, rows.next_state)

    def make_actor_learner(self, envs: EnvGroup, thread: int) -> tuple[Actor, RolloutLearner]:
        policy, updater = self.policy, self.updater
        if thread == 0:
            inputs = input_specs(policy.observations, None)
            specs = inputs, tf.TensorSpec((None, policy.actions.size)), inputs, policy.state_specs()
            self._predict: Callable[..., Arrays] = traced_later(self.old_outputs, *specs)
        seed = updater.replicas.own_seed(self.seed, LEARNING, self.env_steps, thread)
        rng = np.random.default_rng(seed)
        return Actor(policy, self.make_exploration, rng), RolloutLearner(
            self.hyperparameters, updater, self, policy.observations, self.rewards, rng
        )
