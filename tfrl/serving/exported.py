"""An exported policy as its callers see it: names, metadata, and calls through a signature."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.envs import spaces
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.making import EnvRecipe
from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.files import check_format
from tfrl.serving.interface import Acts

FORMAT_VERSION = 1
METADATA = Path("assets.extra", "tfrl.json")
BEST, SAMPLE, DESCRIBE = "serving_default", "sample", "describe"  # The signatures.
STATE = "state_"  # Starts the name of each input and output that carries the policy's state.


class ExportedPolicy(Acts):
    """Subclasses give `_call`. This class needs no TensorFlow."""

    def __init__(self, source: str, metadata: str | bytes) -> None:
        try:
            known = json.loads(metadata)
            check_format(source, known.get("format_version"), FORMAT_VERSION)
            self._observations = ObservationLayout(spaces.from_config(known["observation_space"]))
            self._actions = ActionLayout(spaces.from_config(known["action_space"]))
            self._env = known["env"] and EnvRecipe(**known["env"])
            self._first_state = dict(known["initial_state"])
        except TfrlError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise TfrlError(f"The metadata of {source} is damaged: {error!r}.") from error
        self.metadata: dict[str, Any] = known

    def _call(self, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        raise NotImplementedError

    def initial_state(self, n: int = 1) -> Arrays:
        return {key: np.array([first] * n) for key, first in self._first_state.items()}

    def _layouts(self) -> tuple[ObservationLayout, ActionLayout]:
        return self._observations, self._actions

    def _respond(
        self, observation: Arrays, state: Arrays, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        if not deterministic and SAMPLE not in self.metadata["signatures"]:
            raise TfrlError(
                f"The policy of {self.metadata['agent']} is deterministic, so its export has "
                "nothing to sample. Leave out deterministic=False."
            )
        names = [leaf.name for leaf in self._actions.leaves]
        inputs = self._observations.for_network(observation) | named_state(state)
        outputs = self._call(
            BEST if deterministic else SAMPLE, inputs, [*names, *named_state(state)]
        )
        return {name: outputs[name] for name in names}, {k: outputs[STATE + k] for k in state}


def named_state(state: dict[str, Any]) -> dict[str, Any]:
    return {STATE + key: value for key, value in state.items()}
