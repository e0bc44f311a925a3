"""What a family of agents fills in, and the parts that all families build in the same way."""

import functools
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tfrl._registration import AGENTS
from tfrl.agents.model import AgentModel
from tfrl.agents.model_settings import ModelSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.groups import EnvGroup
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.opening import Vectorization
from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.networks.torsos import fresh_copy, mlp
from tfrl.policies.acting import PolicyCalls
from tfrl.policies.base import Policy
from tfrl.policies.encoding import Encoder, EncoderSettings, Tensors
from tfrl.policies.exploration import Exploration
from tfrl.settings import Count, setting
from tfrl.training.health import Symptoms
from tfrl.training.learner import Learner
from tfrl.training.streams import ACTING


class AgentSettings(EncoderSettings, ModelSettings):
    num_envs: Count = setting(1, "Environments that `fit` makes and steps together.")
    vectorization: Vectorization = setting(
        "serial", "Step them in turn, in threads (if they release the GIL), or in processes."
    )
    collect_steps: Count = setting(1, "Environment steps between rounds of updates.")
    clip_rewards: bool = setting(False, "Learn from rewards clipped to -1 to 1. Scores are not.")
    max_categories: Count | None = setting(
        2**17, "Limit on the values of discrete observations, and on discrete actions, in all."
    )

    def is_on(self, name: str) -> bool:
        """The value of a switch that by default follows `hindsight`."""
        value = getattr(self, name)
        return getattr(self, "hindsight", None) is not None if value is None else bool(value)


class AgentParts(AgentModel):
    """Subclasses give `make_networks`, `learner_for` and `value`."""

    preset_section: ClassVar[str] = "all"  # Its subclasses use this section of a preset too.
    saturation_remedy: ClassVar[str] = ""
    policy: Policy

    @classmethod
    def preset_sections(cls) -> list[str]:
        kinds = [kind for kind in reversed(cls.__mro__) if "preset_section" in vars(kind)]
        return [vars(kind)["preset_section"] for kind in kinds]

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        """A file from before there was a limit on categories is held to none."""
        return super().from_config({"max_categories": None} | config, custom_objects)

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        """Creates `policy`, and every other network."""
        raise NotImplementedError

    def first_call(self, observation: Tensors) -> None:
        """Calls the networks other than `policy`, which builds them, and copies any targets."""

    def learner_for(self, envs: EnvGroup, worker: int) -> Learner:
        """The agent's side of the training loop, made ready for these environments."""
        raise NotImplementedError

    def value(self, observation: Tensors) -> tf.Tensor:
        """The discounted return [B] that the agent expects, in the environment's units."""
        raise NotImplementedError

    def exploration(self, num_envs: int, rng: np.random.Generator) -> Exploration:
        """What is done to the policy's actions while collecting."""
        return Exploration(self.policy.actions, num_envs, rng)

    def perturb(self, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The same for `act(deterministic=False)`, where one call knows nothing of the last."""
        return self.exploration(len(actions), rng)(actions, np.ones(len(actions), bool))

    def build_networks(self) -> None:
        self.symptoms = Symptoms()
        observations = ObservationLayout(self.observation_space)
        actions = ActionLayout(self.action_space)
        for kind in type(self).__mro__:
            if kind.__module__.startswith("tfrl.") and kind.__name__ in AGENTS:
                actions.require(AGENTS[kind.__name__].actions, type(self).__name__)
        _check_categories(observations, actions, self.hyperparameters.max_categories)
        self.make_networks(observations, actions)
        blank = {leaf.name: tf.zeros((1, *leaf.shape), leaf.dtype) for leaf in observations.leaves}
        try:
            self.policy(blank)
            self.policy.initialize()
            self.first_call(blank)
        except (ValueError, tf.errors.InvalidArgumentError) as error:
            raise TfrlError(
                "A network does not fit. `actor_network` and `critic_network` take the features "
                "[B, F], but the critic of DDPG, TD3, SAC or TQC takes them joined with the "
                f"action, [B, F + {actions.size}], or as two inputs; `encoder` takes images "
                "[B, H, W, C], or the features if there are none. Leave out `keras.Input`, and "
                f"the sizes are found for you. {error}"
            ) from error

    def make_encoder(
        self, layout: ObservationLayout, *, bottleneck: bool = False, like: Encoder | None = None
    ) -> Encoder:
        """One made `like` another has networks of its own, and shares that one's statistics."""
        settings, network = self.hyperparameters, self.given.encoder
        return Encoder(
            layout,
            settings,
            network=fresh_copy(network) if like and network else network,
            normalize=settings.is_on("normalize_observations"),
            bottleneck=bottleneck,
            like=like,
        )

    def make_torso(
        self, name: str, *, copy: bool = False, normalization: str | None = None
    ) -> keras.layers.Layer:
        """The user's network `name`, or a new one like it; else one as the settings say."""
        own, settings = getattr(self.given, name), self.hyperparameters
        if own is None:
            return mlp(settings.hidden_units, settings.activation, normalization)
        return fresh_copy(own) if copy else own

    @functools.cached_property
    def calls(self) -> PolicyCalls:
        return PolicyCalls(self.policy, np.random.default_rng([self.seed, ACTING]))

    def observe(self, observation: Arrays) -> None:
        """Adds new observations to the running statistics."""
        if self.policy.encoder.has_statistics:
            with self.counters.lock:
                self.calls.update_statistics(observation)

    def state_parts(self) -> dict[str, Any]:
        """For checkpoints: all that training changes in the agent itself."""
        return {
            "variables": list(self.variables),
            "optimizers": self.optimizer.variables,
            "counters": self.counters,
            "schedules": self.schedules,
            "provenance": self.provenance,
            "symptoms": self.symptoms,
            "acting": self.calls.rng,
        }


def _check_categories(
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
