"""Saying how a task's spaces differ from those that an agent's weights were learned on."""

from collections.abc import Iterator

import numpy as np
from gymnasium.spaces import Box

from tfrl.envs.actions import ActionLayout
from tfrl.envs.spaces import Leaf, Space, is_inferred, leaves
from tfrl.errors import TfrlError

_MOST_SHOWN = 6


def has_inferred_range(action_space: Space) -> bool:
    """The weights of such an agent mean actions in that range, which it keeps in a wider task."""
    return any(is_inferred(leaf.space) for leaf in leaves(action_space, "action"))


def refuse_other_spaces(old: tuple[Space, Space], new: tuple[Space, Space], source: object) -> None:
    """Each pair is an observation space and an action space."""
    if has_inferred_range(old[1]) and ActionLayout(old[1]).suits(new[1]):
        new = new[0], old[1]
    roles = zip(("observation", "action"), old, new, strict=True)
    if found := [text for role in roles for text in _differences(*role)]:
        more = f"; and {len(found) - _MOST_SHOWN} more" * (len(found) > _MOST_SHOWN)
        raise TfrlError(
            f"The task's spaces differ from those of {source}: {'; '.join(found[:_MOST_SHOWN])}"
            f"{more}. Wrap the task so that its spaces match, or train a new agent."
        )


def _differences(role: str, old: Space, new: Space) -> Iterator[str]:
    before, now = ({leaf.path: leaf for leaf in leaves(one, role)} for one in (old, new))
    for path in before | now:
        name = f"the {role} space" + "".join(f"[{key!r}]" for key in path)
        if not path and (path not in before or path not in now):
            yield f"{name} was {old}, and is {new}"
            return
        if path not in now:
            yield f"{name} is missing"
        elif path not in before and () not in now:
            yield f"{name} is new"
        elif path in before and (text := _difference(before[path], now[path], role)):
            yield f"{name} {text}"
    if before.keys() == now.keys() and list(before) != list(now):
        yield f"the {role} space has its keys in another order"


def _difference(old: Leaf, new: Leaf, role: str) -> str | None:
    a, b = old.space, new.space
    if not (isinstance(a, Box) and isinstance(b, Box)):
        return None if a == b else f"was {a}, and is {b}"
    if old.shape != new.shape:
        return f"had the shape {old.shape}, and has {new.shape}"
    if old.dtype != new.dtype:
        return f"had the dtype {a.dtype}, and has {b.dtype}"
    # Networks see actions, images and grids relative to their bounds, and other inputs as they are.
    if role == "action" or old.is_image or old.is_board:
        is_same = np.isclose(a.low, b.low, atol=0) & np.isclose(a.high, b.high, atol=0)
        if not is_same.all():
            at = tuple(np.argwhere(~is_same)[0].tolist())
            was, is_now = (f"{float(x.low[at]):g} to {float(x.high[at]):g}" for x in (a, b))
            return f"had the bounds {was} at index {list(at)}, and has {is_now}"
    return None
