"""Option-Critic: Bacon et al. (2017), "The option-critic architecture", on parallel environments
as in Harb et al. (2018), "When waiting is not an option".
"""

import keras
import tensorflow as tf

from tfrl.agents.a2c import A2C, A2CSettings
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.memory.rollouts import Rollout
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.torsos import Stack, head
from tfrl.ops import losses
from tfrl.ops.shapes import pick
from tfrl.ops.targets import value_on_arrival
from tfrl.policies.encoding import Tensors
from tfrl.policies.options import NO_OPTION, LearnedOptions
from tfrl.settings import Count, NonNegative, ScheduledFraction, setting


class OptionCriticSettings(A2CSettings):
    num_options: Count = setting(8, "Number of options.")
    option_epsilon: ScheduledFraction = setting(0.1, "Chance that a random option follows.")
    termination_margin: NonNegative = setting(
        0.01, "How much better another option must be for ending this one to pay."
    )


@keras.saving.register_keras_serializable("tfrl")
class OptionCritic(A2C):
    """Learns options and their endings. `tfrl list optioncritic` shows its hyperparameters."""

    preset_section = "optioncritic"
    Hyperparameters = OptionCriticSettings
    log_keys = (*A2C.log_keys, "termination_loss", "option_ending")

    def assess(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        policy, option = self.policy, state["option"]
        features, next_features = policy.encoder(observation), policy.encoder(next_observation)
        ending = policy.ending(next_features, option)
        return {
            "log_prob": policy.option_distribution(features, option).log_prob(action),
            "value": pick(policy.option_values(features), option),
            "next_value": value_on_arrival(policy.option_values(next_features), option, ending),
        }

    def train_step(self, rollout: Rollout) -> dict[str, tf.Tensor]:
        policy, settings = self.policy, self.hyperparameters
        previous, option = rollout.state["option"], rollout.next_state["option"]
        with tf.GradientTape() as tape:
            features = policy.encoder(rollout.observation)
            logs = self.actor_terms(policy.option_distribution(features, option), rollout)
            values = policy.option_values(features)  # [B, O]
            value = pick(values, option)[:, None]
            logs["critic_loss"] = self.critic_loss(value, rollout.returns, rollout.weight)

            # The option that arrived here should end where choosing anew is worth more.
            epsilon = self.schedules["option_epsilon"]
            anew = (1 - epsilon) * tf.reduce_max(values, 1) + epsilon * tf.reduce_mean(values, 1)
            lead = tf.stop_gradient(pick(values, previous) - anew + settings.termination_margin)
            ending = tf.where(previous == NO_OPTION, 0.0, policy.ending(features, previous))
            logs["termination_loss"] = losses.weighted_mean(ending * lead, rollout.weight)
            loss = logs["actor_loss"] + logs["termination_loss"]
            loss += settings.critic_weight * logs["critic_loss"]
        self.descend(tape, loss, "actor", "critic")
        return logs | {"loss": loss, "option_ending": losses.weighted_mean(ending, rollout.weight)}

    def value(self, observation: Tensors) -> tf.Tensor:
        values = self.policy.option_values(self.policy.encoder(observation))
        return self.rewards.to_return(tf.reduce_max(values, axis=1))

    def make_networks(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        count = self.hyperparameters.num_options
        outputs = count * (ActionDistribution.sizes(actions)[0] + 1)
        self.policy = LearnedOptions(
            observations,
            actions,
            self.make_encoder(observations),
            actor=Stack([self.make_torso("actor_network"), head(outputs)], name="actor"),
            option_values=Stack([self.make_torso("critic_network"), head(count)], name="critic"),
            initial_std=self.hyperparameters.initial_std,
        )

    def trained_variables(self) -> dict[str, list[keras.Variable]]:
        critic = self.policy.option_values.trainable_variables
        rest = [v for v in self.policy.trainable_variables if not any(v is own for own in critic)]
        return {"actor": rest, "critic": critic}

    def advance_schedules(self) -> None:
        super().advance_schedules()
        self.policy.option_epsilon.assign(self.schedules["option_epsilon"])
