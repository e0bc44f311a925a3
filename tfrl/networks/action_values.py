"""Networks that value every discrete action at once."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from tfrl.networks.critics import rescale_output
from tfrl.networks.precision import HiddenDense
from tfrl.networks.torsos import head
from tfrl.ops.seeds import substream


class NoisyDense(keras.layers.Layer):
    """Factorised Gaussian noise on the weights (Fortunato et al., 2018). No seed, no noise."""

    def __init__(self, units: int, initial_std: float) -> None:
        super().__init__()
        self._units, self._initial_std = units, initial_std

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape, bound = (input_shape[-1], self._units), input_shape[-1] ** -0.5
        uniform, std = keras.initializers.RandomUniform, self._initial_std * bound
        self.kernel = self.add_weight(shape, uniform(-bound, bound), name="kernel")
        self.bias = self.add_weight(shape[1:], uniform(-bound, bound), name="bias")
        self.kernel_std = self.add_weight(
            shape, keras.initializers.Constant(std), name="kernel_std"
        )
        self.bias_std = self.add_weight(
            shape[1:], keras.initializers.Constant(std), name="bias_std"
        )

    def call(self, inputs: tf.Tensor, seed: tf.Tensor | None = None) -> tf.Tensor:
        if seed is None:
            return tf.matmul(inputs, self.kernel) + self.bias
        noise = tf.random.stateless_normal([sum(self.kernel.shape)], seed)
        rows, columns = tf.split(tf.sign(noise) * tf.sqrt(tf.abs(noise)), list(self.kernel.shape))
        kernel = self.kernel + self.kernel_std * rows[:, None] * columns
        return tf.matmul(inputs, kernel) + self.bias + self.bias_std * columns


class ActionValues(keras.layers.Layer):
    """Features [B, F] -> [B, A, M]: M numbers for each action, such as a return's quantiles."""

    def __init__(
        self,
        shape: tuple[int, int],
        torso: keras.layers.Layer | Sequence[int],
        activation: str,
        *,
        dueling: bool,
        noise_std: float | None,
        layer_norm: bool = False,
    ) -> None:
        """`torso` is a network, or the widths of the hidden layers."""
        super().__init__()

        # Normalised features are large from the start, and so would be the first values' noise.
        output = head if layer_norm else keras.layers.Dense

        def dense(units: int, plain: Callable[[int], keras.layers.Layer] = output) -> keras.Layer:
            return plain(units) if noise_std is None else NoisyDense(units, noise_std)

        self._shape, self._activation = shape, keras.activations.get(activation)
        self.torso = torso if isinstance(torso, keras.layers.Layer) else None
        self.hidden = [] if self.torso else [dense(units, HiddenDense) for units in torso]
        self.norms = [
            keras.layers.LayerNormalization(epsilon=1e-5) for _ in self.hidden if layer_norm
        ]
        self.head = dense(shape[0] * shape[1])
        self.state_head = dense(shape[1]) if dueling else None

    def build(self, input_shape: object) -> None:
        """The parts build themselves on the first call."""

    def rescale(self, factor: float, shift: float) -> None:
        """Makes it give `factor * output + shift`. A shift of the advantages cancels out."""
        for output in filter(None, (self.head, self.state_head)):
            rescale_output(output, factor, shift)

    def call(
        self, features: tf.Tensor, seed: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        def apply(layer: keras.layers.Layer, inputs: tf.Tensor, place: int) -> tf.Tensor:
            if seed is None or not isinstance(layer, NoisyDense):
                return layer(inputs)
            return layer(inputs, seed=substream(seed, place))

        if self.torso is not None:
            features = self.torso(features, training=training)
        for place, layer in enumerate(self.hidden, 2):
            features = apply(layer, features, place)
            features = self._activation(self.norms[place - 2](features) if self.norms else features)
        values = tf.reshape(apply(self.head, features, 0), [-1, *self._shape])
        if self.state_head is None:
            return values
        advantages = values - tf.reduce_mean(values, axis=1, keepdims=True)
        return apply(self.state_head, features, 1)[:, None, :] + advantages
