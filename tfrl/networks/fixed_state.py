"""What a network holds beside its trainable weights: adapted, frozen or pretrained state.

Twins and targets are made from a network's config, which has none of it.
"""

import contextlib
import contextvars
import functools
import tempfile
from collections.abc import Iterator

import keras

from tfrl.ops.internals import all_layers, own_variables, sublayers

type Layer = keras.layers.Layer
_copies = contextvars.ContextVar[list[tuple[Layer, Layer]] | None]("copies", default=None)


def settle(network: Layer) -> None:
    """Has the config of a user's network say what is frozen, and what its lookups have adapted."""
    for layer in all_layers(network):
        if not layer.trainable:  # Given to a constructor, that does not reach the layers inside.
            for inner in all_layers(layer):
                inner.trainable = False
        # A loaded agent calls its networks before Keras reads a vocabulary from beside the config.
        is_lookup = isinstance(layer, keras.layers.IntegerLookup | keras.layers.StringLookup)
        if is_lookup and layer.input_vocabulary is None and layer.output_mode != "tf_idf":
            layer.input_vocabulary = layer.get_vocabulary(include_special_tokens=False) or None


def inherit_fixed_state(copy: Layer, source: Layer) -> None:
    """Of the layers that are built. Within `building`, the others get theirs when it ends."""
    _copy_layers(copy, source)
    if (copies := _copies.get()) is not None:
        copies.append((copy, source))


@contextlib.contextmanager
def building(model: Layer) -> Iterator[None]:
    """For the code that makes the networks of `model`, and first calls them."""
    copies: list[tuple[Layer, Layer]] = []
    token = _copies.set(copies)
    try:
        yield
    finally:
        _copies.reset(token)
    for copy, source in copies:
        _copy_layers(copy, source)
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.Normalization):
            _read_statistics_from_weights(layer)


def _copy_layers(copy: Layer, source: Layer) -> None:
    if copy.trainable and not source.trainable:
        copy.trainable = False
    if hasattr(source, "save_assets"):
        with tempfile.TemporaryDirectory() as folder:
            source.save_assets(folder)
            copy.load_assets(folder)
    if copy.built and source.built:
        _copy_variables(copy, source)
    ours, theirs = (
        [inner for inner in sublayers(layer) if not isinstance(inner, keras.layers.InputLayer)]
        for layer in (copy, source)
    )
    if list(map(type, ours)) == list(map(type, theirs)):  # Else some are yet to be made.
        for pair in zip(ours, theirs, strict=True):
            _copy_layers(*pair)


def _copy_variables(copy: Layer, source: Layer) -> None:
    ours, theirs = ([x for kind in own_variables(layer) for x in kind] for layer in (copy, source))
    if len(ours) != len(theirs):
        return
    for new, old in zip(ours, theirs, strict=True):
        if not old.trainable:
            new.assign(old)
            new.trainable = False
    if not own_variables(source)[0]:  # By saving and loading, so that it renews what it caches.
        store: dict[str, object] = {}
        source.save_own_variables(store)
        copy.load_own_variables(store)


def _read_statistics_from_weights(layer: keras.layers.Normalization) -> None:
    """It keeps them as constants too, which `set_weights`, checkpoints and targets would miss."""
    if not hasattr(layer, "adapt_mean") or layer.compute_dtype != layer.variable_dtype:
        return
    shape = tuple(layer.adapt_mean.shape)
    if tuple(layer.mean.shape)[len(layer.mean.shape) - len(shape) :] == shape:  # They broadcast.
        vars(layer).update(mean=layer.adapt_mean, variance=layer.adapt_variance)
        vars(layer)["finalize_state"] = functools.partial(_read_statistics_from_weights, layer)
