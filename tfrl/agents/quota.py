"""QUOTA: Zhang and Yao (2019), "QUOTA: the quantile option architecture for reinforcement
learning".

n-step quantile Q-learning. Each option is greedy for one window of the quantiles, and a second
network learns which option to follow.
"""

from typing import Any, Self

import keras
import pydantic
import tensorflow as tf

from tfrl.agents.nstep_dqn import NStepDQN, NStepSettings
from tfrl.envs.actions import ActionLayout
from tfrl.errors import TfrlError
from tfrl.memory.rollouts import Rollout
from tfrl.networks.torsos import Stack, head
from tfrl.ops import losses
from tfrl.ops.shapes import pick
from tfrl.ops.targets import value_on_arrival
from tfrl.policies.encoding import Tensors
from tfrl.policies.options import QuantileOptions
from tfrl.settings import Count, Fraction, Linear, ScheduledFraction, ScheduledPositive, setting


class QUOTASettings(NStepSettings):
    learning_rate: ScheduledPositive = 1e-4
    num_quantiles: Count = setting(200, "Quantiles of each action's return.")
    num_options: Count = setting(10, "Windows that the quantiles are divided into.")
    option_termination: Fraction = setting(0.01, "Chance that an option ends, at each step.")
    option_epsilon: ScheduledFraction = setting(
        Linear(start=1.0, end=0.0, steps=10_000_000), "Chance that a random option follows."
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
    """The quantile option architecture. `tfrl list quota` shows its hyperparameters."""

    preset_section = "quota"
    Hyperparameters = QUOTASettings
    policy_class = QuantileOptions
    log_keys = (*NStepDQN.log_keys, "option_loss")

    def assess(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        """Returns are [B, Q + 1]: the quantiles, then the option's value."""
        features, option = self.target.encoder(next_observation), state["option"]
        ending = self.target.ending(features, option)
        arrival = value_on_arrival(self.target.option_values(features), option, ending)
        quantiles = self.next_outputs(next_observation, features)
        return {"next_value": tf.concat([quantiles, arrival[:, None]], axis=1)}

    def train_step(self, rollout: Rollout) -> dict[str, tf.Tensor]:
        targets, option_target = rollout.returns[:, :-1], rollout.returns[:, -1]
        with tf.GradientTape() as tape:
            features = self.policy.encoder(rollout.observation, training=True)
            quantiles = self.chosen_outputs(features, rollout.action)
            errors = losses.quantile_huber(quantiles[:, None], targets)[:, 0] * targets.shape[1]
            option_values = self.policy.option_values(features, training=True)
            option_value = pick(option_values, rollout.next_state["option"])[:, None]
            option_errors = losses.squared_error(option_value, option_target)[:, 0] / 2
            option_loss = losses.weighted_mean(option_errors, rollout.weight)
            loss = losses.weighted_mean(errors, rollout.weight) + option_loss
        return self.finish_step(tape, loss, quantiles) | {"option_loss": option_loss}

    def outputs_per_action(self) -> int:
        return int(self.hyperparameters.num_quantiles)

    def policy_parts(self, actions: ActionLayout, copy: bool) -> dict[str, Any]:
        settings, torso = self.hyperparameters, self.make_torso("critic_network", copy=True)
        return super().policy_parts(actions, copy) | {
            "option_values": Stack([torso, head(settings.num_options)]),
            "windows": settings.num_options,
            "ending": settings.option_termination,
        }

    def advance_schedules(self) -> None:
        super().advance_schedules()
        self.policy.option_epsilon.assign(self.schedules["option_epsilon"])
