"""What the Q-learning agents share, with a replay or without: the network, its target, and ε."""

from typing import Any, ClassVar, Literal

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.base import Agent
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.networks.action_values import ActionValues
from tfrl.networks.critics import move_towards
from tfrl.ops.shapes import pick
from tfrl.policies.encoding import Tensors
from tfrl.policies.exploration import Exploration, HoldSettings
from tfrl.policies.greedy import GreedyPolicy
from tfrl.settings import (
    Count,
    Fraction,
    Linear,
    Positive,
    Rate,
    ScheduledFraction,
    setting,
    value_at,
)


class ValueSettings(HoldSettings):
    epsilon: ScheduledFraction = setting(
        Linear(start=1.0, end=0.1, steps=1_000_000), "Chance of a random action while training."
    )
    evaluation_epsilon: Fraction = setting(0.0, "The same in validation and in `evaluate`.")
    target_period: Count = setting(2500, "Updates between moves of the target network.")
    tau: Rate = setting(1.0, "How far it then moves: 1 is a copy, less is Polyak averaging.")
    double: bool = setting(False, "The online network picks the action that the target values.")
    dueling: bool = setting(False, "Separate heads for the state's value and the advantages.")
    normalization: Literal["layer"] | None = setting(None, "Normalisation after each hidden layer.")
    noisy: bool = setting(False, "Explore with learned noise on the dense layers' weights.")
    noisy_std: Positive = setting(0.5, "That noise's first deviation, times 1 / sqrt(inputs).")


class ValueBased(Agent):
    """`policy.values` gives M outputs for each action. `target` is a delayed copy of `policy`."""

    preset_section = "value_based"
    network_names = ("critic_network", "encoder")
    log_keys: ClassVar[tuple[str, ...]] = ("loss", "q_value", "epsilon")
    policy_class: ClassVar[type[GreedyPolicy]] = GreedyPolicy
    policy: Any

    def outputs_per_action(self) -> int:
        return 1

    def expectation(self, outputs: tf.Tensor) -> tf.Tensor:
        """The value that an action's outputs stand for: [..., M] -> [...]."""
        return tf.reduce_mean(outputs, axis=-1)

    def chosen_outputs(self, features: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """The outputs [B, M] that a train step fits."""
        outputs = self.policy.values(features, seed=self.step_seed(0), training=True)
        return pick(outputs, action[:, 0])

    def next_outputs(self, observation: Tensors, features: Any = None) -> tf.Tensor:
        """The target network's outputs [B, M] for the best action. `features` are its own."""
        features = self.target.encoder(observation) if features is None else features
        outputs = judged = self.target.values(features, seed=self.step_seed(1))
        if self.hyperparameters.double:
            judged = self.policy.values(self.policy.encoder(observation), seed=self.step_seed(2))
        return pick(outputs, tf.argmax(self.policy.ranking(judged), axis=1))

    def finish_step(self, tape: tf.GradientTape, loss: tf.Tensor, outputs: tf.Tensor) -> Tensors:
        """Descends, moves the target when that is due, and returns the logs."""
        self.descend(tape, loss, "critic")
        self.every(self.hyperparameters.target_period, self.move_target)
        value = self.rewards.to_return(tf.reduce_mean(self.expectation(outputs)))
        return {"loss": loss, "q_value": value, "epsilon": self.schedules["epsilon"]}

    def move_target(self) -> None:
        move_towards(self.target, self.policy, self.hyperparameters.tau)

    def value(self, observation: Tensors) -> tf.Tensor:
        values = self.expectation(self.policy.values(self.policy.encoder(observation)))
        return self.rewards.to_return(tf.reduce_max(values, axis=1))

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        encoder = self.make_encoder(observations)
        self.policy = self.policy_class(
            observations, actions, encoder, name="policy", **self.policy_parts(actions, False)
        )
        encoder = self.make_encoder(observations, like=encoder)
        self.target = self.policy_class(
            observations, actions, encoder, name="target", **self.policy_parts(actions, True)
        )

    def policy_parts(self, actions: ActionLayout, copy: bool) -> dict[str, Any]:
        settings, has_own = self.hyperparameters, self.given.critic_network is not None
        values = ActionValues(
            (actions.choices, self.outputs_per_action()),
            self.make_torso("critic_network", copy=copy) if has_own else settings.hidden_units,
            settings.activation,
            dueling=settings.dueling,
            noise_std=settings.noisy_std if settings.noisy else None,
            layer_norm=settings.normalization == "layer",
        )
        return {"values": values}

    def first_call(self, observation: Tensors) -> None:
        self.target(observation)
        move_towards(self.target, self.policy, 1.0)
        self.target.trainable = False

    def trained_variables(self) -> dict[str, list[keras.Variable]]:
        return {"critic": self.policy.trainable_variables}

    def exploration(self, num_envs: int, rng: np.random.Generator) -> Exploration:
        def epsilon() -> float:
            return value_at(self.hyperparameters.epsilon, self.env_steps)

        return Exploration(self.policy.actions, num_envs, rng, epsilon, self.hyperparameters)
