"""Logged steps that have been checked against an agent's spaces."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfrl.data.log import Columns, Log, label, pieces
from tfrl.envs.actions import ActionLayout, ActionPart
from tfrl.envs.collector import Transitions
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.masks import MASK, MaskError
from tfrl.envs.spaces import Arrays, Leaf, is_inferred
from tfrl.errors import TfrlError, warn

_LARGEST = np.finfo(np.float32).max
_BLOCKS = 100  # Data without episodes is cut into this many, so that some can be held out.


def check_finite(log: Log, key: str, columns: Columns, rows: np.ndarray | None = None) -> None:
    problem = "is no finite number. Mend it, or drop its episode."
    for path, array in columns.items():
        if array.dtype.kind == "f":
            log.check(key, path, array, lambda x: np.abs(x) <= _LARGEST, problem, rows)


class Dataset:
    """Observations and rewards are the log's own arrays. Actions are as agents see them."""

    def __init__(self, log: Log, observations: ObservationLayout, actions: ActionLayout) -> None:
        self.log, self.layout = log, observations
        if log.spaces:
            _check_stated_spaces(log, observations, actions)
        self.ends, self.terminated = _episodes_or_blocks(log)
        self.starts = np.append(0, self.ends[:-1])
        self.observation = self._observations("observations", log.observations, None)
        self.finals = None
        if log.finals and log.ends is not None:
            self.finals = self._observations("next_observations", log.finals, self.ends - 1)
        self.action = self._actions(actions)
        self.reward = np.zeros(len(log), np.float32) if log.rewards is None else log.rewards
        check_finite(log, "rewards", {(): self.reward})
        if observations.mask_format:
            self._add_masks(actions)

    def __len__(self) -> int:
        return len(self.action)

    @property
    def stops(self) -> np.ndarray:
        """`ends`, less the last step of a cut-off episode if what it led to is not known."""
        return self.ends if self.finals else self.ends - ~self.terminated

    def require_outcomes(self) -> None:
        if np.mean(self.stops > self.starts) < 0.5:
            raise TfrlError(
                f"Most episodes of {self.log.name} have one row and are cut off, so what their "
                "steps led to is not known. Add 'next_observations', or mark them as terminal."
            )

    def _picked(self, key: str, columns: Columns, leaf: Leaf) -> np.ndarray:
        name = label(key, leaf.path)
        by_text = {tuple(map(str, path)): array for path, array in columns.items()}
        if (array := by_text.get(tuple(map(str, leaf.path)))) is None:
            held = ", ".join("/".join(path) or "one array" for path in by_text)
            raise TfrlError(f"{self.log.name} has no {name} for {leaf.space}. Its {key}: {held}.")
        shape = array.shape[1:]
        if shape != leaf.shape and (len(shape) > 1 or math.prod(shape) != leaf.size):
            raise TfrlError(
                f"{self.log.name}: each row of {name} has the shape {shape}, and its space, "
                f"{leaf.space}, has {leaf.shape}."
            )
        return array.reshape(len(array), *leaf.shape)

    def _observations(self, key: str, columns: Columns, rows: np.ndarray | None) -> Arrays:
        arrays = {}
        for leaf in (x for x in self.layout.leaves if x.role != "mask"):
            array = arrays[leaf.name] = self._picked(key, columns, leaf)
            check_finite(self.log, key, {leaf.path: array}, rows)
            if not leaf.is_float:
                problem = f"is not a value that {leaf.space} can hold."
                self.log.check(key, leaf.path, array, _Fits.of_integers(leaf), problem, rows)
        return arrays

    def _actions(self, layout: ActionLayout) -> np.ndarray:
        log, arrays = self.log, {}
        for part in layout.parts:
            leaf = part.leaf
            array = arrays[leaf.name] = self._picked("actions", log.actions, leaf)
            check_finite(log, "actions", {leaf.path: array})
            problem = f"is outside the action space, {leaf.space}. Check its bounds and units."
            try:
                log.check("actions", leaf.path, array, _Fits.of_action(part), problem)
            except TfrlError as error:
                # A recording has what was sent to this very space, whose environment clipped it.
                if not (log.spaces and leaf.is_float) or is_inferred(leaf.space):
                    raise
                warn(f"{error} Such actions are clipped.")
        vectors = np.empty((len(log), layout.size), np.float32)
        for rows in pieces(vectors):
            vectors[rows] = layout.unscale({name: x[rows] for name, x in arrays.items()})
        return vectors

    def _add_masks(self, actions: ActionLayout) -> None:
        log, form = self.log, self.layout.mask_format
        assert form is not None
        masks, finals = log.masks, log.final_masks
        if self.layout.observes_mask:
            masks, finals = _own_masks(log.observations), _own_masks(log.finals or {})
        try:
            if masks is None:
                raise MaskError(f"It has no info[\"{MASK}\"], and no array 'action_masks'.")
            masks = self.observation[MASK] = form.many(masks)
            if self.finals:
                last = np.ones((len(self.ends), form.size), bool) if finals is None else finals
                self.finals[MASK] = form.filled(form.many(last))
        except MaskError as error:
            raise TfrlError(
                f"{log.name} lacks the masks that action_masks=True needs. {error} Record it "
                "again, in an environment that gives a mask after `reset` and each `step`."
            ) from None
        chosen, problem = actions.mask_places(self.action), "is an action that its mask forbids."
        is_legal = np.take_along_axis(masks, chosen, 1).all(1)
        if not is_legal.all():
            row, (path, taken) = int(np.argmin(is_legal)), next(iter(log.actions.items()))
            index = [0] * (taken.ndim - 1)
            log.refuse("actions", path, row, index, f"{taken[(row, *index)]!s} {problem}")

    def observations_at(self, rows: np.ndarray | slice) -> Arrays:
        return self.layout.for_network({name: x[rows] for name, x in self.observation.items()})

    def all_observations(self) -> Iterator[Arrays]:
        """In order, a few at a time."""
        largest = max(self.observation.values(), key=lambda array: array.nbytes)
        return map(self.observations_at, pieces(largest))

    def next_observations(self, rows: np.ndarray, episodes: np.ndarray) -> Arrays:
        """Those of `rows`, each of which may be the end of its episode."""
        is_end = rows == self.ends[episodes]
        arrays = {name: x.take(rows - is_end, axis=0) for name, x in self.observation.items()}
        for name, last in (self.finals or {}).items():
            arrays[name][is_end] = last[episodes[is_end]]
        return arrays

    def episodes(self) -> Iterator[Transitions]:
        """For a replay buffer."""
        kinds = self.layout.stored_dtypes
        for episode, (start, stop) in enumerate(zip(self.starts, self.stops, strict=True)):
            rows = np.arange(start, stop)
            if not len(rows):
                continue
            after = self.next_observations(rows + 1, np.full(len(rows), episode))
            is_last, infos = rows == stop - 1, self.log.infos[episode] if self.log.infos else {}
            yield Transitions(
                env=np.zeros(len(rows), int),
                observation={k: x[rows].astype(kinds[k]) for k, x in self.observation.items()},
                action=self.action[rows],
                reward=self.reward[rows].astype(np.float64),
                next_observation={name: x.astype(kinds[name]) for name, x in after.items()},
                terminated=is_last & self.terminated[episode],
                truncated=is_last & ~self.terminated[episode],
                info=np.array([_info_at(infos, step) for step in range(-len(rows), 0)]),
            )


@dataclasses.dataclass(frozen=True)
class _Fits:
    """Says which entries of an array lie between two bounds."""

    low: np.ndarray | int
    high: np.ndarray | int
    is_whole: bool

    @classmethod
    def of_integers(cls, leaf: Leaf) -> _Fits:
        """A Box's bounds do not bind its observations, but its dtype does."""
        if leaf.choices is not None:
            return cls(*leaf.choices, True)
        if leaf.space.dtype == np.bool_:
            return cls(0, 1, True)
        return cls(np.iinfo(leaf.dtype).min, np.iinfo(leaf.dtype).max, True)

    @classmethod
    def of_action(cls, part: ActionPart) -> _Fits:
        is_float = part.leaf.is_float
        slack = 1e-6 * (part.radius + np.abs(part.centre)) if is_float else 0
        return cls(part.low - slack, part.high + slack, not is_float)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        fits = (values >= self.low) & (values <= self.high)
        return fits & (values % 1 == 0) if self.is_whole and values.dtype.kind == "f" else fits


def _check_stated_spaces(log: Log, observations: ObservationLayout, actions: ActionLayout) -> None:
    assert log.spaces is not None
    try:
        observations.check(log.spaces[0])
        actions.check(log.spaces[1])
    except TfrlError as error:
        raise TfrlError(f"{log.name} is from another environment. {error}") from None


def _episodes_or_blocks(log: Log) -> tuple[np.ndarray, np.ndarray]:
    if log.ends is not None:
        return log.ends, log.terminated
    ends = np.unique(np.ceil(np.linspace(0, len(log), _BLOCKS + 1)[1:]).astype(np.int64))
    return ends, np.zeros(len(ends), bool)


def _own_masks(columns: Columns) -> np.ndarray | None:
    parts: Sequence[np.ndarray] = [x for path, x in columns.items() if path[:1] == (MASK,)]
    return np.hstack(parts) if parts else None


def _info_at(values: object, step: int) -> object:
    if isinstance(values, Mapping):
        return {key: _info_at(x, step) for key, x in values.items()}
    return np.asarray(values)[step]
