"""What the agents that learn from data share: `for_data`, and a `fit` that takes it."""

import functools
import numbers
from collections.abc import Sequence
from typing import Any, Self, cast

import keras
import numpy as np
import tensorflow as tf

from tfrl import presets
from tfrl.agents.core.agent import Agent
from tfrl.agents.core.off_policy import OffPolicy
from tfrl.agents.core.overrides import Overrides
from tfrl.agents.core.settings import AgentSettings
from tfrl.data import sources
from tfrl.data.dataset import Dataset
from tfrl.data.inference import spaces_of
from tfrl.data.sampling import Sampler, split_episodes
from tfrl.data.sources import Data
from tfrl.distribute import replicas
from tfrl.envs.info_keys import InfoKeys, check_info_keys
from tfrl.envs.opening import EnvLike
from tfrl.envs.spaces import Space
from tfrl.errors import TfrlError
from tfrl.memory.replay import Batch, MemorySettings
from tfrl.networks.critics import action_features
from tfrl.policies.encoding import Tensors
from tfrl.settings import Config, Count, naming_unknown_arguments, setting
from tfrl.training.data_rounds import DataRounds, HeldOutLosses
from tfrl.training.keras_callbacks import Callback
from tfrl.training.plan import Epochs, ValidationPlan
from tfrl.training.streams import LEARNING

# Settings that need the environment, or a replay buffer.
_ONLINE_ONLY = (
    *("hindsight", "prioritized", "recency"),
    *("extend_horizon", "adapt_n_step", "center_rewards"),
)


class OfflineSettings(AgentSettings):
    batch_size: Count = setting(256, "Transitions in each update.")


class Offline(Agent):
    """`train_step` takes a `Batch`. One that is also `OffPolicy` can go on in an environment."""

    hyperparameters: OfflineSettings

    def held_out_losses(self, batch: Batch[tf.Tensor]) -> Tensors:
        """The "loss" of a train step on `batch`, and any other scalars. It changes nothing."""
        raise NotImplementedError

    @classmethod
    def data_preset(cls, observation_space: Space, action_space: Space) -> Config:
        """The settings that `for_data` starts from."""
        return cls._known_settings(presets.for_data(observation_space, action_space))

    @classmethod
    def for_data(
        cls,
        data: Data,
        observation_space: Space | None = None,
        action_space: Space | None = None,
        **overrides: Any,
    ) -> Self:
        """Makes an agent for `data`, with defaults that suit its spaces.

        Args:
            data: A Minari dataset, as an object, a directory or an id; D4RL's arrays, as a mapping
                or in an .npz or HDF5 file; or a `tfrl.Table`.
            observation_space: By default, the one that the data states, or that its arrays suggest.
            action_space: Likewise. Inferred bounds are the least and greatest action in the data.
            **overrides: Any keyword of the constructor, which then replaces the preset's value.
        """
        log = sources.read(data)
        spaces = spaces_of(log, observation_space, action_space)
        agent = cls(*spaces, **presets.override(cls.data_preset(*spaces), overrides))
        agent._dataset(log)  # Refuses what `fit` would.
        agent._given.overrides = Overrides.split(overrides, cls.Hyperparameters)
        return agent

    @naming_unknown_arguments
    def fit(
        self,
        data: Data | EnvLike,
        *,
        epochs: int | None = None,
        steps_per_epoch: int = 10_000,
        steps: int | None = None,
        num_envs: int | None = None,
        validation_split: float = 0.1,
        validation_env: EnvLike | None = None,
        validation_episodes: int | None = None,
        info_keys: InfoKeys | None = None,
        callbacks: Sequence[Callback] | None = None,
        verbose: int | str = "auto",
        initial_epoch: int = 0,
    ) -> keras.callbacks.History:
        """Trains on `data`, where a step is one update. A second call continues.

        Args:
            data: As for `for_data`. TD3BC and IQL also take an environment, as other agents do.
            epochs: The epoch to stop at. By default one is run, or as many as `steps` needs.
            steps_per_epoch: Updates in an epoch.
            steps: Stop after this many updates, even within an epoch.
            num_envs: With an environment, how many to make.
            validation_split: The share of the episodes that is held out, for `val_loss` and
                `val_action_error`. It is rounded to whole episodes.
            validation_env: Where to play episodes after each epoch, for true scores.
            validation_episodes: How many. By default 50 for goal environments, else 10.
            info_keys: Entries of the validation's `info` to log, as in `Agent.fit`.
            callbacks: Keras callbacks. To them, a batch is one round of up to 50 updates.
            verbose: 0 for silence, 1 for a progress bar, 2 for a line an epoch.
            initial_epoch: The number of the first epoch, counted from 0.

        Returns:
            Keras's `History`, with one entry an epoch under each log key.
        """
        length = Epochs.of(epochs, steps_per_epoch, steps, initial_epoch)
        is_online = isinstance(self, OffPolicy) and not sources.is_data(data)
        env = cast(EnvLike, data) if is_online else None
        plan = ValidationPlan.of(env, validation_env, validation_episodes, self.observation_space)
        keys = check_info_keys(info_keys)
        if env is not None:
            with self._calling(callbacks, verbose) as every:
                self._run.fit(env, num_envs, length, plan, self, every, replicas.join(), keys)
            return self.history
        if not isinstance(validation_split, numbers.Real) or not 0 <= validation_split < 1:
            raise TfrlError(
                f"validation_split must be from 0 to below 1; got {validation_split!r}."
            )
        if keys and plan.env is None:
            raise TfrlError("info_keys come from an environment. Pass one as validation_env.")
        with self._calling(callbacks, verbose) as every:
            dataset = self._dataset(cast(Data, data))
            terms = {"data": dataset.log.fingerprint, "validation_split": float(validation_split)}
            begin = functools.partial(self._begin, dataset, validation_split)
            self._run.fit_data(begin, terms, length, plan, self, every, self._workers(), keys)
        return self.history

    def _workers(self) -> replicas.Replicas:
        return replicas.join()

    def _dataset(self, data: Data) -> Dataset:
        name, settings = type(self).__name__, self.hyperparameters
        if callable(data) or hasattr(data, "step"):
            raise TfrlError(f"{name} learns from data. For an environment, see `tfrl.warm_start`.")
        if used := [key for key in _ONLINE_ONLY if getattr(settings, key, None)]:
            raise TfrlError(
                f"{name} cannot learn from data with {' or '.join(used)}. Leave that out, and make "
                "the agent with `for_data`."
            )
        log = sources.read(data)
        if isinstance(self, OffPolicy):
            log.require(name)
        dataset = Dataset(log, self.policy.observations, self.policy.actions)
        if isinstance(self, OffPolicy):
            dataset.require_outcomes()
        return dataset

    def _begin(self, data: Dataset, held_out: float) -> tuple[DataRounds, HeldOutLosses | None]:
        """Takes the data's statistics. It is called once the workers have agreed on a seed."""
        settings, updater = self.hyperparameters, self.updater
        own, held = split_episodes(len(data.ends), held_out)
        n_step = 0
        if isinstance(settings, MemorySettings):
            n_step = settings.return_steps(settings.gamma, int(np.max(data.ends - data.starts)))
        sampler = functools.partial(
            Sampler,
            data,
            gamma=settings.gamma,
            n_step=n_step,
            clip_rewards=settings.clip_rewards,
        )
        seed = updater.replicas.own_seed(self.seed, LEARNING, self.updates)
        training = sampler(own, np.random.default_rng(seed))
        if self.provenance.data != data.log.fingerprint:
            self.provenance.data = data.log.fingerprint
            for observations in data.all_observations():
                updater.observe(observations)
        reward_range = training.reward_range()
        self._run.diagnostics.observe_rewards(reward_range)
        if isinstance(self, OffPolicy):
            self.observe_rewards(reward_range, bool(data.terminated.any()))
        rounds = DataRounds(training, settings.batch_size, updater)
        if not len(validating := sampler(held, np.random.default_rng(0))):
            return rounds, None
        return rounds, HeldOutLosses(validating, settings.batch_size, self._held_out_logs)

    def _held_out_logs(self, batch: Batch[tf.Tensor]) -> Tensors:
        """`action_error` is a squared distance in [-1, 1], or the share of other choices."""
        layout, (ours, _) = self.policy.actions, self.policy.exploit(batch.observation, {})
        gaps = action_features(layout, ours) - action_features(layout, batch.action)
        # Two one-hot codes differ in two places.
        shares = np.concatenate(
            [
                np.ones(part.leaf.size) if part.counts is None else np.full(part.counts.sum(), 0.5)
                for part in layout.parts
            ]
        )
        error = tf.reduce_mean(tf.reduce_sum(gaps**2 * shares, axis=1)) / layout.size
        return {"loss": self.held_out_losses(batch)["loss"], "action_error": error}
