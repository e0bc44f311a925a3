"""What the Q-learning agents share: the network, its target, and ε."""

from typing import ClassVar, Literal

import numpy as np
import tensorflow as tf

from tfrl.agents.core.agent import Agent
from tfrl.agents.core.settings import AgentSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.networks.action_values import ActionValues
from tfrl.networks.critics import polyak_update
from tfrl.ops.shapes import pick
from tfrl.policies.encoding import Encoder, Tensors
from tfrl.policies.exploration import Exploration, HoldSettings
from tfrl.policies.greedy import GreedyPolicy, legal_only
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
from tfrl.training.updater import VariableGroups


class ValueSettings(HoldSettings, AgentSettings):
    epsilon: ScheduledFraction = setting(
        Linear(start=1.0, end=0.1, steps=1_000_000), "Probability of a random action, in ε-greedy."
    )
    evaluation_epsilon: Fraction = setting(0.0, "ε in validation and in `evaluate`.")
    target_period: Count = setting(2500, "Train steps between updates of the target network.")
    tau: Rate = setting(1.0, "Polyak averaging rate of those updates. 1 is a hard copy.")
    double: bool = setting(False, "Double Q-learning: the online network picks the next action.")
    dueling: bool = setting(False, "Dueling heads, for the state value and the advantages.")
    normalization: Literal["layer"] | None = setting(
        None, "Layer normalisation after each hidden layer."
    )
    noisy: bool = setting(False, "Noisy networks: explore with learned noise on the weights.")
    noisy_std: Positive = setting(0.5, "Its initial deviation, which is divided by sqrt(inputs).")

    @property
    def scoring_epsilon(self) -> float:
        return self.evaluation_epsilon


class ValueBased(Agent):
    """`policy.values` gives M outputs for each action. `target` is a delayed copy of `policy`."""

    network_names = ("critic_network", "encoder")
    log_keys: ClassVar[tuple[str, ...]] = ("loss", "q_value", "epsilon")
    policy_class: ClassVar[type[GreedyPolicy]] = GreedyPolicy
    has_target_networks: ClassVar[bool] = True  # If not, `target` is `policy` itself.
    supports: ClassVar[tuple[str, ...]] = ("action_masks", "recurrent")

    hyperparameters: ValueSettings
    policy: GreedyPolicy

    def outputs_per_action(self) -> int:
        return 1

    def expectation(self, outputs: tf.Tensor) -> tf.Tensor:
        """The value that an action's outputs stand for: [..., M] -> [...]."""
        return tf.reduce_mean(outputs, axis=-1)

    def chosen_outputs(self, features: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        """The outputs [B, M] that a train step fits."""
        outputs = self.policy.values(features, seed=self.step_seed(0), training=True)
        return pick(outputs, action[:, 0])

    def next_outputs(self, observation: Tensors, state: Tensors, features: tf.Tensor) -> tf.Tensor:
        """The target network's outputs [B, M] for the best legal action.

        `features` are the target's own. `state` is that in which the policy meets `observation`.
        """
        outputs = judged = self.target.values(features, seed=self.step_seed(1))
        if self.hyperparameters.double:
            online, _ = self.policy.encoder.step(observation, state)
            judged = self.policy.values(online, seed=self.step_seed(2))
        ranking = legal_only(self.policy.ranking(judged), self.policy.mask(observation))
        return pick(outputs, tf.argmax(ranking, axis=1))

    def finish_step(self, tape: tf.GradientTape, loss: tf.Tensor, outputs: tf.Tensor) -> Tensors:
        """Takes the gradient step, updates the target network when due, and returns the logs."""
        settings = self.hyperparameters
        self.descend(tape, loss, "critic")
        if self.has_target_networks:
            self.every(settings.target_period, self.move_target)
        value = self.rewards.to_return(tf.reduce_mean(self.expectation(outputs)))
        return {"loss": loss, "q_value": value, "epsilon": self.scheduled(settings.epsilon)}

    def move_target(self) -> None:
        """Updates the target network, by Polyak averaging at the rate `tau`."""
        polyak_update(self.target, self.policy, self.hyperparameters.tau)

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        values = self.q_value(observation, state, None)
        return tf.reduce_max(legal_only(values, self.policy.mask(observation)), axis=1)

    def q_value(self, observation: Tensors, state: Tensors, action: tf.Tensor | None) -> tf.Tensor:
        features, _ = self.policy.encoder.step(observation, state)
        values = self.rewards.to_return(self.expectation(self.policy.values(features)))
        return values if action is None else pick(values, action[:, 0])

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        encoder = self.factory.encoder(observations, actions)
        self.policy = self.target = self.make_policy(observations, actions, encoder, "policy")
        if self.has_target_networks:
            encoder = self.factory.encoder(observations, actions, like=encoder)
            self.target = self.make_policy(observations, actions, encoder, "target")

    def make_policy(
        self, observations: ObservationLayout, actions: ActionLayout, encoder: Encoder, name: str
    ) -> GreedyPolicy:
        values = self.make_action_values(actions, copy=name == "target")
        return self.policy_class(observations, actions, encoder, values=values, name=name)

    def make_action_values(self, actions: ActionLayout, copy: bool) -> ActionValues:
        settings, has_own = self.hyperparameters, self.factory.own["critic_network"] is not None
        return ActionValues(
            (actions.choices, self.outputs_per_action()),
            self.factory.torso("critic_network", copy=copy) if has_own else settings.hidden_units,
            settings.activation,
            dueling=settings.dueling,
            noise_std=settings.noisy_std if settings.noisy else None,
            layer_norm=settings.normalization == "layer",
        )

    def build_networks(self, observation: Tensors) -> None:
        if self.has_target_networks:
            self.target(observation)
            polyak_update(self.target, self.policy, 1.0)
            self.target.trainable = False

    def trained_variables(self) -> VariableGroups:
        return {"critic": self.policy.trainable_variables}

    def make_exploration(self, num_envs: int, rng: np.random.Generator) -> Exploration:
        def epsilon() -> float:
            return value_at(self.hyperparameters.epsilon, self.env_steps)

        return Exploration(self.policy.actions, num_envs, rng, epsilon, self.hyperparameters)
