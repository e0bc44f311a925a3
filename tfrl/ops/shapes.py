"""Shape checks, so that [B, 1] against [B] is an error and never a [B, B] loss."""

import tensorflow as tf


def check_shapes(**tensors: tuple[tf.Tensor, str]) -> None:
    """Takes `name=(tensor, "BN")`: one letter an axis, and one size a letter."""
    sizes: dict[str, int] = {}
    for name, (tensor, axes) in tensors.items():
        shape = tuple(tensor.shape)
        fits = len(shape) == len(axes) and all(
            size is None or sizes.setdefault(axis, size) == size
            for axis, size in zip(axes, shape, strict=True)
        )
        if not fits:
            expected = ", ".join(f"{a}={sizes[a]}" if a in sizes else a for a in axes)
            raise ValueError(f"Expected {name} to have shape [{expected}]; got {list(shape)}.")


def pick(values: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    """Row by row, the entry at `index`: [B, N, ...], [B] -> [B, ...]. Index -1 gives zeros."""
    check_shapes(index=(index, "B"))
    chosen = tf.one_hot(tf.cast(index, tf.int32), values.shape[1], dtype=values.dtype)
    return tf.reduce_sum(values * chosen[(..., *[None] * (len(values.shape) - 2))], axis=1)
