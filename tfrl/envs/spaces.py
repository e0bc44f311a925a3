"""Flattening Gymnasium spaces into named leaves, and serialising them as JSON."""

import dataclasses
import functools
import itertools
import keyword
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from tfrl.errors import TfrlError
from tfrl.settings import Config

Space = spaces.Space[object]
Path = tuple[str | int, ...]
Arrays = dict[str, np.ndarray]
Role = Literal["policy", "critic", "mask"]  # Who reads an observation's leaf.

GOAL_KEYS = ("achieved_goal", "desired_goal")
MAX_CATEGORIES = 32  # Whole numbers with more values than this are taken as quantities.
_INFERRED = "inferred"
_LEAF_KINDS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclasses.dataclass(frozen=True)
class Leaf:
    """One array of a possibly nested space: a Box, Discrete, MultiDiscrete or MultiBinary."""

    name: str
    path: Path
    space: Any
    role: Role = "policy"

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(size) for size in self.space.shape)

    @functools.cached_property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @functools.cached_property
    def is_image(self) -> bool:
        """Whether this Box is shaped like an image. The minimum size is lower for uint8."""
        if (
            not isinstance(self.space, spaces.Box)
            or len(self.shape) not in (2, 3, 4)
            or not self.size
        ):
            return False
        side = sorted(self.shape)[-2]
        if self.space.dtype == np.uint8:
            return len(self.shape) > 2 or side >= 8
        return self.is_float and side >= (16 if len(self.shape) > 2 else 32)

    @functools.cached_property
    def is_board(self) -> bool:
        """Whether this is an integer grid with sides of 5 to 40, as in a board game."""
        if self.is_float or len(self.shape) not in (2, 3) or not self.size:
            return False
        return all(5 <= self.shape[axis] <= 40 for axis in self.image_axes[:2])

    @functools.cached_property
    def is_float(self) -> bool:
        return bool(np.issubdtype(self.space.dtype, np.floating))

    @functools.cached_property
    def choices(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The lowest and highest value of each entry of a discrete space; None for a Box."""
        space = self.space
        if isinstance(space, spaces.Box):
            return None
        counts = space.n if isinstance(space, spaces.Discrete) else getattr(space, "nvec", 2)
        low = np.broadcast_to(getattr(space, "start", 0), self.shape).astype(np.int64)
        return low, np.asarray(low + np.asarray(counts, np.int64) - 1)

    @functools.cached_property
    def image_axes(self) -> list[int]:
        """An image's axes, ordered as height, width, then those that count as channels."""
        if len(self.shape) == 4:  # A stack of colour frames.
            return [1, 2, 0, 3] if self.shape[3] <= self.shape[1] else [2, 3, 0, 1]
        if len(self.shape) == 3:
            return [1, 2, 0] if self.shape[0] < min(self.shape[1:]) else [0, 1, 2]
        return [0, 1]

    @functools.cached_property
    def dtype(self) -> str:
        """The dtype of this leaf as an input of networks and exports."""
        if self.is_float:
            return "float32"
        if self.role == "mask":
            return "bool"
        return "uint8" if self.is_image else "int64"

    def pick(self, value: Any) -> object:
        """Extracts this leaf from a value, or a batch of values, of the whole space."""
        for key in self.path:
            try:
                value = value[key]
            except KeyError, IndexError, TypeError:
                got = list(value) if isinstance(value, Mapping) else type(value).__name__
                raise TfrlError(
                    f"The observation has no entry {key!r}; got {got}. "
                    "Give it in the form that the observation space describes."
                ) from None
        return value


def leaves(space: Space, root_name: str) -> tuple[Leaf, ...]:
    """The arrays in `space`, sorted by key. A space that is one array is named `root_name`."""
    parts = dict(_walk(space, (), root_name))
    if not any(math.prod(part.shape or ()) for part in parts.values()):
        raise TfrlError(f"The {root_name} space {space} is empty. Give it at least one entry.")
    names = {path: _leaf_name(path, root_name) for path in parts}
    taken: set[str] = set()
    # If keys collide, as "arm/angle" and "arm_angle" do, the one that needed no escaping wins.
    for path in sorted(parts, key=lambda path: path != (names[path],)):
        if names[path] in taken:
            numbered = (f"{names[path]}_{number}" for number in itertools.count(2))
            names[path] = next(name for name in numbered if name not in names.values())
        taken.add(names[path])
    return tuple(Leaf(names[path], path, part) for path, part in parts.items())


def _leaf_name(path: Path, root_name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", "_", "_".join(str(key) for key in path))
    if not name:
        return root_name
    # TensorFlow would rename an input that is no valid argument name.
    is_valid = name[0].isalpha() and not keyword.iskeyword(name)
    return name if is_valid and root_name != "action" else f"{root_name}_{name}"


def _walk(space: Space, path: Path, role: str) -> Iterator[tuple[Path, Space]]:
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces, key=str):
            yield from _walk(space[key], (*path, key), role)
    elif isinstance(space, spaces.Tuple):
        for position, part in enumerate(space.spaces):
            yield from _walk(part, (*path, position), role)
    elif isinstance(space, _LEAF_KINDS):
        yield path, space
    elif type(space).__module__.split(".")[0] == "gym":
        raise TfrlError(f"The {role} space is from the old Gym package. Use gymnasium.spaces.")
    elif type(space).__name__ == "MissionSpace":
        raise TfrlError(
            "MiniGrid's observation holds its mission as text, which tfrl cannot use. Drop it with "
            "the wrapper minigrid.wrappers.ImgObsWrapper, or encode it with "
            "minigrid.wrappers.DictObservationSpaceWrapper: --wrapper NAME, or wrappers=[NAME]."
        )
    else:
        raise TfrlError(
            f"tfrl cannot use {space} as an {role} space. It takes Gymnasium's Box, Discrete, "
            "MultiDiscrete and MultiBinary, and Dicts and Tuples of them; convert others with a "
            "wrapper. To take the spaces from an environment, use `for_env(env)`."
        )


def assemble(space: Space, parts: Mapping[Path, object], path: Path = ()) -> object:
    """A value with the nesting of `space`, from its leaves' values by path."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(part, parts, (*path, key)) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, parts, (*path, i)) for i, part in enumerate(space.spaces))
    return parts[path]


def any_of(flags: np.ndarray) -> bool:
    """`flags.any()` for booleans, in a twentieth of the time if they are few."""
    return 1 in flags.tobytes()


def is_finite(array: np.ndarray) -> bool:
    """Whether it is free of NaN and infinity. As quick as `any_of`."""
    return array.dtype.kind != "f" or 0 not in np.isfinite(array).tobytes()


def replace_rows(arrays: Arrays, others: Arrays, where: np.ndarray) -> Arrays:
    """`arrays`, with the rows of `others` where `where` [N] is true."""
    return {name: np.where(where, others[name].T, array.T).T for name, array in arrays.items()}


def concatenate(batches: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def select_rows(arrays: Arrays, rows: np.ndarray | slice) -> Arrays:
    return {name: array[rows] for name, array in arrays.items()}


def is_goal_space(space: Space) -> bool:
    return isinstance(space, spaces.Dict) and all(key in space.spaces for key in GOAL_KEYS)


def as_inferred(space: Space) -> Space:
    """Marks an action space whose range is that of some data. A task's may be wider."""
    vars(space)[_INFERRED] = True
    return space


def is_inferred(space: Space) -> bool:
    return _INFERRED in vars(space)


def to_config(space: Space) -> Config:
    """`space` as JSON data. Bounds that are the same everywhere are stored once."""
    return _to_config(space) | ({_INFERRED: True} if is_inferred(space) else {})


def _to_config(space: Space) -> Config:
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "items": [[key, to_config(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "items": [to_config(part) for part in space.spaces]}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "shape": list(space.shape)}
    dtype = str(space.dtype)
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start), "dtype": dtype}
    if isinstance(space, spaces.MultiDiscrete):
        nvec, start = space.nvec.tolist(), space.start.tolist()
        return {"type": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}
    assert isinstance(space, spaces.Box)  # `leaves` has rejected every other kind.
    low, high = _bound_to_config(space.low), _bound_to_config(space.high)
    return {"type": "Box", "shape": list(space.shape), "low": low, "high": high, "dtype": dtype}


def _bound_to_config(bound: np.ndarray) -> list[float | str]:
    values = bound.ravel()
    values = values[:1] if np.all(values == values[:1]) else values
    return [value if np.isfinite(value) else str(value) for value in values.tolist()]


def from_config(config: Config) -> Space:
    space = _from_config(config)
    return as_inferred(space) if config.get(_INFERRED) else space


def _from_config(config: Config) -> Space:
    match config["type"]:
        case "Dict":
            return spaces.Dict([(key, from_config(part)) for key, part in config["items"]])
        case "Tuple":
            return spaces.Tuple([from_config(part) for part in config["items"]])
        case "MultiBinary":
            shape = config["shape"]
            return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
        case "Discrete":
            return spaces.Discrete(config["n"], start=config["start"], dtype=config["dtype"])
        case "MultiDiscrete":
            nvec, start = np.array(config["nvec"]), np.array(config["start"])
            return spaces.MultiDiscrete(nvec, start=start, dtype=config["dtype"])
    shape, dtype = tuple(config["shape"]), config["dtype"]
    low, high = (np.resize(np.array(config[end], dtype), shape) for end in ("low", "high"))
    return spaces.Box(low, high, shape, dtype)
