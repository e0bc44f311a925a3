"""QUOTA: Zhang and Yao (2019), "QUOTA: the quantile option architecture for reinforcement
learning".

n-step quantile Q-learning. Each option is greedy for one window of the quantiles, and a second
network learns which option to follow.
"""

from typing import Self

import keras
import pydantic
import tensorflow as tf

from tfrl.agents.value.nstep_dqn import NStepDQN, NStepSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError
from tfrl.memory.rollouts import Rollout
from tfrl.networks.torsos import Stack, head
from tfrl.ops import losses
from tfrl.ops.shapes import pick
from tfrl.ops.targets import value_on_arrival
from tfrl.policies.encoding import Encoder, Tensors
from tfrl.policies.options import QuantileOptions
from tfrl.settings import Count, Fraction, Linear, ScheduledFraction, ScheduledPositive, setting


class QUOTASettings(NStepSettings):
    learning_rate: ScheduledPositive = 1e-4
    num_quantiles: Count = setting(200, "Quantiles of each action's return.")
    num_options: Count = setting(10, "Options, each greedy for one window of the quantiles.")
    option_termination: Fraction = setting(0.01, "Probability that an option terminates, per step.")
    option_epsilon: ScheduledFraction = setting(
        Linear(start=1.0, end=0.0, steps=10_000_000), "ε of the ε-greedy choice between options."
    )

    @pydantic.model_validator(mode="after")
    def _equal_windows(self) -> Self:
        if self.num_quantiles % self.num_options:
            raise TfrlError(
                f"num_quantiles={self.num_quantiles} must be a multiple of "
                f"num_options={self.num_options}, as each option takes an equal window."
            )
        return self


@keras.saving.register_keras_serializable("tfrl")
class QUOTA(NStepDQN):
    """The quantile option architecture: it explores by acting on high or low quantiles."""

    Hyperparameters = QUOTASettings
    hyperparameters: QUOTASettings
    policy: QuantileOptions
    target: QuantileOptions
    log_keys = (*NStepDQN.log_keys, "option_loss")
    supports = ("action_masks",)

    def old_outputs(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        """Returns are [B, Q + 1]: the quantiles, then the option's value."""
        features, option = self.target.encoder(next_observation), state["option"]
        termination = self.target.termination(features, option)
        arrival = value_on_arrival(self.target.option_values(features), option, termination)
        quantiles = self.next_outputs(next_observation, state, features)
        return {"next_value": tf.concat([quantiles, arrival[:, None]], axis=1)}

    def train_step(self, rollout: Rollout[tf.Tensor]) -> Tensors:
        targets, option_target = rollout.returns[:, :-1], rollout.returns[:, -1]
        with tf.GradientTape() as tape:
            features = self.encode(rollout, training=True)
            quantiles = self.chosen_outputs(features, rollout.action)
            errors = self.critic_loss(quantiles, targets)
            option_values = self.policy.option_values(features, training=True)
            option_value = pick(option_values, rollout.next_state["option"])[:, None]
            option_errors = losses.squared_error(option_value, option_target)[:, 0] / 2
            option_loss = losses.weighted_mean(option_errors, rollout.weight)
            loss = losses.weighted_mean(errors, rollout.weight) + option_loss
            loss += self.auxiliary_loss(rollout, features)
        return self.finish_step(tape, loss, quantiles) | {"option_loss": option_loss}

    def critic_loss(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return losses.quantile_huber(values[:, None], targets)[:, 0] * targets.shape[1]

    def outputs_per_action(self) -> int:
        return self.hyperparameters.num_quantiles

    def make_policy(
        self, observations: ObservationLayout, actions: ActionLayout, encoder: Encoder, name: str
    ) -> QuantileOptions:
        settings, torso = self.hyperparameters, self.factory.torso("critic_network", copy=True)
        return QuantileOptions(
            observations,
            actions,
            encoder,
            values=self.make_action_values(actions, copy=name == "target"),
            name=name,
            option_values=Stack([torso, head(settings.num_options)]),
            windows=settings.num_options,
            termination=settings.option_termination,
        )

    def scheduled_weights(self) -> list[tuple[keras.Variable, float | Linear]]:
        return [(self.policy.option_epsilon, self.hyperparameters.option_epsilon)]
