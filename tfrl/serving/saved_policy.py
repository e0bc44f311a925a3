"""An exported policy, run through its serving signature."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfrl.envs import spaces
from tfrl.envs.layout import ActionLayout, ObservationLayout
from tfrl.envs.making import EnvRecipe
from tfrl.errors import TfrlError
from tfrl.files import check_format
from tfrl.serving.export import FORMAT_VERSION, METADATA, output_name


class SavedPolicy:
    def __init__(self, path: Path) -> None:
        try:
            metadata = json.loads((path / METADATA).read_text(encoding="utf-8"))
            check_format(str(path), metadata.get("format_version"), FORMAT_VERSION)
            self.observations = ObservationLayout(spaces.from_config(metadata["observation_space"]))
            self.actions = ActionLayout(spaces.from_config(metadata["action_space"]))
            self.env = metadata["env"] and EnvRecipe(**metadata["env"])
            self._model = tf.saved_model.load(str(path))  # Owns the signature's variables.
        except TfrlError:
            raise
        except Exception as error:  # Each of its files fails in a way of its own.
            raise TfrlError(
                f"{path} is damaged, or was not exported by tfrl: {error!r}. Export it again."
            ) from error

    def __call__(self, observation: spaces.Arrays) -> spaces.Arrays:
        """An array for each leaf of the action space, in the environment's units."""
        inputs = self.observations.for_network(observation)
        outputs = self._model.signatures["serving_default"](
            **{name: tf.constant(array) for name, array in inputs.items()}
        )
        return {leaf.name: np.asarray(outputs[output_name(leaf)]) for leaf in self.actions.leaves}
