"""A SavedModel on disk, run through its signatures in this process."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.export.exported import METADATA, ExportedPolicy
from tfrl.export.paths import glob_safe_link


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
