"""Making an agent's networks: the user's own, or tfrl's as the settings describe them."""

import contextlib
from collections.abc import Iterator, Mapping

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.core.settings import AgentSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.errors import TfrlError
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.fixed_state import building, settle
from tfrl.networks.precision import float32_layers
from tfrl.networks.torsos import Stack, fresh_copy, head, mlp, seeded_initializers
from tfrl.ops import changes
from tfrl.ops.internals import numbering_names_anew
from tfrl.policies.encoding import Encoder
from tfrl.policies.recurrent import Memory
from tfrl.policies.stochastic import StochasticPolicy


class NetworkFactory:
    """`own` has the user's network, or None, for each keyword that can take one."""

    def __init__(self, settings: AgentSettings, own: Mapping[str, object]) -> None:
        self._settings = settings
        self.own: dict[str, keras.layers.Layer | None] = dict(own)
        given = {key: network for key, network in own.items() if network is not None}
        for key, network in given.items():
            if not isinstance(network, keras.layers.Layer):
                raise TfrlError(f"{key} must be a Keras 3 layer or model; got {network!r}.")
            settle(network)
        if len({id(network) for network in given.values()}) < len(given):
            raise TfrlError(f"{' and '.join(given)} must be separate networks. Make one for each.")

    @contextlib.contextmanager
    def tracking_new_weights(self, model: keras.Model) -> Iterator[None]:
        """Around the building of `model`. A graph of the user's may hold any older weight."""
        older = {id(x) for network in filter(None, self.own.values()) for x in network.weights}
        yield
        changes.track(x.value for x in model.policy.weights if id(x) not in older)

    def encoder(
        self,
        layout: ObservationLayout,
        actions: ActionLayout,
        *,
        bottleneck: bool = False,
        like: Encoder | None = None,
    ) -> Encoder:
        """One made `like` another has networks of its own, and shares that one's statistics."""
        network, settings = self.own["encoder"], self._settings
        return Encoder(
            layout.policy_leaves,
            settings,
            network=fresh_copy(network) if like and network else network,
            normalize=settings.normalizes_observations,
            bottleneck=bottleneck,
            like=like,
            memory=Memory(settings, actions, settings.relabelled_keys)
            if settings.recurrent
            else None,
        )

    def critic_encoder(self, layout: ObservationLayout, bottleneck: bool = False) -> Encoder | None:
        """For the leaves that only critics see, if there are any."""
        if not any(leaf.size for leaf in layout.critic_leaves):
            return None
        normalize = self._settings.normalizes_observations
        return Encoder(
            layout.critic_leaves,
            self._settings,
            network=None,
            normalize=normalize,
            bottleneck=bottleneck,
        )

    def stochastic_policy(
        self, observations: ObservationLayout, actions: ActionLayout, initial_std: float
    ) -> StochasticPolicy:
        encoder, outputs = self.encoder(observations, actions), ActionDistribution.sizes(actions)[0]
        actor = Stack([self.torso("actor_network"), head(outputs)], name="actor")
        return StochasticPolicy(
            observations, actions, encoder, actor=actor, initial_std=initial_std
        )

    def torso(
        self, name: str, *, copy: bool = False, normalization: str | None = None
    ) -> keras.layers.Layer:
        """The hidden layers: the user's network `name`, a `copy` with new weights, or an MLP."""
        if (own := self.own[name]) is None:
            return mlp(self._settings.hidden_units, self._settings.activation, normalization)
        return fresh_copy(own) if copy else own


@contextlib.contextmanager
def constructing(model: keras.Model, seed: int) -> Iterator[None]:
    """Networks made in here depend on `seed` alone, and not on Keras's global state."""
    with seeded_initializers(seed), float32_layers(), numbering_names_anew(), building(model):
        yield


@contextlib.contextmanager
def explaining_shapes(actions: ActionLayout) -> Iterator[None]:
    """Around the first call of the networks, which is where a user's own can fail to fit."""
    try:
        yield
    except (ValueError, tf.errors.InvalidArgumentError) as error:
        raise TfrlError(
            "A network does not fit. `actor_network` and `critic_network` take the features "
            "[B, F], but the critic of DDPG, TD3, SAC or TQC takes them joined with the "
            f"action, [B, F + {actions.size}], or as two inputs; `encoder` takes images "
            "[B, H, W, C], or the features if there are none. Leave out `keras.Input`, and "
            f"the sizes are found for you. {error}"
        ) from error


def check_categories(
    observations: ObservationLayout, actions: ActionLayout, limit: int | None
) -> None:
    """Each category takes a row or a column of weights, and a float in every row of a batch."""
    for role, layout in (("observation", observations), ("action", actions)):
        counts = [x.choices[1] - x.choices[0] + 1 for x in layout.leaves if x.choices is not None]
        count = sum(np.sum(each, where=each > 2, dtype=float) for each in counts)
        if limit is not None and count > limit:
            raise TfrlError(
                f"The {role} space {layout.space} has {count:,.0f} categories, and the limit is "
                f"max_categories={limit:,}. Split it into its factors with MultiDiscrete, use a "
                "Box where it is a quantity, or raise that limit if there is memory for it."
            )


def check_auxiliary(network: object) -> None:
    if not (isinstance(network, keras.layers.Layer) and network.built):
        raise TfrlError(
            "make_auxiliary_network must return a Keras layer that is built, so that an optimizer "
            f"can be made for its weights; got {network!r}. Begin a Sequential with keras.Input."
        )
