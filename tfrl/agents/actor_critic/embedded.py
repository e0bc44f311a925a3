"""Giving an actor and its critics learned embeddings, and training those."""

from typing import Self

import keras
import pydantic
import tensorflow as tf

from tfrl.agents.actor_critic.base import ActorCritic, ActorCriticSettings, Features
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError
from tfrl.memory.replay import Batch
from tfrl.networks.critics import Critics, polyak_update, takes_two_inputs
from tfrl.networks.embeddings import ActorInputs, EmbeddingCritics, Embeddings
from tfrl.networks.torsos import Stack, mlp
from tfrl.policies.encoding import Tensors
from tfrl.settings import Sizes, setting
from tfrl.training.updater import VariableGroups


class EmbeddingSettings(ActorCriticSettings):
    embedding_units: Sizes = setting(
        (), "Layers of TD7's learned embeddings (SALE), of which the last is their size. (): none."
    )

    @pydantic.model_validator(mode="after")
    def _embeds_one_observation(self) -> Self:
        if self.embedding_units and (self.recurrent or self.critic_only):
            raise TfrlError(
                "embedding_units cannot be used with recurrent or critic_only, as the actor and "
                "the critics share one embedding of each observation. Set embedding_units=[]."
            )
        return self


class EmbeddedActorCritic(ActorCritic):
    """Only `embeddings` is trained to predict. The actor and the critics read slow copies of it.

    So their inputs drift slowly, and a target network's copy lags as its other weights do.
    """

    hyperparameters: EmbeddingSettings

    def update_critics(self, batch: Batch[tf.Tensor]) -> tuple[Features, Tensors]:
        features, logs = super().update_critics(batch)
        if self.hyperparameters.embedding_units:
            next_features = self.encode(batch.next_observation, {}).critic
            with tf.GradientTape() as tape:
                loss = self.embeddings.prediction_error(
                    features.critic, batch.action, next_features
                )
            self.descend(tape, loss, "embedding")
        return features, logs

    def update_targets(self) -> None:
        super().update_targets()
        for copy, source in self._embedding_pairs():
            polyak_update(copy, source, self.hyperparameters.tau)

    def _embedding_pairs(self) -> list[tuple[keras.layers.Layer, keras.layers.Layer]]:
        if not isinstance(self.critics, EmbeddingCritics):
            return []
        actors = self.policy.actor.steps[0].state
        return [(self.critics.embeddings, self.embeddings), (actors, self.embeddings.state)]

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        super().make_networks(observations, actions)
        if self.hyperparameters.embedding_units:
            self.embeddings = Embeddings(self._make_map(), self._make_map(), "embeddings")

    def _make_map(self) -> Stack:
        *hidden, size = self.hyperparameters.embedding_units
        return Stack([mlp(hidden, self.hyperparameters.activation), keras.layers.Dense(size)])

    def make_actor(self, actions: ActionLayout, name: str, *, copy: bool) -> Stack:
        actor = super().make_actor(actions, name, copy=copy)
        if units := self.hyperparameters.embedding_units:
            return Stack([ActorInputs(self._make_map(), units[0]), *actor.steps], name=name)
        return actor

    def _join_critics(self, torsos: list[keras.layers.Layer], outputs: int, name: str) -> Critics:
        if not (units := self.hyperparameters.embedding_units):
            return super()._join_critics(torsos, outputs, name)
        if any(takes_two_inputs(torso) for torso in torsos):
            raise TfrlError(
                "With embedding_units, critic_network gets the embeddings in one input, not the "
                "features and the action in two. Give it one input, or set embedding_units=[]."
            )
        embeddings = Embeddings(self._make_map(), self._make_map())
        return EmbeddingCritics(torsos, outputs, name, embeddings=embeddings, units=units[0])

    def build_networks(self, observation: Tensors) -> None:
        if self.hyperparameters.embedding_units:
            features = self.encode(observation, {}).critic
            for network in (self.embeddings, self.critics):
                network(features, tf.zeros((1, self.policy.actions.size)))
            self.policy.actor(features)
            for copy, source in self._embedding_pairs():
                polyak_update(copy, source, 1.0)
        super().build_networks(observation)

    def trained_variables(self) -> VariableGroups:
        groups = super().trained_variables()
        if not self.hyperparameters.embedding_units:
            return groups
        # Left out here, and not by `trainable`, which unfreezing their owner would set again.
        copied = {id(x) for copy, _ in self._embedding_pairs() for x in copy.weights}
        groups = {name: [x for x in own if id(x) not in copied] for name, own in groups.items()}
        return groups | {"embedding": self.embeddings.trainable_variables}
