"""What the off-policy actor-critics share: their networks, and the order of an update."""

from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple, Self

import keras
import numpy as np
import pydantic
import tensorflow as tf

from tfrl.agents.core.off_policy import OffPolicy, OffPolicySettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError
from tfrl.memory.replay import Batch
from tfrl.networks.critics import Critics, polyak_update, rescale_output
from tfrl.networks.torsos import Stack, head
from tfrl.ops import losses
from tfrl.policies.continuous import TanhPolicy
from tfrl.policies.encoding import Tensors
from tfrl.policies.exploration import Exploration, NoiseSettings, NoisyExploration
from tfrl.settings import Count, NonNegative, Rate, setting
from tfrl.training import optimizers
from tfrl.training.settings import OptimizerName
from tfrl.training.updater import VariableGroups

_SATURATED = 0.99  # An action this near its bound has almost no gradient.


class ActorCriticSettings(NoiseSettings, OffPolicySettings):
    tau: Rate = setting(0.005, "Polyak averaging rate of the target networks, per actor update.")
    policy_delay: Count = setting(1, "Critic updates for each update of the actor and the targets.")
    action_penalty: NonNegative = setting(0.0, "Weight of mean(action²) in the actor's loss.")
    imitation_weight: NonNegative = setting(
        0.0, "Weight of mean((action - replayed action)²) in the actor's loss."
    )
    cloning_weight: NonNegative = setting(
        0.0, "Weight of behaviour cloning on the demonstrations, with a Q-filter."
    )
    normalization: Literal["layer", "batch"] | None = setting(
        None, "Layer or batch normalisation after each hidden layer of the critics."
    )
    critic_optimizer: OptimizerName | None = setting(
        None, "Another optimizer for the critics and their encoder. None: `optimizer`."
    )

    @pydantic.model_validator(mode="after")
    def _has_something_to_clone(self) -> Self:
        if self.cloning_weight and not self.demonstrated_rows:
            raise TfrlError("cloning_weight needs demonstrations, and some in each batch.")
        return self


class Features(NamedTuple):
    """What the actor and the critics read, [B, F] each. They differ only with `critic_only`."""

    actor: tf.Tensor
    critic: tf.Tensor


class ActorCritic(OffPolicy):
    """Subclasses give `targets`, `actor_loss` and `value`.

    There are N critics with Q outputs each, and M targets for each row of a batch.
    """

    saturation_remedy = "a larger action_penalty, "
    network_names = ("actor_network", "critic_network", "encoder")
    log_keys: ClassVar[tuple[str, ...]] = (
        *("loss", "critic_loss", "q_value", "actor_loss", "action_saturation"),
    )
    policy_class: ClassVar[type[TanhPolicy]] = TanhPolicy
    has_target_networks: ClassVar[bool] = True
    supports: ClassVar[tuple[str, ...]] = ("recurrent", "critic_only")

    hyperparameters: ActorCriticSettings
    policy: TanhPolicy

    def train_step(self, batch: Batch[tf.Tensor]) -> Tensors:
        """Updates the critics and, every `policy_delay` steps, the actor and the targets."""
        batch = self.in_critic_units(batch)
        features, logs = self.update_critics(batch)

        def update_actor_and_targets() -> Tensors:
            actor_logs = self.update_actor(batch, features)
            self.update_targets()
            return actor_logs

        logs |= self._delayed(update_actor_and_targets)
        return logs | {"loss": logs["critic_loss"] + logs.get("actor_loss", 0.0)}

    def update_critics(self, batch: Batch[tf.Tensor]) -> tuple[Features, Tensors]:
        """It trains the encoders too. Returns the batch's features, and the logs."""
        with tf.GradientTape() as tape:
            state, next_state = self.recall(self.policy.encoder, batch)
        next_features = self.encode(batch.next_observation, next_state)
        with tape:
            own = self.policy.encoder.joined(batch.observation, state, training=True)
            features = Features(own, self.critic_features(own, batch.observation, training=True))
            values, targets = self.values_and_targets(batch, features, next_features)
            row_losses = self.critic_loss(values, targets)
            if self.hyperparameters.prioritized:
                row_losses *= batch.weight[:, None]
            loss = tf.reduce_mean(row_losses) + self.auxiliary_loss(batch, features.actor)
        self.descend(tape, loss, "critic")
        logs = {"critic_loss": loss, "q_value": self.rewards.to_return(tf.reduce_mean(values))}
        if self.hyperparameters.prioritized:
            errors = tf.reduce_mean(values, 2) - tf.reduce_mean(targets, 1, keepdims=True)
            logs["errors"] = tf.reduce_mean(tf.abs(errors), 1)
        return features, logs

    def encode(self, observation: Tensors, state: Tensors) -> Features:
        """The features of observations that the policy meets in `state`."""
        own, _ = self.policy.encoder.step(observation, state)
        return Features(own, self.critic_features(own, observation))

    def values_and_targets(
        self, batch: Batch[tf.Tensor], features: Features, next_features: Features
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The critics' outputs `[B, N, Q]` for the batch's actions, and their targets `[B, M]`."""
        targets = self.targets(batch, next_features)
        return self.critics(features.critic, batch.action, training=True), targets

    def targets(self, batch: Batch[tf.Tensor], next_features: Features) -> tf.Tensor:
        """What the critics should predict, `[B, M]`."""
        raise NotImplementedError

    def critic_loss(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """Each critic's loss on each row: `[B, N, Q]`, `[B, M]` -> `[B, N]`."""
        return losses.squared_error(tf.squeeze(values, 2), tf.squeeze(targets, 1))

    def update_actor(self, batch: Batch[tf.Tensor], features: Features) -> Tensors:
        encoder = self.policy.encoder
        with tf.GradientTape() as tape:
            if self._actor_trains_encoder:
                state, _ = self.recall(encoder, batch)
                features = features._replace(actor=encoder.joined(batch.observation, state))
            loss, logs = self.actor_loss(features, batch.action)
        self.descend(tape, loss, "actor")
        return logs | {"actor_loss": loss}

    @property
    def _actor_trains_encoder(self) -> bool:
        """Privileged critics may ignore the policy's features, and so leave them untrained."""
        return self.critic_encoder is not None and bool(self.policy.encoder.trainable_variables)

    def actor_loss(self, features: Features, taken: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
        """The actor's scalar loss, and logs. `taken` are the batch's actions `[B, A]`."""
        raise NotImplementedError

    def update_targets(self) -> None:
        for target, source in self.target_pairs():
            polyak_update(target, source, self.hyperparameters.tau)

    def action_cost(self, action: tf.Tensor, taken: tf.Tensor) -> tf.Tensor:
        settings = self.hyperparameters
        cost = settings.action_penalty * tf.reduce_mean(tf.square(action))
        if settings.imitation_weight:
            cost += settings.imitation_weight * tf.reduce_mean(tf.square(action - taken))
        return cost

    def cloning_cost(
        self, features: Features, action: tf.Tensor, taken: tf.Tensor
    ) -> tf.Tensor | float:
        """Behaviour cloning with the Q-filter of Nair et al. (2018), on the demonstrated rows."""
        settings = self.hyperparameters
        if not settings.cloning_weight:
            return 0.0
        inputs, action, taken = (
            x[-settings.demonstrated_rows :] for x in (features.critic, action, taken)
        )
        ours, theirs = (tf.reduce_mean(self.critics(inputs, x), (1, 2)) for x in (action, taken))
        errors = tf.reduce_sum(tf.square(action - taken), axis=1)
        return settings.cloning_weight * tf.reduce_mean(tf.where(theirs > ours, errors, 0.0))

    def _delayed(self, update: Callable[[], Tensors]) -> Tensors:
        """Calls `update` once in `policy_delay` steps. The steps between repeat its last logs."""
        if self.hyperparameters.policy_delay == 1:
            return update()
        recorded, keys = self.updater.recorded, set[str]()

        def run() -> None:
            logs = update()
            keys.update(logs)
            recorded.record(logs)

        self.every(self.hyperparameters.policy_delay, run)
        held = recorded.variables.keys() & {*keys, "actor_loss"}
        return {key: recorded.variables[key].read_value() for key in sorted(held)}

    def reduce_actor_q(self, values: tf.Tensor) -> tf.Tensor:
        """The critics' estimate of the policy's return: [B, N, Q] -> [B]."""
        return tf.reduce_min(values, axis=(1, 2))

    def q_value(self, observation: Tensors, state: Tensors, action: tf.Tensor | None) -> tf.Tensor:
        values = self.critics(self.encode(observation, state).critic, action)
        return self.rewards.to_return(self.reduce_actor_q(values))

    def rescale_values(self, factor: float, shift: float) -> None:
        targets = self.target_critics.heads if self.has_target_networks else ()
        for output in (*self.critics.heads, *targets):
            rescale_output(output, factor, shift)

    def critic_shape(self) -> tuple[int, int]:
        """N and Q."""
        return 2, 1

    def parallel_networks(self) -> int:
        return self.critic_shape()[0]

    def target_pairs(self) -> list[tuple[keras.layers.Layer, keras.layers.Layer]]:
        """Each target network, with the network that it follows."""
        return [(self.target_critics, self.critics)] if self.has_target_networks else []

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        encoder = self.factory.encoder(observations, actions, bottleneck=True)
        self.critic_encoder = self.factory.critic_encoder(observations, bottleneck=True)
        actor = self.make_actor(actions, "actor", copy=False)
        self.policy = self.policy_class(observations, actions, encoder, actor=actor)
        self.critics = self._make_critics("critics", copy=False)
        if self.has_target_networks:
            self.target_critics = self._make_critics("target_critics", copy=True)

    def make_actor(self, actions: ActionLayout, name: str, *, copy: bool) -> Stack:
        outputs = actions.size * self.policy_class.outputs_per_action
        return Stack([self.factory.torso("actor_network", copy=copy), head(outputs)], name=name)

    def make_critic_torso(self, copy: bool) -> keras.layers.Layer:
        normalization = self.hyperparameters.normalization
        return self.factory.torso("critic_network", copy=copy, normalization=normalization)

    def _make_critics(self, name: str, *, copy: bool) -> Critics:
        count, outputs = self.critic_shape()
        torsos = [self.make_critic_torso(copy or i > 0) for i in range(count)]
        return self._join_critics(torsos, outputs, name)

    def _join_critics(self, torsos: list[keras.layers.Layer], outputs: int, name: str) -> Critics:
        return Critics(torsos, outputs, name)

    def build_networks(self, observation: Tensors) -> None:
        features = self.encode(observation, self.policy.initial_state(1))
        inputs = features.critic, tf.zeros((1, self.policy.actions.size))
        self.critics(*inputs)
        for target, source in self.target_pairs():
            target(*inputs) if isinstance(target, Critics) else target(features.actor)
            polyak_update(target, source, 1.0)
            target.trainable = False

    def trained_variables(self) -> VariableGroups:
        encoder = self.policy.encoder.trainable_variables
        critic, actor = self.critics.trainable_variables, self.policy.actor.trainable_variables
        if self.critic_encoder is None:
            return {"critic": critic + encoder, "actor": actor}
        critic += self.critic_encoder.trainable_variables
        return {"critic": critic + encoder, "actor": actor + encoder}

    def compile_defaults(self, learning_rate: float) -> None:
        if (name := self.hyperparameters.critic_optimizer) is None:
            super().compile_defaults(learning_rate)
        else:
            own = optimizers.named(name, learning_rate)
            self.compile(self.default_optimizer(learning_rate), critic_optimizer=own)

    def make_exploration(self, num_envs: int, rng: np.random.Generator) -> Exploration:
        return NoisyExploration(
            self.policy.actions, num_envs, rng, self.hyperparameters, lambda: self.env_steps
        )

    def perturb(self, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise = rng.normal(0, self.hyperparameters.noise_std, actions.shape)
        return np.asarray(np.clip(actions + noise, -1, 1))


def saturation(action: tf.Tensor) -> tf.Tensor:
    """The share of actions that are at a bound."""
    return tf.reduce_mean(tf.cast(tf.abs(action) > _SATURATED, tf.float32))
