"""A SavedModel on disk, run through its signatures in this process."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.export.exported import DEFAULT, METADATA, ExportedPolicy
from tfrl.export.graph import Change, Graph
from tfrl.export.paths import glob_safe_link
from tfrl.policies.encoding import Tensors


class SavedPolicy(ExportedPolicy):
    def __init__(self, path: Path) -> None:
        try:
            super().__init__(str(path), (path / METADATA).read_bytes())
            with glob_safe_link(path) as link:
                self._model = tf.saved_model.load(str(link))  # Owns the signatures' variables.
        except TfrlError:
            raise
        except Exception as error:  # What TensorFlow raises depends on which file is damaged.
            raise TfrlError(
                f"{path} is damaged, or was not exported by tfrl: {error!r}. Export it again."
            ) from error

    def _call(self, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        tensors = {name: tf.constant(array) for name, array in inputs.items()}
        results = self._model.signatures[signature](**tensors)
        return {name: np.asarray(results[name]) for name in outputs}


class SavedGraph(Graph):
    """A SavedModel's default signature, for converting it without the agent that made it."""

    def __init__(self, saved: SavedPolicy) -> None:
        super().__init__(*saved._layouts(), saved.initial_state, saved.is_recurrent)
        self._saved, self._function = saved, saved._model.signatures[DEFAULT]

    def __call__(self, inputs: Tensors) -> Tensors:
        return dict(self._function(**inputs))

    def weights(self) -> Arrays:
        return {x.name: x.numpy() for x in self._function.trainable_variables}

    @contextlib.contextmanager
    def fixed_weights(self, change: Change = np.asarray) -> Iterator[None]:
        with tf.init_scope():
            originals = [(x, x.numpy()) for x in self._function.trainable_variables]
            for variable, value in originals:
                variable.assign(change(value))
        try:
            yield
        finally:
            with tf.init_scope():
                for variable, value in originals:
                    variable.assign(value)
