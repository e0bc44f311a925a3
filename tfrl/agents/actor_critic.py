"""What DDPG, TD3, SAC and TQC share: their networks, and the order of an update."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import keras
import numpy as np
import pydantic
import tensorflow as tf

from tfrl.agents.off_policy import OffPolicy, OffPolicySettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError
from tfrl.memory.replay import Batch
from tfrl.networks.critics import Critics, move_towards, rescale_output
from tfrl.networks.torsos import Stack, head
from tfrl.ops import losses
from tfrl.policies.continuous import TanhPolicy
from tfrl.policies.encoding import Tensors
from tfrl.policies.exploration import Exploration, NoiseSettings, NoisyExploration
from tfrl.settings import Count, NonNegative, Rate, setting

_SATURATED = 0.99  # An action this near its bound has almost no gradient.
_CRITIC_KEYS = ("loss", "critic_loss", "q_value")


class ActorCriticSettings(OffPolicySettings, NoiseSettings):
    tau: Rate = setting(0.005, "How far target networks move, each time the actor is updated.")
    policy_delay: Count = setting(1, "Critic updates for each update of the actor and the targets.")
    action_penalty: NonNegative = setting(0.0, "Weight of mean(action²) in the actor's loss.")
    imitation_weight: NonNegative = setting(
        0.0, "Weight of mean((action - replayed action)²) in the actor's loss."
    )
    cloning_weight: NonNegative = setting(
        0.0, "Weight of copying the demonstrated actions that the critic rates above the actor's."
    )
    normalization: Literal["layer", "batch"] | None = setting(
        None, "Normalisation after each hidden layer of the critics."
    )

    @pydantic.model_validator(mode="after")
    def _has_something_to_clone(self) -> Self:
        if self.cloning_weight and not self.demonstrated_rows:
            raise TfrlError("cloning_weight needs demonstrations, and some in each batch.")
        return self


class ActorCritic(OffPolicy):
    """Subclasses give `targets`, `update_actor` and `value`."""

    preset_section = "actor_critic"
    saturation_remedy = "a larger action_penalty, "
    network_names = ("actor_network", "critic_network", "encoder")
    log_keys: ClassVar[tuple[str, ...]] = (*_CRITIC_KEYS, "actor_loss", "action_saturation")
    policy_class: ClassVar[type[TanhPolicy]] = TanhPolicy
    policy: TanhPolicy

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        """One update, on a batch whose leading axis is [B]."""
        batch, settings = self.in_critic_units(batch), self.hyperparameters
        targets = self.targets(batch, self.policy.encoder(batch.next_observation))  # [B, M]
        with tf.GradientTape() as tape:
            features = self.policy.encoder(batch.observation, training=True)
            values = self.critics(features, batch.action, training=True)  # [B, N, Q]
            row_losses = self.critic_loss(values, targets)  # [B, N]
            if settings.prioritized:
                row_losses *= batch.weight[:, None]
            critic_loss = tf.reduce_mean(row_losses)
        self.descend(tape, critic_loss, "critic")

        def update_actor_and_targets() -> dict[str, tf.Tensor]:
            logs = self.update_actor(features, batch.action)  # It leaves the encoder alone.
            for target, source in self.target_pairs():
                move_towards(target, source, settings.tau)
            return logs

        logs = self._delayed(update_actor_and_targets)
        if settings.prioritized:
            errors = tf.reduce_mean(values, 2) - tf.reduce_mean(targets, 1, keepdims=True)
            logs["errors"] = tf.reduce_mean(tf.abs(errors), 1)
        return logs | {
            "loss": critic_loss + logs["actor_loss"],
            "critic_loss": critic_loss,
            "q_value": self.rewards.to_return(tf.reduce_mean(values)),
        }

    def targets(self, batch: Batch, next_features: tf.Tensor) -> tf.Tensor:
        """What the critics should predict, [B, M]."""
        raise NotImplementedError

    def critic_loss(self, values: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """[B, N, Q], [B, M] -> [B, N]."""
        return losses.squared_error(tf.squeeze(values, 2), tf.squeeze(targets, 1))

    def update_actor(self, features: tf.Tensor, taken: tf.Tensor) -> dict[str, tf.Tensor]:
        raise NotImplementedError

    def action_cost(self, action: tf.Tensor, taken: tf.Tensor) -> tf.Tensor:
        settings = self.hyperparameters
        cost = settings.action_penalty * tf.reduce_mean(tf.square(action))
        if settings.imitation_weight:
            cost += settings.imitation_weight * tf.reduce_mean(tf.square(action - taken))
        return cost

    def cloning_cost(self, features: tf.Tensor, action: tf.Tensor, taken: tf.Tensor) -> Any:
        """Behaviour cloning with the Q-filter of Nair et al. (2018), on the demonstrated rows."""
        settings = self.hyperparameters
        if not settings.cloning_weight:
            return 0.0
        features, action, taken = (
            x[-settings.demonstrated_rows :] for x in (features, action, taken)
        )
        ours, theirs = (tf.reduce_mean(self.critics(features, x), (1, 2)) for x in (action, taken))
        errors = tf.reduce_sum(tf.square(action - taken), axis=1)
        return settings.cloning_weight * tf.reduce_mean(tf.where(theirs > ours, errors, 0.0))

    def actor_logs(self, loss: tf.Tensor, action: tf.Tensor) -> dict[str, tf.Tensor]:
        saturation = tf.reduce_mean(tf.cast(tf.abs(action) > _SATURATED, tf.float32))
        return {"actor_loss": loss, "action_saturation": saturation}

    def _delayed(self, update: Callable[[], dict[str, Any]]) -> dict[str, tf.Tensor]:
        """Calls `update` once in `policy_delay` steps. The steps between repeat its last logs."""
        if self.hyperparameters.policy_delay == 1:
            return update()
        keys, held, logged = self._other_keys(), self.counters.actor_logs, set[str]()

        def run() -> None:
            logs = update()
            logged.update(logs)
            held.assign(tf.stack([logs.get(key, 0.0) for key in keys]))

        self.every(self.hyperparameters.policy_delay, run)
        # Run eagerly, a step between two updates has not seen which keys they give.
        pairs = zip(keys, tf.unstack(held), strict=True)
        return {key: value for key, value in pairs if key in logged or not logged}

    def _other_keys(self) -> list[str]:
        """Those that `update_actor` may log. A subclass's `train_step` adds the rest."""
        return [key for key in self.log_keys if key not in _CRITIC_KEYS]

    def state_parts(self) -> dict[str, Any]:
        return super().state_parts() | {"actor_logs": self.counters.actor_logs}

    def rescale_values(self, factor: float, shift: float) -> None:
        for output in (*self.critics.heads, *self.target_critics.heads):
            rescale_output(output, factor, shift)

    def critic_shape(self) -> tuple[int, int]:
        """How many critics there are, and how many outputs each has."""
        return 2, 1

    def _independent_networks(self) -> int:
        return self.critic_shape()[0]

    def target_pairs(self) -> list[tuple[keras.layers.Layer, keras.layers.Layer]]:
        return [(self.target_critics, self.critics)]

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        encoder = self.make_encoder(observations, bottleneck=True)
        actor = self.make_actor(actions, "actor", copy=False)
        self.policy = self.policy_class(observations, actions, encoder, actor=actor)
        self.critics = self._make_critics("critics", copy=False)
        self.target_critics = self._make_critics("target_critics", copy=True)
        self.counters.actor_logs = tf.Variable(tf.zeros(len(self._other_keys())))

    def make_actor(self, actions: ActionLayout, name: str, *, copy: bool) -> Stack:
        outputs = actions.size * self.policy_class.outputs_per_action
        return Stack([self.make_torso("actor_network", copy=copy), head(outputs)], name=name)

    def _make_critics(self, name: str, *, copy: bool) -> Critics:
        (count, outputs), normalization = self.critic_shape(), self.hyperparameters.normalization
        torsos = [
            self.make_torso("critic_network", copy=copy or i > 0, normalization=normalization)
            for i in range(count)
        ]
        return Critics(torsos, outputs, name=name)

    def first_call(self, observation: Tensors) -> None:
        features, action = self.policy.encoder(observation), tf.zeros((1, self.policy.actions.size))
        for target, source in self.target_pairs():
            for network in (source, target):
                network(features, action) if isinstance(source, Critics) else network(features)
            move_towards(target, source, 1.0)
            target.trainable = False

    def trained_variables(self) -> dict[str, list[keras.Variable]]:
        return {
            "critic": self.critics.trainable_variables + self.policy.encoder.trainable_variables,
            "actor": self.policy.actor.trainable_variables,
        }

    def exploration(self, num_envs: int, rng: np.random.Generator) -> Exploration:
        settings = self.hyperparameters
        return NoisyExploration(
            self.policy.actions, num_envs, rng, settings, lambda: self.env_steps
        )

    def perturb(self, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise = rng.normal(0, self.hyperparameters.noise_std, actions.shape)
        return np.asarray(np.clip(actions + noise, -1, 1))
