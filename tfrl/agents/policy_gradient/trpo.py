"""TRPO: Schulman et al. (2015), "Trust region policy optimization".

VPG whose policy takes the largest natural-gradient step within a bound on the KL divergence.
"""

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.policy_gradient.vpg import VPG, VPGSettings
from tfrl.memory.rollouts import Rollout
from tfrl.networks.distributions import ActionDistribution
from tfrl.ops import losses
from tfrl.ops.trust_region import conjugate_gradient, line_search
from tfrl.policies.encoding import Tensors
from tfrl.settings import Count, NonNegative, Rate, ScheduledPositive, setting
from tfrl.training.updater import VariableGroups


class TRPOSettings(VPGSettings):
    max_kl: ScheduledPositive = setting(
        0.01, "Trust region: the bound on an update's mean KL divergence."
    )
    cg_steps: Count = setting(10, "Iterations of conjugate gradient.")
    cg_damping: NonNegative = setting(0.1, "Damping added to the diagonal of the Fisher matrix.")
    line_search_steps: Count = setting(
        10, "Backtracking steps, after which the update is rejected."
    )
    line_search_shrink: Rate = setting(0.8, "Backtracking coefficient of the line search.")


@keras.saving.register_keras_serializable("tfrl")
class TRPO(VPG):
    """Trust region policy optimisation."""

    Hyperparameters = TRPOSettings
    hyperparameters: TRPOSettings
    log_keys = (*VPG.log_keys, "kl", "step_fraction")

    def update_actor(self, rollout: Rollout[tf.Tensor]) -> Tensors:
        settings, updater = self.hyperparameters, self.updater
        max_kl, variables = self.scheduled(settings.max_kl), self.policy.trainable_variables

        def current() -> ActionDistribution:
            return self.action_distribution(self.encode(rollout), rollout)

        def kl_to(new: ActionDistribution) -> tf.Tensor:
            return losses.weighted_mean(old.kl_divergence(new), rollout.weight)

        def fisher_product(vector: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape() as outer:
                with tf.GradientTape() as inner:
                    kl = kl_to(current())
                slope = tf.reduce_sum(_gradient(inner, kl, variables) * vector)
            (product,) = updater.allreduce([_gradient(outer, slope, variables)])
            return product + settings.cg_damping * vector

        def is_acceptable(fraction: tf.Tensor) -> tf.Tensor:
            _assign(variables, start + fraction * full_step)
            with tf.GradientTape() as tape:  # Layer losses are found through it.
                features = self.encode(rollout)
                loss = self.actor_terms(features, rollout)["actor_loss"]
            loss = updater.layer_losses.added_to(loss, tape, variables)
            loss, kl = updater.allreduce([loss, kl_to(self.action_distribution(features, rollout))])
            return (loss < first_loss) & (kl <= max_kl)

        old, start = current(), _flat(variables)
        with tf.GradientTape() as tape:
            logs = self.actor_terms(self.encode(rollout), rollout)
        loss = updater.layer_losses.added_to(logs["actor_loss"], tape, variables, log_as="actor")
        first_loss, ascent = updater.allreduce([loss, -_gradient(tape, loss, variables)])
        direction = conjugate_gradient(fisher_product, ascent, settings.cg_steps)
        # The solver's residual is orthogonal to its answer, so this is direction · F direction.
        curvature = tf.reduce_sum(direction * ascent)
        full_step = tf.sqrt(tf.math.divide_no_nan(2 * max_kl, curvature)) * direction
        fraction = line_search(
            is_acceptable, settings.line_search_shrink, settings.line_search_steps
        )
        _assign(variables, tf.where(fraction > 0, start + fraction * full_step, start))
        return logs | {"kl": kl_to(current()), "step_fraction": fraction}

    def surrogate(self, log_prob: tf.Tensor, rollout: Rollout[tf.Tensor]) -> Tensors:
        ratio = tf.exp(log_prob - rollout.old["log_prob"])
        return {"actor_loss": losses.policy_gradient(ratio, rollout.old["advantage"])}

    def trained_variables(self) -> VariableGroups:
        return {"critic": super().trained_variables()["critic"]}


def _flat(tensors: list[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)


def _gradient(
    tape: tf.GradientTape, value: tf.Tensor, variables: list[keras.Variable]
) -> tf.Tensor:
    sources = [variable.value for variable in variables]  # Zeros need TensorFlow's own.
    return _flat(tape.gradient(value, sources, unconnected_gradients="zero"))


def _assign(variables: list[keras.Variable], vector: tf.Tensor) -> None:
    pieces = tf.split(vector, [int(np.prod(variable.shape)) for variable in variables])
    for variable, piece in zip(variables, pieces, strict=True):
        variable.assign(tf.reshape(piece, variable.shape))
