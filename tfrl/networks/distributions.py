"""Action distributions, built on tensorflow-probability."""

import tensorflow as tf


class TanhGaussian:
    """A diagonal Gaussian over [B, A], squashed into (-1, 1).

    Densities are taken at the value before tanh, which cannot be recovered once tanh rounds to 1.
    """

    def __init__(self, mean: tf.Tensor, log_std: tf.Tensor) -> None:
        import tensorflow_probability as tfp  # Takes seconds, which DDPG and TD3 need not pay.

        normal = tfp.distributions.Normal(mean, tf.exp(log_std))
        self.gaussian = tfp.distributions.Independent(normal, 1)
        self._tanh = tfp.bijectors.Tanh()

    def log_prob(self, before_tanh: tf.Tensor) -> tf.Tensor:
        squash = self._tanh.forward_log_det_jacobian(before_tanh, event_ndims=1)
        return self.gaussian.log_prob(before_tanh) - squash

    def sample(self, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Actions [B, A], differentiable in the parameters, and their log-densities [B]."""
        before_tanh = self.gaussian.sample(seed=seed)
        return tf.tanh(before_tanh), self.log_prob(before_tanh)
