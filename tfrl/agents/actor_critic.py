"""What DDPG, TD3, SAC and TQC share: their networks, their memory, and the order of an update."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import keras
import numpy as np
import pydantic
import tensorflow as tf

from tfrl.agents.base import LEARNING, Agent
from tfrl.agents.model import ModelSettings
from tfrl.envs.goals import GoalRules
from tfrl.envs.groups import EnvGroup
from tfrl.envs.layout import ActionLayout, ObservationLayout
from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError, warn
from tfrl.memory.hindsight import Hindsight, HindsightReplay, check_goal_layout
from tfrl.memory.replay import Batch, Replay
from tfrl.networks.critics import Critics, move_towards
from tfrl.networks.statistics import RewardScale
from tfrl.networks.torsos import Stack, fresh_copy, head, mlp
from tfrl.ops import losses
from tfrl.ops.targets import td_target
from tfrl.policies.continuous import Policy
from tfrl.policies.encoding import Encoder
from tfrl.settings import Count, NonNegative, Positive, Rate, setting
from tfrl.training.replay_learner import ReplayLearner, ReplaySettings
from tfrl.training.updates import Logs

_SATURATED = 0.99  # An action this near its bound has almost no gradient.
_SATURATION_WARNING = 0.9


class ActorCriticSettings(ModelSettings, ReplaySettings):
    tau: Rate = setting(0.005, "How far target networks move, each time the actor is updated.")
    policy_delay: Count = setting(1, "Critic updates for each update of the actor and the targets.")
    action_penalty: NonNegative = setting(0.0, "Weight of mean(action²) in the actor's loss.")
    normalization: Literal["layer", "batch"] | None = setting(
        None, "Normalisation after each hidden layer of the critics."
    )
    hindsight: Hindsight | None = setting(
        None, 'Hindsight replay: "future", "final", "episode", None, or a tfrl.Hindsight.'
    )
    clip_targets: bool | None = setting(
        None, "Keep targets within what the rewards seen allow. None: on with hindsight."
    )
    scale_rewards: bool | None = setting(
        None, "Learn in units of the rewards' range. None: on with hindsight."
    )
    normalize_observations: bool | None = setting(
        None, "Standardise observations and goals inside the policy. None: on with hindsight."
    )
    observation_min_std: Positive = setting(1e-8, "Least deviation that standardising divides by.")
    observation_clip: Positive = setting(5.0, "Limit on standardised observations.")
    relative_goal: bool = setting(False, "Add desired_goal - achieved_goal to the inputs.")

    @pydantic.field_validator("hindsight", mode="before")
    @classmethod
    def _strategy_alone(cls, value: Any) -> Any:
        return Hindsight(strategy=value) if isinstance(value, str) else value

    @pydantic.model_validator(mode="after")
    def _bounded_returns(self) -> Self:
        if self.clip_targets and self.gamma == 1:
            raise TfrlError("clip_targets needs gamma below 1, as returns have no bounds at 1.")
        return self

    def is_on(self, name: str) -> bool:
        """The value of a switch that by default follows `hindsight`."""
        value = getattr(self, name)
        return self.hindsight is not None if value is None else bool(value)


class ActorCritic(Agent):
    """Subclasses give `targets`, `update_actor` and `value`. Values are in `rewards`' units."""

    network_names = ("actor_network", "critic_network", "encoder")
    log_keys: ClassVar[tuple[str, ...]] = (
        *("loss", "critic_loss", "q_value"),
        *("actor_loss", "action_saturation"),  # From here on: what `update_actor` returns.
    )
    policy_class: ClassVar[type[Policy]] = Policy
    _learner: ReplayLearner | None = None
    _has_warned = False

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        """One update, on a batch whose leading axis is [B]."""
        batch = batch._replace(reward=self.rewards.reward(batch.reward, batch.discount))
        targets = self.targets(batch, self.policy.encoder(batch.next_observation))  # [B, M]
        with tf.GradientTape() as tape:
            features = self.policy.encoder(batch.observation, training=True)
            values = self.critics(features, batch.action, training=True)  # [B, N, Q]
            critic_loss = tf.reduce_mean(self.critic_loss(values, targets))
        self.descend("critic", tape, critic_loss)

        def update_actor_and_targets() -> dict[str, tf.Tensor]:
            logs = self.update_actor(features)  # Only the critics train the encoder.
            for target, source in self.target_pairs():
                move_towards(target, source, self.hyperparameters.tau)
            return logs

        logs = self._every(self.hyperparameters.policy_delay, update_actor_and_targets)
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

    def update_actor(self, features: tf.Tensor) -> dict[str, tf.Tensor]:
        raise NotImplementedError

    def bootstrap(self, batch: Batch, next_values: tf.Tensor, bonus: Any = None) -> tf.Tensor:
        """reward + discount * (next_values [B, M] + bonus [B]), clipped if that is asked for."""
        gamma = self.hyperparameters.gamma
        bonus = tf.zeros_like(batch.reward) if bonus is None else bonus
        targets = td_target(batch.reward, batch.discount, next_values + bonus[:, None])
        if gamma == 1 or not self.hyperparameters.is_on("clip_targets"):
            return targets
        # A bonus is a reward at every later step, so it widens the range.
        low, high = self.rewards.bounds()
        low += tf.minimum(tf.reduce_min(bonus), 0.0) * gamma / (1 - gamma)
        high += tf.maximum(tf.reduce_max(bonus), 0.0) * gamma / (1 - gamma)
        return tf.stop_gradient(tf.clip_by_value(targets, low, high))

    def action_cost(self, action: tf.Tensor) -> tf.Tensor:
        return self.hyperparameters.action_penalty * tf.reduce_mean(tf.square(action))

    def actor_logs(self, loss: tf.Tensor, action: tf.Tensor) -> dict[str, tf.Tensor]:
        saturation = tf.reduce_mean(tf.cast(tf.abs(action) > _SATURATED, tf.float32))
        return {"actor_loss": loss, "action_saturation": saturation}

    def _every(self, period: int, update: Callable[[], dict[str, Any]]) -> dict[str, tf.Tensor]:
        """Calls `update` at each `period`-th step. The steps between repeat its last logs."""
        if period == 1:
            return update()
        keys, held = self.log_keys[3:], self.counters.actor_logs

        def run() -> None:
            logs = update()
            held.assign(tf.stack([logs[key] for key in keys]))

        tf.cond(self.counters.updates % period == 0, run, lambda: None)
        return dict(zip(keys, tf.unstack(held), strict=True))

    def critic_shape(self) -> tuple[int, int]:
        """How many critics there are, and how many outputs each has."""
        return 2, 1

    def target_pairs(self) -> list[tuple[keras.layers.Layer, keras.layers.Layer]]:
        return [(self.target_critics, self.critics)]

    def build_networks(self) -> None:
        settings = self.hyperparameters
        observations = ObservationLayout(self.observation_space)
        actions = ActionLayout(self.action_space)
        if settings.hindsight is not None:
            check_goal_layout(observations)
        encoder = Encoder(
            observations,
            network=self.given.encoder,
            normalize=settings.is_on("normalize_observations"),
            min_std=settings.observation_min_std,
            clip=settings.observation_clip,
            relative_goal=settings.relative_goal,
        )
        actor = self.make_actor(actions, self.given.actor_network)
        self.policy = self.policy_class(observations, actions, encoder, actor, name="policy")
        self.critics = self._make_critics(self.given.critic_network, "critics")
        self.target_critics = self._make_critics(None, "target_critics")
        self.rewards = RewardScale(settings.gamma, settings.is_on("scale_rewards"), name="rewards")
        self.counters.actor_logs = tf.Variable(tf.zeros(len(self.log_keys) - 3))
        self.build_extras()

        blank = {leaf.name: tf.zeros((1, *leaf.shape), leaf.dtype) for leaf in observations.leaves}
        try:
            self.policy(blank)
            features, action = encoder(blank), tf.zeros((1, actions.size))
            for target, source in self.target_pairs():
                inputs = (features, action) if isinstance(source, Critics) else (features,)
                if source(*inputs).shape != target(*inputs).shape:
                    raise ValueError("its copy gives another shape")
                move_towards(target, source, 1.0)
                target.trainable = False
        except (ValueError, tf.errors.InvalidArgumentError) as error:
            raise TfrlError(
                "A network does not fit. `actor_network` takes the features [B, F]; "
                f"`critic_network` takes them joined with the action, [B, F + {actions.size}], or "
                "as two inputs; `encoder` takes images [B, H, W, C], or the features if there are "
                f"none. Leave out `keras.Input`, and the sizes are found for you. {error}"
            ) from error

    def build_extras(self) -> None:
        """Creates what only some agents have."""

    def _torso(self, name: str, own: Any, normalization: str | None) -> keras.layers.Layer:
        """`own`; else a new network like the user's, or like the settings say."""
        template, settings = getattr(self.given, name), self.hyperparameters
        if template is None:
            return mlp(settings.hidden_units, settings.activation, normalization)
        return fresh_copy(template) if own is None else own

    def make_actor(self, actions: ActionLayout, own: Any = None, name: str = "actor") -> Stack:
        outputs = actions.size * self.policy_class.outputs_per_action
        return Stack([self._torso("actor_network", own, None), head(outputs)], name=name)

    def _make_critics(self, own: Any, name: str) -> Critics:
        count, outputs = self.critic_shape()
        torsos = [
            self._torso("critic_network", None if i else own, self.hyperparameters.normalization)
            for i in range(count)
        ]
        return Critics(torsos, outputs, name=name)

    def trained_variables(self) -> dict[str, list[keras.Variable]]:
        return {
            "critic": self.critics.trainable_variables + self.policy.encoder.trainable_variables,
            "actor": self.policy.actor.trainable_variables,
        }

    def learner_for(self, envs: EnvGroup) -> ReplayLearner:
        settings, policy = self.hyperparameters, self.policy
        rules = settings.hindsight and GoalRules.of(envs.example())
        if self._learner is None:
            acting, drawing = np.random.default_rng([self.seed, LEARNING, self.env_steps]).spawn(2)
            shape = (policy.observations, policy.actions.size, settings.buffer_size)
            memory = (
                HindsightReplay(*shape, settings.gamma, drawing, settings.hindsight, rules)
                if rules
                else Replay(*shape, settings.gamma, drawing)
            )
            self._learner = ReplayLearner(self, settings, memory, acting)
        self._learner.attach(envs.size, self.jit_compile)
        if isinstance(self._learner.memory, HindsightReplay):
            self._learner.memory.rules = rules  # The old environments' rules went with them.
        return self._learner

    def observe(self, observation: Arrays) -> None:
        """Adds new observations to the running statistics."""
        if self.policy.encoder.normalizer is not None and len(next(iter(observation.values()))):
            self.calls.update_statistics(observation)

    def prepare_updates(self, batches: Batch) -> Callable[[], Logs]:
        settings, update = self.hyperparameters, super().prepare_updates(batches)
        if not (settings.is_on("clip_targets") or settings.is_on("scale_rewards")):
            return update

        def measure_and_update() -> Logs:
            self.rewards.update(batches.reward)
            return update()

        return measure_and_update

    def _unit_actions(self, observation: Arrays, deterministic: bool = True) -> np.ndarray:
        actions = super()._unit_actions(observation, deterministic)
        if deterministic:
            return actions
        noise = self.calls.rng.normal(0, self.hyperparameters.noise_std, actions.shape)
        return np.asarray(np.clip(actions + noise, -1, 1))

    def diagnose(self, logs: Logs) -> None:
        if logs["action_saturation"] > _SATURATION_WARNING and not self._has_warned:
            self._has_warned = True
            warn(
                f"{logs['action_saturation']:.0%} of the policy's actions are at their bounds, "
                "where the actor gets almost no gradient. Unless the task calls for that, try a "
                "larger action_penalty, a smaller learning_rate, or normalize_observations=True."
            )
