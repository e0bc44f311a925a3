"""Option-Critic: Bacon et al. (2017), "The option-critic architecture", on parallel environments
as in Harb et al. (2018), "When waiting is not an option".
"""

import keras
import tensorflow as tf

from tfrl.agents.policy_gradient.a2c import A2CSettings
from tfrl.agents.policy_gradient.joint import JointLoss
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
from tfrl.settings import Count, Linear, NonNegative, ScheduledFraction, setting
from tfrl.training.updater import VariableGroups


class OptionCriticSettings(A2CSettings):
    num_options: Count = setting(8, "Number of options.")
    option_epsilon: ScheduledFraction = setting(0.1, "ε of the ε-greedy choice between options.")
    termination_margin: NonNegative = setting(
        0.01,
        "Deliberation cost: the advantage that another option needs for this one to terminate.",
    )


@keras.saving.register_keras_serializable("tfrl")
class OptionCritic(JointLoss):
    """Option-Critic, which learns options and when to terminate them."""

    Hyperparameters = OptionCriticSettings
    hyperparameters: OptionCriticSettings
    policy: LearnedOptions
    log_keys = (*JointLoss.log_keys, "termination_loss", "option_ending")
    supports = ("action_masks",)

    def old_outputs(
        self, observation: Tensors, action: tf.Tensor, next_observation: Tensors, state: Tensors
    ) -> Tensors:
        policy, option = self.policy, state["option"]
        features, next_features = policy.encoder(observation), policy.encoder(next_observation)
        termination = policy.termination(next_features, option)
        distribution = policy.option_distribution(features, option, policy.mask(observation))
        return {
            "log_prob": distribution.log_prob(action),
            "value": pick(policy.option_values(features), option),
            "next_value": value_on_arrival(
                policy.option_values(next_features), option, termination
            ),
        }

    def action_distribution(
        self, features: tf.Tensor, rollout: Rollout[tf.Tensor]
    ) -> ActionDistribution:
        mask = self.policy.mask(rollout.observation)
        return self.policy.option_distribution(features, rollout.next_state["option"], mask)

    def loss_terms(self, features: tf.Tensor, rollout: Rollout[tf.Tensor]) -> Tensors:
        policy, settings, weight = self.policy, self.hyperparameters, rollout.weight
        previous, option = rollout.state["option"], rollout.next_state["option"]
        logs = self.actor_terms(features, rollout)
        values = policy.option_values(features)  # [B, O]
        row_losses = self.critic_loss(pick(values, option)[:, None], rollout.returns)
        logs["critic_loss"] = losses.weighted_mean(row_losses, weight)

        # The option that arrived here should terminate where choosing anew is worth more.
        epsilon = self.scheduled(settings.option_epsilon)
        anew = (1 - epsilon) * tf.reduce_max(values, 1) + epsilon * tf.reduce_mean(values, 1)
        advantage = tf.stop_gradient(pick(values, previous) - anew + settings.termination_margin)
        termination = tf.where(previous == NO_OPTION, 0.0, policy.termination(features, previous))
        logs["termination_loss"] = losses.weighted_mean(termination * advantage, weight)
        loss = logs["actor_loss"] + logs["termination_loss"]
        loss += settings.critic_weight * logs["critic_loss"]
        return logs | {"loss": loss, "option_ending": losses.weighted_mean(termination, weight)}

    def value(self, observation: Tensors, state: Tensors) -> tf.Tensor:
        values = self.policy.option_values(self.policy.encoder(observation))
        return self.rewards.to_return(tf.reduce_max(values, axis=1))

    def make_actor_and_critic(self, observations: ObservationLayout, actions: ActionLayout) -> None:
        count = self.hyperparameters.num_options
        outputs = count * (ActionDistribution.sizes(actions)[0] + 1)
        self.policy = LearnedOptions(
            observations,
            actions,
            self.factory.encoder(observations, actions),
            actor=Stack([self.factory.torso("actor_network"), head(outputs)], name="actor"),
            option_values=Stack([self.factory.torso("critic_network"), head(count)], name="critic"),
            initial_std=self.hyperparameters.initial_std,
        )

    def trained_variables(self) -> VariableGroups:
        critic = self.policy.option_values.trainable_variables
        rest = [v for v in self.policy.trainable_variables if not any(v is own for own in critic)]
        return {"actor": rest, "critic": critic}

    def scheduled_weights(self) -> list[tuple[keras.Variable, float | Linear]]:
        return [(self.policy.option_epsilon, self.hyperparameters.option_epsilon)]
