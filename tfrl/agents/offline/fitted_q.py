"""Fitted Q evaluation: Le et al. (2019), "Batch policy learning under constraints"."""

import dataclasses

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfrl.agents.offline.iql import IQL
from tfrl.data import sources
from tfrl.data.dataset import Dataset
from tfrl.data.log import Columns, Log
from tfrl.data.sources import Data
from tfrl.distribute.replicas import Replicas
from tfrl.envs.spaces import Leaf, assemble
from tfrl.errors import TfrlError
from tfrl.export.interface import Acts
from tfrl.memory.replay import Batch
from tfrl.networks.critics import action_features, polyak_update
from tfrl.ops import losses
from tfrl.policies.encoding import Tensors
from tfrl.settings import Config, Linear, check_integer
from tfrl.training.settings import TrainingSettings
from tfrl.training.updater import VariableGroups

GAMMA = 0.99


class _FittedQ(IQL):
    """IQL's critics, for a fixed policy. An action is a pair: the data's, and the policy's."""

    log_keys = ("loss",)

    def train_step(self, batch: Batch[tf.Tensor]) -> Tensors:
        batch, actions = self.in_critic_units(batch), self.policy.actions
        taken, _ = tf.split(action_features(actions, batch.action), 2, axis=1)
        _, chosen = tf.split(action_features(actions, batch.next_action), 2, axis=1)
        after = self.target_critics(self.encode(batch.next_observation), chosen)
        target = self.bootstrap(batch, tf.reduce_mean(after, axis=1))[:, 0]
        with tf.GradientTape() as tape:
            values = self.critics(self.encode(batch.observation), taken)[:, :, 0]
            loss = tf.reduce_mean(losses.squared_error(values, target))
        self.descend(tape, loss, "critic")
        polyak_update(self.target_critics, self.critics, self.hyperparameters.tau)
        return {"loss": loss}

    def q_value(self, observation: Tensors, state: Tensors, action: tf.Tensor | None) -> tf.Tensor:
        _, chosen = tf.split(action_features(self.policy.actions, action), 2, axis=1)
        values = self.critics(self.encode(observation), chosen)
        return self.rewards.to_return(tf.reduce_mean(values, axis=(1, 2)))

    def build_networks(self, observation: Tensors) -> None:
        pair = action_features(self.policy.actions, tf.zeros((1, self.policy.actions.size)))
        for critics in (self.critics, self.target_critics):
            critics(self.encode(observation), tf.split(pair, 2, axis=1)[0])
        polyak_update(self.target_critics, self.critics, 1.0)

    def _workers(self) -> Replicas:
        """It trains alone, so that one worker can estimate without the others."""
        return Replicas()

    def trained_variables(self) -> VariableGroups:
        return {
            "critic": self.critics.trainable_variables + self.policy.encoder.trainable_variables
        }


def estimate_return(
    policy: Acts, data: Data, *, gamma: float = GAMMA, steps: int | None = None, seed: int = 0
) -> dict[str, float]:
    """Estimates a policy's discounted return from logged episodes, by fitted Q evaluation.

    The estimate is only as good as the data's coverage of what the policy would do.

    Args:
        policy: An agent or a result of `load`, which is not recurrent. It acts deterministically.
        data: As for `for_data`, with rewards and whole episodes.
        gamma: The discount of both results.
        steps: Updates of the Q-function. By default 200 for each step of the horizon, which is
            the longest episode or 1 / (1 - gamma), and at least 2,000.
        seed: For its first weights and its batches.

    Returns:
        `estimated_return`, the mean over the episodes' first observations, and `data_return`, the
            mean that the episodes themselves earned. Both stop where the data's episodes do.
    """
    if not isinstance(policy, Acts) or policy.is_recurrent:
        raise TfrlError("estimate_return takes an agent or a result of `load`, without a memory.")
    log = sources.read(data)
    log.require("estimate_return")
    dataset, gamma = Dataset(log, *policy._layouts()), TrainingSettings(gamma=gamma).gamma
    horizon = min(np.max(dataset.ends - dataset.starts), 1 / (1 - gamma) if gamma < 1 else np.inf)
    steps = max(2000, 200 * round(horizon)) if steps is None else check_integer("steps", steps, 1)
    parts = [leaf.space for leaf in _sensed(dataset)]
    seen = spaces.Tuple([*parts, spaces.Box(0, np.inf, (1,))])
    pair = spaces.Tuple([policy._layouts()[1].space] * 2)
    settings: Config = _FittedQ.data_preset(seen, pair) | {"gamma": gamma, "tau": 0.05, "n_step": 1}
    settings |= {"learning_rate": Linear(start=1e-3, end=1e-5, steps=steps), "average": "weights"}
    paired = _paired(policy, dataset)
    with _FittedQ(seen, pair, seed=seed, **settings) as critic:
        critic.fit(paired, steps=steps, steps_per_epoch=steps, validation_split=0, verbose=0)
        firsts = (
            assemble(space, {path: x[dataset.starts] for path, x in columns.items()})
            for space, columns in ((seen, paired.observations), (pair, paired.actions))
        )
        values = critic.predict_q(*firsts)
    discounted = dataset.reward * gamma ** paired.observations[len(parts),][:, 0].astype(np.float64)
    return {
        "estimated_return": float(values.mean()),
        "data_return": float(discounted.sum() / len(dataset.ends)),
    }


def _sensed(data: Dataset) -> list[Leaf]:
    return [leaf for leaf in data.layout.leaves if leaf.role != "mask"]


def _paired(policy: Acts, data: Dataset) -> Log:
    """The data with each step's number, and with the policy's action beside its own.

    A Q-function that knows the step can end at a time limit, as the data's own returns do.
    """
    layout, actions = policy._layouts()
    inputs = (
        {x.name: one[x.name] for x in layout.acting.leaves} for one in data.all_observations()
    )
    chosen = np.vstack([actions.unscale(policy._checked_step(x, None, True)[0]) for x in inputs])
    step = np.arange(len(data)) - np.repeat(data.starts, data.ends - data.starts)
    seen = [*(data.observation[x.name] for x in _sensed(data)), step[:, None].astype(np.float32)]
    both: Columns = {
        (side, *leaf.path): array if leaf.is_float else np.rint(array)
        for side, vectors in enumerate((data.action, chosen))
        for leaf, array in zip(actions.leaves, actions.scale(vectors).values(), strict=True)
    }
    return dataclasses.replace(
        data.log,
        observations={(place,): array for place, array in enumerate(seen)},
        actions=both,
        terminated=np.ones(len(data.ends), bool),
        finals=None,
        spaces=None,
    )
