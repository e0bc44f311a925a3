"""An exported policy as its callers see it: names, metadata, and calls through a signature."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

import numpy as np

from tfrl.envs import spaces
from tfrl.envs.actions import ActionLayout
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.making import EnvRecipe
from tfrl.envs.spaces import Arrays, Space
from tfrl.errors import TfrlError
from tfrl.export.interface import Acts
from tfrl.files import check_format
from tfrl.settings import Config

FORMAT_VERSION = 2  # Only a policy that a reader of version 1 would misuse is marked with it.
METADATA = Path("assets.extra", "tfrl.json")
WARMUP = Path("assets.extra", "tf_serving_warmup_requests")
REQUEST = "request.json"
DEFAULT, SAMPLE, DESCRIBE = "serving_default", "sample", "describe"  # The signatures.
STATE = "state_"  # The prefix of each input and output that carries the policy's state.


class ExportedPolicy(Acts):
    """Subclasses implement `_call`. This class needs no TensorFlow."""

    def __init__(self, source: str, metadata: str | bytes) -> None:
        try:
            known = json.loads(metadata)
            check_format(source, known.get("format_version"), FORMAT_VERSION)
            self._observations = _observation_layout(known)
            self._actions = ActionLayout(spaces.from_config(known["action_space"]))
            self._env = EnvRecipe(**known["env"]) if known["env"] else None
            self._first_state = {key: _row(x) for key, x in known["initial_state"].items()}
        except TfrlError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise TfrlError(f"The metadata of {source} is damaged: {error!r}.") from error
        self.metadata: Config = known
        self._input_names = input_names(self._observations, self._first_state)

    @property
    def observation_space(self) -> Space:
        """The observations that the policy takes."""
        return self._observations.space

    @property
    def action_space(self) -> Space:
        """The actions that it gives."""
        return self._actions.space

    @property
    def is_recurrent(self) -> bool:
        """Whether the policy remembers earlier observations, and so acts only through `step`."""
        return bool(self.metadata.get("recurrent"))

    def close(self) -> None:
        """Frees any connections. `with policy:` calls this at its end."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        raise NotImplementedError

    def initial_state(self, n: int = 1) -> Arrays:
        """The policy's state at the start of an episode, for `step`.

        Args:
            n: The batch size.

        Returns:
            A dict of arrays with `n` rows each. It is empty for a stateless policy.
        """
        return {key: first.repeat(n, axis=0) for key, first in self._first_state.items()}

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
        arrays = self._observations.for_network(observation)
        inputs = {self._input_names[key]: x for key, x in arrays.items()} | named_state(state)
        outputs = self._call(
            DEFAULT if deterministic else SAMPLE, inputs, [*names, *named_state(state)]
        )
        after = {key: np.asarray(outputs[STATE + key], x.dtype) for key, x in state.items()}
        return {name: outputs[name] for name in names}, after


def describe_observations(layout: ObservationLayout) -> Config:
    """The metadata from which a reader rebuilds the acting part of `layout`."""
    mask = layout.mask_format
    known: Config = {
        "observation_space": spaces.to_config(layout.acting.space),
        "action_mask": list(mask.counts) if mask else None,
        "critic_only": list(layout.critic_only),
    }
    if layout.critic_only:
        known["training_observation_space"] = spaces.to_config(layout.full_space)
    return known


def _observation_layout(known: Config) -> ObservationLayout:
    space = spaces.from_config(
        known.get("training_observation_space") or known["observation_space"]
    )
    return ObservationLayout(space, known.get("critic_only", ()), known.get("action_mask")).acting


def _row(values: object) -> np.ndarray:
    array = np.array([values])
    return array.astype(np.float32) if array.dtype.kind == "f" else array


def input_names(observations: ObservationLayout, state: Iterable[str]) -> dict[str, str]:
    """A signature's input for each leaf: the leaf's own name, wherever TensorFlow takes that.

    It refuses `self`, and two names that differ only in case.
    """
    names, taken = {}, {(STATE + key).lower() for key in state}
    for leaf in sorted(observations.leaves, key=lambda leaf: leaf.role != "mask"):
        name = leaf.name
        while name == "self" or name.lower() in taken:
            name = f"observation_{name}"
        names[leaf.name] = name
        taken.add(name.lower())
    return names


def interface_difference(served: ExportedPolicy, new: ExportedPolicy) -> str | None:
    """Why the callers of `served` could not call `new`: a clause to follow its name."""
    for role, theirs, ours in (
        ("observation", served.observation_space, new.observation_space),
        ("action", served.action_space, new.action_space),
    ):
        if not same_space(theirs, ours):
            return f"has the {role} space {theirs}, and this policy has {ours}"
    if served.needs_action_mask != new.needs_action_mask:
        if served.needs_action_mask:
            return "takes an action mask, and this policy takes none"
        return "takes no action mask, and this policy needs one"
    if (old := served._input_names) != (now := new._input_names):
        return f"has the inputs {list(old.values())}, and this policy has {list(now.values())}"
    before, after = (
        {key: first.shape[1:] for key, first in one.initial_state(1).items()}
        for one in (served, new)
    )
    return None if before == after else f"takes the state {before}, and this policy takes {after}"


def same_space(one: Space, other: Space) -> bool:
    """Exact equality, but for the order of a Dict's keys. Gymnasium's `==` has a tolerance."""
    first, second = (
        [(leaf.path, spaces.to_config(leaf.space)) for leaf in spaces.leaves(space, "observation")]
        for space in (one, other)
    )
    return first == second


def named_state[T](state: Mapping[str, T]) -> dict[str, T]:
    return {STATE + key: value for key, value in state.items()}
