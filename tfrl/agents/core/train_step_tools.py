"""What a `train_step` calls, and what a subclass overrides to add a loss."""

from collections.abc import Callable
from typing import ClassVar

import keras
import numpy as np
import tensorflow as tf

from tfrl.errors import TfrlError
from tfrl.policies.encoding import Encoder, Tensors
from tfrl.settings import Linear
from tfrl.training.fused_steps import Batches
from tfrl.training.updater import Updater


class TrainStepTools:
    """The part of an agent that new algorithms build on."""

    log_keys: ClassVar[tuple[str, ...]] = ("loss",)  # The scalars that `train_step` logs.

    seed: int
    updater: Updater
    critic_encoder: Encoder | None = None  # Of the keys that are `critic_only`.

    def make_auxiliary_network(self, num_features: int) -> keras.layers.Layer | None:
        """Override it to return a built network, which becomes `self.auxiliary_network`.

        It is saved with the agent, trained through `auxiliary_loss`, and left out of exports.

        Args:
            num_features: The width of the encoder's output.
        """
        return None

    def auxiliary_loss(self, batch: Batches, features: tf.Tensor) -> tf.Tensor | float:
        """Override it to return a scalar, which is added to the loss that trains the encoder.

        Args:
            batch: What `train_step` got. A replay buffer's rewards are in the critic's units.
            features: The encoder's output `[B, F]` for `batch.observation`.
        """
        return 0.0

    def critic_features(
        self, features: tf.Tensor, observation: Tensors, training: bool = False
    ) -> tf.Tensor:
        """What critics read: the policy's `features`, then those of any `critic_only` keys.

        Args:
            features: `[B, F]`, from the policy's encoder.
            observation: The observation that they are of.
            training: As for any Keras layer.
        """
        if self.critic_encoder is None:
            return features
        return tf.concat([features, self.critic_encoder(observation, training=training)], axis=1)

    def log(self, key: str, value: tf.Tensor) -> None:
        """Anywhere within a train step, reports a scalar under one of `log_keys`.

        Args:
            key: Its name in the logs. An epoch reports the mean over its train steps.
            value: It stands until it is logged again, also through steps that skip this call.
        """
        if key not in self.log_keys:
            raise TfrlError(f"To log {key!r}, add it to log_keys, which are {self.log_keys}.")
        self.updater.recorded.record({key: value})

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor, *names: str) -> None:
        """Takes a gradient step on `loss` with the optimizers named, such as "actor" or "critic".

        It adds the regularisers and `add_loss` terms of the layers that they train, averages the
        gradient over workers, and clips it.

        Args:
            tape: The tape under which `loss` was computed.
            loss: A scalar.
            *names: The optimizers.
        """
        self.updater.descend(tape, loss, names)

    def every(self, period: int, update: Callable[[], object]) -> None:
        """Within a train step, calls `update` at each `period`-th one."""

        def run() -> None:
            update()

        if period == 1:
            run()
        else:
            tf.cond(self.updater.counters.updates % period == 0, run, lambda: None)

    def scheduled(self, setting: float | Linear) -> tf.Tensor:
        """Within a train step, the present value of a hyperparameter that may be a `Linear`."""
        return self.updater.schedules.current(setting)

    def step_seed(self, stream: int) -> tf.Tensor:
        """A seed for stateless random operations, from the agent's seed, rank and update count.

        Args:
            stream: Draws with different numbers are independent. The built-in agents use 0 to 2.
        """
        entropy = self.updater.replicas.own_seed(self.seed, stream)
        base = np.random.SeedSequence(entropy).generate_state(1)[0] >> 1
        return tf.stack([int(base), tf.cast(self.updater.counters.updates % 2**31, tf.int32)])
