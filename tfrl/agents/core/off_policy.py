"""What the agents with a replay buffer share: the buffer, hindsight, and the critics' units."""

from typing import Self

import numpy as np
import pydantic
import tensorflow as tf

from tfrl.agents.core.agent import Agent
from tfrl.agents.core.settings import AgentSettings
from tfrl.data import sources
from tfrl.data.dataset import Dataset
from tfrl.envs.actions import ActionLayout
from tfrl.envs.goals import GoalRules
from tfrl.envs.groups import EnvGroup
from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError
from tfrl.memory.hindsight import DESIRED, Hindsight, HindsightReplay, check_goal_layout
from tfrl.memory.recurrence import with_action
from tfrl.memory.replay import Batch, History, Replay
from tfrl.memory.sequences import HindsightSequenceReplay, SequenceReplay
from tfrl.networks.statistics import RewardScale
from tfrl.ops.targets import td_target
from tfrl.policies.encoding import Encoder, Tensors
from tfrl.settings import Positive, setting
from tfrl.training.actor import Actor
from tfrl.training.learners.replay import ReplayLearner, ReplaySettings
from tfrl.training.streams import LEARNING


class OffPolicySettings(AgentSettings, ReplaySettings):
    hindsight: Hindsight | None = setting(
        None, 'Hindsight experience replay: "future", "final", "episode", or a tfrl.Hindsight.'
    )
    clip_targets: bool | None = setting(
        None, "Clip TD targets to the returns that the rewards seen allow. None: with hindsight."
    )
    scale_rewards: bool | None = setting(
        None, "Train on rewards divided by their range so far. None: only with hindsight."
    )
    reward_span: Positive = setting(1.0, "The width to which scale_rewards brings that range.")
    center_rewards: bool = setting(
        False, "Reward centring: the critic learns values relative to their running average."
    )

    @pydantic.field_validator("hindsight", mode="before")
    @classmethod
    def _strategy_alone(cls, value: object) -> object:
        return {"strategy": value} if isinstance(value, str) else value

    @pydantic.model_validator(mode="after")
    def _bounded_returns(self) -> Self:
        if self.clip_targets and self.gamma == 1:
            raise TfrlError("clip_targets needs gamma below 1, as returns have no bounds at 1.")
        return self

    @pydantic.model_validator(mode="after")
    def _demonstrations_have_no_state(self) -> Self:
        if self.recurrent and self.demonstrated_rows:
            raise TfrlError(
                "recurrent cannot be used with demonstrations, which lack the policy's state at "
                "each step. Stack the last few observations with a wrapper instead."
            )
        return self

    @property
    def relabelled_keys(self) -> tuple[str, ...]:
        return (DESIRED,) if self.hindsight else ()

    def _or_with_hindsight(self, switch: bool | None) -> bool:
        return self.hindsight is not None if switch is None else switch

    @property
    def normalizes_observations(self) -> bool:
        return self._or_with_hindsight(self.normalize_observations)

    @property
    def clips_targets(self) -> bool:
        return self._or_with_hindsight(self.clip_targets)

    @property
    def scales_rewards(self) -> bool:
        return self._or_with_hindsight(self.scale_rewards)


class OffPolicy(Agent):
    """`train_step` takes a `Batch`. For priorities, it returns each row's `errors` with its logs.

    Values are in the units of `rewards`.
    """

    hyperparameters: OffPolicySettings
    rewards: RewardScale

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        settings = self.hyperparameters
        if settings.hindsight is not None:
            check_goal_layout(observations, settings.hindsight)
        self.rewards = RewardScale(
            settings.gamma,
            settings.scales_rewards,
            span=settings.reward_span,
            extends_horizon=settings.extend_horizon,
            centers=settings.center_rewards,
        )

    def needs_td_errors(self) -> bool:
        return self.hyperparameters.prioritized

    def in_critic_units(self, batch: Batch[tf.Tensor]) -> Batch[tf.Tensor]:
        """The batch with its rewards scaled as the critics, and `predict_value`, expect."""
        return batch._replace(reward=self.rewards.reward(batch.reward, batch.discount))

    def recall(self, encoder: Encoder, batch: Batch[tf.Tensor]) -> tuple[Tensors, Tensors]:
        """Unrolls the encoder's memory over the batch's history. Without one, both are empty.

        Returns:
            The state after each `observation`, for `encoder.joined`, and the state in which each
                `next_observation` is met, for `encoder.step`.
        """
        history, settings = batch.history, self.hyperparameters
        if not isinstance(history, History):
            return {}, {}
        states = encoder.unroll(
            history.observation, history.state, history.restarts, settings.burn_in
        )
        rows = slice(settings.burn_in, settings.burn_in + settings.sequence_length)

        def at_rows(steps: tf.Tensor) -> tf.Tensor:
            sequences = tf.reshape(steps, [*history.restarts.shape, -1])
            return tf.reshape(sequences[:, rows], [-1, steps.shape[1]])

        last = {k: tf.gather(tf.stop_gradient(x), history.last_step) for k, x in states.items()}
        return {k: at_rows(x) for k, x in states.items()}, with_action(last, history.last_action)

    def bootstrap(
        self, batch: Batch[tf.Tensor], next_values: tf.Tensor, bonus: tf.Tensor | None = None
    ) -> tf.Tensor:
        """The TD targets `reward + discount * (next_values + bonus)`, clipped if that is set.

        Args:
            batch: In the critic's units.
            next_values: `[B, M]`, for M estimates of each next value.
            bonus: `[B]`, such as an entropy bonus.
        """
        bonus = tf.zeros_like(batch.reward) if bonus is None else bonus
        targets = td_target(batch.reward, batch.discount, next_values + bonus[:, None])
        if self.hyperparameters.gamma == 1 or not self.hyperparameters.clips_targets:
            return targets
        # A bonus is a reward at every later step, so it widens the range.
        (low, high), gamma = self.rewards.bounds(), self.rewards.gamma
        low += tf.minimum(tf.reduce_min(bonus), 0.0) * gamma / (1 - gamma)
        high += tf.maximum(tf.reduce_max(bonus), 0.0) * gamma / (1 - gamma)
        return tf.stop_gradient(tf.clip_by_value(targets, low, high))

    def observe_rewards(self, rewards: np.ndarray, terminates: bool) -> None:
        """Takes the one-step rewards in the batches that are about to be trained on."""
        is_needed = self.hyperparameters.clips_targets or self.hyperparameters.scales_rewards
        if is_needed and (
            change := self.rewards.update(rewards, terminates, self.updater.replicas)
        ):
            self.rescale_values(*change)

    def rescale_values(self, factor: float, shift: float) -> None:
        """Makes each critic and its target give `factor * value + shift`, as in PopArt (van Hasselt
        et al., 2016), so that a change of units keeps what they have learned."""
        raise NotImplementedError

    def make_actor_learner(self, envs: EnvGroup, thread: int) -> tuple[Actor, ReplayLearner]:
        settings, updater = self.hyperparameters, self.updater
        rules = GoalRules.of(envs.example()) if settings.hindsight else None
        seed = updater.replicas.own_seed(self.seed, LEARNING, self.env_steps)
        acting, sampling = np.random.default_rng(seed).spawn(2)
        memory = self._memory(settings, rules, sampling)
        shown = self._demonstrations(rules, sampling)
        has_learned = self.provenance.fine_tuned or self.provenance.data is not None
        if isinstance(memory, HindsightReplay) and (has_learned or self.updates or shown):
            memory.bonus.end()  # It would mislead an agent that has something better to go by.
        learner = ReplayLearner(
            settings, updater, memory, shown, self.rewards, self.observe_rewards
        )
        hold = self.longest_noise_hold()
        actor = Actor(
            self.policy,
            self.make_exploration,
            acting,
            warmup_steps=0 if has_learned else settings.warmup_steps,
            lagged=settings.overlap,
            marks_random=settings.cut_at_random_actions,
            longest_hold=lambda: hold if hold > 1 and learner.return_steps > 1 else 1,
        )
        return actor, learner

    def longest_noise_hold(self) -> int:
        """The most steps for which a stochastic policy keeps its noise, with multi-step returns."""
        return 1

    def _memory(
        self, settings: OffPolicySettings, rules: GoalRules | None, rng: np.random.Generator
    ) -> Replay:
        common = (self.policy.observations, self.policy.actions.size, settings, rng)
        if settings.hindsight and rules:
            kind = HindsightSequenceReplay if settings.recurrent else HindsightReplay
            return kind(*common, settings.hindsight, rules)
        return SequenceReplay(*common) if settings.recurrent else Replay(*common)

    def _demonstrations(self, rules: GoalRules | None, rng: np.random.Generator) -> Replay | None:
        """A buffer of their own, so that none is ever overwritten."""
        settings = self.hyperparameters
        if not (settings.demonstrations and settings.demonstrated_rows):
            return None
        log = sources.read(settings.demonstrations, with_infos=settings.hindsight is not None)
        log.require("the replay buffer's `demonstrations` setting")
        data = Dataset(log, self.policy.observations, self.policy.actions)
        data.require_outcomes()
        changes: dict[str, object] = {"prioritized": False, "recency": 0.0}
        changes["buffer_size"] = int(np.sum(data.stops - data.starts))
        if settings.hindsight:  # A swapped goal is one that the demonstrator was not heading for.
            plain = {"swap_met_goals": 0.0, "movement_bonus_steps": 0}
            changes["hindsight"] = settings.hindsight.model_copy(update=plain)
        memory = self._memory(settings.model_copy(update=changes), rules, rng)
        for episode in data.episodes():
            memory.add(episode)
            self.updater.observe(memory.observations_for_statistics(episode))
        return memory
