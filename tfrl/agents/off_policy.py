"""What the agents with a replay memory share: the memory, hindsight, and the critics' units."""

from typing import Any, Self

import numpy as np
import pydantic
import tensorflow as tf

from tfrl.agents.base import Agent
from tfrl.agents.parts import AgentSettings
from tfrl.envs.goals import GoalRules
from tfrl.envs.groups import EnvGroup
from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError
from tfrl.memory.datasets import read_episodes
from tfrl.memory.hindsight import Hindsight, HindsightReplay, check_goal_layout
from tfrl.memory.replay import Batch, Replay
from tfrl.networks.statistics import RewardScale
from tfrl.ops.targets import td_target
from tfrl.settings import Positive, setting
from tfrl.training.replay_learner import ReplayLearner, ReplaySettings
from tfrl.training.streams import LEARNING, own_seed


class OffPolicySettings(AgentSettings, ReplaySettings):
    hindsight: Hindsight | None = setting(
        None, 'Hindsight replay: "future", "final", "episode", None, or a tfrl.Hindsight.'
    )
    clip_targets: bool | None = setting(
        None, "Keep targets within what the rewards seen allow. None: on with hindsight."
    )
    scale_rewards: bool | None = setting(
        None, "Learn in units of the rewards' range. None: on with hindsight."
    )
    reward_span: Positive = setting(1.0, "How many of the critic's units that range spans.")
    extend_horizon: bool = setting(
        False, "Raise gamma until 1 / (1 - gamma) is a fifth of the longest episode, up to 0.998."
    )

    @pydantic.field_validator("hindsight", mode="before")
    @classmethod
    def _strategy_alone(cls, value: Any) -> Any:
        return {"strategy": value} if isinstance(value, str) else value

    @pydantic.model_validator(mode="after")
    def _bounded_returns(self) -> Self:
        if self.clip_targets and self.gamma == 1:
            raise TfrlError("clip_targets needs gamma below 1, as returns have no bounds at 1.")
        return self


class OffPolicy(Agent):
    """`train_step` takes a `Batch`. For priorities, it returns each row's `errors` with its logs.

    Values are in the units of `rewards`.
    """

    preset_section = "replay"

    def build_networks(self) -> None:
        settings = self.hyperparameters
        if settings.hindsight is not None:
            check_goal_layout(ObservationLayout(self.observation_space), settings.hindsight)
        self.rewards = RewardScale(
            settings.gamma,
            settings.is_on("scale_rewards"),
            span=settings.reward_span,
            extends_horizon=settings.extend_horizon,
            name="rewards",
        )
        super().build_networks()

    def in_critic_units(self, batch: Batch) -> Batch:
        return batch._replace(reward=self.rewards.reward(batch.reward, batch.discount))

    def bootstrap(self, batch: Batch, next_values: tf.Tensor, bonus: Any = None) -> tf.Tensor:
        """reward + discount * (next_values [B, M] + bonus [B]), clipped if that is asked for."""
        bonus = tf.zeros_like(batch.reward) if bonus is None else bonus
        targets = td_target(batch.reward, batch.discount, next_values + bonus[:, None])
        if self.hyperparameters.gamma == 1 or not self.hyperparameters.is_on("clip_targets"):
            return targets
        # A bonus is a reward at every later step, so it widens the range.
        (low, high), gamma = self.rewards.bounds(), self.rewards.gamma
        low += tf.minimum(tf.reduce_min(bonus), 0.0) * gamma / (1 - gamma)
        high += tf.maximum(tf.reduce_max(bonus), 0.0) * gamma / (1 - gamma)
        return tf.stop_gradient(tf.clip_by_value(targets, low, high))

    def observe_rewards(self, rewards: np.ndarray, terminates: bool) -> None:
        """Takes the single steps' rewards in the batches that are about to be trained on."""
        is_needed = any(map(self.hyperparameters.is_on, ("clip_targets", "scale_rewards")))
        if is_needed and (change := self.rewards.update(rewards, terminates)):
            self.rescale_values(*change)

    def rescale_values(self, factor: float, shift: float) -> None:
        """Makes each critic and its target give `factor * value + shift`, as in PopArt (van Hasselt
        et al., 2016), so that a change of units keeps what they have learned."""
        raise NotImplementedError

    def learner_for(self, envs: EnvGroup, worker: int) -> ReplayLearner:
        settings = self.hyperparameters
        rules = settings.hindsight and GoalRules.of(envs.example())
        learners: dict[int, ReplayLearner] = self.counters.learners
        if not learners:
            seed = own_seed(self.seed, LEARNING, self.env_steps)
            acting, drawing = np.random.default_rng(seed).spawn(2)
            memory = self._memory(settings, rules, drawing)
            shown = self._demonstrations(rules, drawing) if settings.demonstrated_rows else None
            learners[worker] = ReplayLearner(self, memory, shown, acting)
        learner = learners[worker]
        learner.attach(envs.size)
        for held in (learner.memory, learner.demonstrations):
            if isinstance(held, HindsightReplay):
                held.rules = rules  # The old environments' rules went with them.
        return learner

    def _memory(self, settings: Any, rules: GoalRules | None, rng: np.random.Generator) -> Replay:
        common = (self.policy.observations, self.policy.actions.size, settings, rng)
        return HindsightReplay(*common, settings.hindsight, rules) if rules else Replay(*common)

    def _demonstrations(self, rules: GoalRules | None, rng: np.random.Generator) -> Replay:
        """A memory of their own, so that none is ever overwritten."""
        settings = self.hyperparameters
        episodes = read_episodes(settings.demonstrations, *self._layouts())
        changes = {"buffer_size": sum(map(len, episodes)), "prioritized": False}
        if rules:  # A swapped goal is one that the demonstrator was not heading for.
            changes["hindsight"] = settings.hindsight.model_copy(update={"swap_met_goals": 0.0})
        memory = self._memory(settings.model_copy(update=changes), rules, rng)
        for episode in episodes:
            memory.add(episode)
            self.observe(memory.inputs_seen(episode))
        return memory
