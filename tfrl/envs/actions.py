"""Converting between an environment's actions and the flat vectors that agents work with."""

import dataclasses
import functools
import itertools
import math

import numpy as np
from gymnasium import spaces

from tfrl.envs.layout import space_mismatch_error, structure_of
from tfrl.envs.spaces import Arrays, Leaf, Path, Space, assemble, is_inferred, leaves
from tfrl.errors import TfrlError
from tfrl.registry import AGENTS

_UNBOUNDED = 1e30  # Some environments write "no bound" as the largest float32.


@dataclasses.dataclass(frozen=True)
class ActionPart:
    """One leaf of the action space. The environment gets `centre + radius * vector[columns]`."""

    leaf: Leaf
    columns: slice
    counts: np.ndarray | None  # How many choices each column has; None if it is continuous.
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    radius: np.ndarray
    is_bounded: np.ndarray

    @classmethod
    def of(cls, leaf: Leaf, first_column: int) -> ActionPart:
        space, columns = leaf.space, slice(first_column, first_column + leaf.size)
        if isinstance(space, spaces.Box) and space.dtype != np.bool_:
            low, high = space.low.astype(np.float64), space.high.astype(np.float64)
            is_bounded = np.maximum(-low, high) < _UNBOUNDED
            low, high = np.where(is_bounded, low, -1), np.where(is_bounded, high, 1)
            margin = 0.0 if leaf.is_float else 0.5  # Gives each integer an interval of equal width.
            scale = (low + high) / 2, (high - low) / 2 + margin
            return cls(leaf, columns, None, space.low, space.high, *scale, is_bounded)
        ones = np.ones(leaf.shape, np.int64)
        first, last = leaf.choices or (0 * ones, ones)  # Or a Box of booleans.
        counts = np.ravel(last - first + 1)
        return cls(leaf, columns, counts, first, last, 1.0 * first, 1.0 * ones, ones > 0)

    @functools.cached_property
    def _is_unscaled(self) -> bool:
        return not self.centre.any() and bool((self.radius == 1).all())

    def scale(self, vectors: np.ndarray) -> np.ndarray:
        values = vectors
        if vectors.shape[1:] != self.leaf.shape:
            values = vectors[:, self.columns].reshape(-1, *self.leaf.shape)
        return values if self._is_unscaled else self.centre + self.radius * values

    def clip(self, values: np.ndarray) -> np.ndarray:
        """The nearest elements of the space, in its dtype."""
        values = values if self.leaf.is_float else np.rint(values)
        inside = np.minimum(np.maximum(values, self.low), self.high)
        return np.asarray(inside, self.leaf.space.dtype)

    def suits(self, task: ActionPart) -> bool:
        """Whether it is the task's part or, if it was inferred from data, lies within that."""
        ours, theirs = self.leaf, task.leaf
        if not is_inferred(ours.space):
            return structure_of([ours]) == structure_of([theirs]) and bool(
                np.allclose(task.low, self.low) and np.allclose(task.high, self.high)
            )
        if (ours.path, ours.shape, ours.is_float) != (theirs.path, theirs.shape, theirs.is_float):
            return False
        inside = np.clip([self.low, self.high], task.low, task.high)
        return bool(np.allclose(inside, [self.low, self.high], atol=0))


class ActionLayout:
    """Agents see an action as [A] floats: -1 to 1 across a Box's bounds, or a choice's index."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.leaves = leaves(space, "action")
        for leaf in self.leaves:
            if not leaf.size:
                raise TfrlError(f"The action {leaf.name!r}, {leaf.space}, is empty. Leave it out.")
        starts = np.cumsum([0, *(leaf.size for leaf in self.leaves)]).tolist()
        self.size: int = starts.pop()
        self.parts = [ActionPart.of(*pair) for pair in zip(self.leaves, starts, strict=True)]
        self._is_plain = not self.leaves[0].path and _is_a_row(self.leaves[0])

    @property
    def counts(self) -> list[int]:
        """How many choices each discrete column has. A mask lists them all, side by side."""
        return [int(n) for part in self.parts if part.counts is not None for n in part.counts]

    @property
    def choices(self) -> int:
        """How many discrete actions there are, over all parts."""
        return sum(self.counts)

    @functools.cached_property
    def _discrete_columns(self) -> list[tuple[int, slice]]:
        """Each discrete column of an action, with its columns in a mask."""
        discrete = [part.columns for part in self.parts if part.counts is not None]
        columns = [column for span in discrete for column in range(span.start, span.stop)]
        edges = itertools.pairwise(itertools.accumulate(self.counts, initial=0))
        return [(column, slice(*pair)) for column, pair in zip(columns, edges, strict=True)]

    def mask_places(self, vectors: np.ndarray) -> np.ndarray:
        """Where each discrete choice of `vectors` [B, A] stands in a mask."""
        places = [vectors[:, column] + span.start for column, span in self._discrete_columns]
        return np.stack(places, axis=1).astype(np.int64)

    def make_legal(
        self, vectors: np.ndarray, mask: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Replaces each choice that `mask` [B, n] forbids by a legal one, drawn uniformly.

        A uniform action thus becomes uniform among the legal ones.
        """
        vectors = vectors.copy()
        for column, span in self._discrete_columns:
            legal = mask[:, span]
            wrong = ~legal[np.arange(len(legal)), vectors[:, column].astype(int)]
            if count := np.count_nonzero(wrong):
                keys = np.where(legal[wrong], rng.random((count, legal.shape[1])), -1)
                vectors[wrong, column] = keys.argmax(axis=1)
        return vectors

    def initial_means(self, margin: float) -> list[np.ndarray]:
        """Each part's initial mean action: 0, or `margin` inside its only finite bound."""
        means = []
        for part in self.parts:
            inside = np.clip(0, np.float64(margin) + part.low, part.high - np.float64(margin))
            means.append(np.ravel(np.where(part.is_bounded, 0, inside)))
        return means

    def kinds(self) -> set[str]:
        """The kinds of action space in the registry of agents that this space belongs to."""
        kinds = {"any"}
        if all(part.counts is None and part.is_bounded.all() for part in self.parts):
            kinds.add("bounded Box")
        if self.size == 1 and self.parts[0].counts is not None:
            kinds.add("Discrete")
        return kinds

    def require(self, kind: str, agent: str) -> None:
        kinds = self.kinds()
        if kind in kinds:
            return
        needs_data = agent in AGENTS and AGENTS[agent].is_for_data
        alike = {name: x for name, x in AGENTS.items() if x.is_for_data == needs_data}
        able = ", ".join(name for name, entry in alike.items() if entry.actions in kinds)
        if kind == "bounded Box" and all(part.counts is None for part in self.parts):
            raise TfrlError(
                f"The action space {self.space} has infinite bounds, so {agent}'s output cannot "
                f"be scaled to it. Give the Box finite `low` and `high`, or use one of: {able}."
            )
        raise TfrlError(
            f"{agent} needs a {kind} action space; got {self.space}. These agents support "
            f"it: {able}."
        )

    def random(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Samples [count, A] actions uniformly."""
        if self.size == 1 and (counts := self.parts[0].counts) is not None:
            return rng.integers(int(counts[0]), size=count).astype(np.float32)[:, None]  # Faster.
        columns = [
            rng.uniform(-1, 1, (count, part.leaf.size))
            if part.counts is None
            else rng.integers(part.counts, size=(count, part.leaf.size))
            for part in self.parts
        ]
        return np.concatenate(columns, axis=1).astype(np.float32)

    def scale(self, vectors: np.ndarray) -> Arrays:
        """Converts vectors [B, A] to one array for each leaf, in the environment's units."""
        return {part.leaf.name: part.scale(vectors) for part in self.parts}

    def unscale(self, arrays: Arrays) -> np.ndarray:
        """The inverse of `scale`. Values outside the bounds are clipped."""
        columns = [
            (np.clip(arrays[part.leaf.name], part.low, part.high) - part.centre)
            / np.where(part.radius > 0, part.radius, 1)
            for part in self.parts
        ]
        return np.hstack([x.reshape(len(x), -1) for x in columns]).astype(np.float32)

    def read(self, actions: object, count: int) -> np.ndarray:
        """Vectors [count, A] from a user's list or batch of actions, which must be in the space."""
        arrays = {}
        for part in self.parts:
            leaf = part.leaf
            given = (
                [leaf.pick(x) for x in actions] if isinstance(actions, list) else leaf.pick(actions)
            )
            try:
                values = np.asarray(given, np.float64)
            except TypeError, ValueError:
                values = np.empty(0)
            if values.shape != (count, *leaf.shape):
                raise TfrlError(
                    f"Pass {count} actions, one for each observation, each as in {self.space}."
                )
            slack = 1e-6 * part.radius if leaf.is_float else 0
            fits = (values >= part.low - slack) & (values <= part.high + slack)
            if not (fits := fits & (leaf.is_float | (values % 1 == 0))).all():
                raise TfrlError(f"The action {values[~fits][0]:g} is outside {leaf.space}.")
            arrays[leaf.name] = values
        return self.unscale(arrays)

    @property
    def volume(self) -> float:
        """What a unit of volume in the continuous columns spans in the environment's units."""
        return math.prod(float(np.prod(x.radius)) for x in self.parts if x.counts is None)

    def batch(self, arrays: Arrays) -> object:
        """A batch of actions with the space's nesting and dtypes, clipped to its bounds."""
        return assemble(self.space, self._clipped(arrays))

    def split(self, arrays: Arrays) -> list[object]:
        """Like `batch`, but returns a list of single actions."""
        if self._is_plain:  # Iterating over an array takes longer than indexing it.
            only = self.parts[0].clip(arrays[self.leaves[0].name])
            return [only[0]] if len(only) == 1 else list(only)
        inside = self._clipped(arrays)
        singles = {
            leaf.path: list(values) if _is_a_row(leaf) else [np.asarray(value) for value in values]
            for leaf, values in zip(self.leaves, inside.values(), strict=True)
        }
        rows = zip(*singles.values(), strict=True)
        return [assemble(self.space, dict(zip(singles, row, strict=True))) for row in rows]

    def _clipped(self, arrays: Arrays) -> dict[Path, np.ndarray]:
        return {part.leaf.path: part.clip(arrays[part.leaf.name]) for part in self.parts}

    def check(self, space: Space) -> None:
        """Raises if `space` differs from the action space that the agent was built for."""
        if not self.suits(space):
            raise space_mismatch_error("action", self.space, space)

    def suits(self, space: Space) -> bool:
        theirs = ActionLayout(space).parts
        return len(theirs) == len(self.parts) and all(
            map(ActionPart.suits, self.parts, theirs, strict=True)
        )


def _is_a_row(leaf: Leaf) -> bool:
    """A Discrete action is a hashable NumPy integer, but a Box of shape () needs a 0-d array."""
    return bool(leaf.shape) or isinstance(leaf.space, spaces.Discrete)
