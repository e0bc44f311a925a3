"""Reading, setting and calling environments' attributes, and logging that for a resumed run."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

import numpy as np

from tfrl.envs.watchdog import call_with_watchdog
from tfrl.errors import TfrlError, did_you_mean, warn

MAX_CHANGES = 10_000


@dataclasses.dataclass(frozen=True)
class Access:
    """One `get_attr`, `call` or `set_attr`. For the last, `args` has a value for each row."""

    kind: Literal["get_attr", "call", "set_attr"]
    name: str
    args: tuple[object, ...] = ()
    kwargs: Mapping[str, object] = dataclasses.field(default_factory=dict)

    def for_rows(self, rows: slice) -> Access:
        return dataclasses.replace(self, args=self.args[rows]) if self.kind == "set_attr" else self

    def find_owner(self, layers: Sequence[object]) -> object:
        """The outermost of `layers` with the attribute. A new one would be seen by nothing."""
        for layer in layers:
            if hasattr(layer, self.name):
                return layer
        known = [name for layer in layers for name in dir(layer) if not name.startswith("__")]
        raise TfrlError(
            f"{self.kind}: neither {type(layers[-1]).__name__} nor its wrappers have the attribute "
            f"{self.name!r}.{did_you_mean(self.name, known) or ' Define it in `__init__`.'}"
        )

    def apply(self, layers: Sequence[object], row: int) -> object:
        """As in Gymnasium, a method is called, and any other attribute is returned."""
        owner, what = self.find_owner(layers), f"`{self.name}` of the environment"
        if self.kind == "set_attr":
            call_with_watchdog(what, setattr, owner, self.name, copied(self.args[row]))
            return None
        found = getattr(owner, self.name)
        if callable(found):
            args, kwargs = map(copied, self.args), {k: copied(x) for k, x in self.kwargs.items()}
            return copied(call_with_watchdog(what, found, *args, **kwargs))
        if self.args or self.kwargs:
            raise TfrlError(f"call: {self.name!r} is not a method. To change it, use set_attr.")
        return copied(found)


def copied(value: object) -> object:
    """A copy of plain data, so that environments share none. Other objects pass as they are."""
    return copy.deepcopy(value) if _is_plain(value) else value


def _is_plain(value: object) -> bool:
    """Whether a checkpoint can hold `value`, and gives it back with its own type."""
    if type(value) is dict:
        return all(map(_is_plain, (*value, *value.values())))
    if type(value) is list or type(value) is tuple or type(value) is set:
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return not value.dtype.hasobject and value.dtype.names is None
    return value is None or type(value) in (bool, int, float, str)


class Change(TypedDict):
    step: int  # How many steps the environments had taken since they were last all reset.
    kind: Literal["get_attr", "call", "set_attr"]
    name: str
    args: tuple[object, ...]
    kwargs: Mapping[str, object]
    has_result: bool


class ChangeLogState(TypedDict):
    changes: list[Change]
    lost: list[str]


def access_of(change: Change) -> Access:
    return Access(change["kind"], change["name"], change["args"], change["kwargs"])


class ChangeLog:
    """Every `set_attr` and `call` so far, in order, to bring new environments up to date."""

    def __init__(self) -> None:
        self.changes: list[Change] = []
        self._lost: set[str] = set()  # The names of changes that could not be kept.

    def add(self, access: Access, step: int, has_result: bool, oldest_step: int) -> None:
        """`oldest_step` is the step at which the oldest episode under way began."""
        if not _is_plain((access.args, access.kwargs)):
            self._lost.add(access.name)
            return
        fields = copy.deepcopy(access)
        self.changes.append(
            Change(
                step=step,
                kind=fields.kind,
                name=fields.name,
                args=fields.args,
                kwargs=fields.kwargs,
                has_result=has_result,
            )
        )
        if len(self.changes) > MAX_CHANGES:
            self._shorten(oldest_step)

    def _shorten(self, oldest_step: int) -> None:
        """Keeps the last change of each name, and those of the episodes under way if they fit."""
        recent = self.changes[-MAX_CHANGES // 2 :]
        recent = [one for one in recent if one["step"] >= oldest_step]
        old = self.changes[: len(self.changes) - len(recent)]
        last = {(one["kind"], one["name"]): place for place, one in enumerate(old)}
        kept = set(last.values())
        # A value that is set again is forgotten anyway, while a method's effects may add up.
        self._lost |= {
            x["name"] for i, x in enumerate(old) if x["kind"] == "call" and i not in kept
        }
        self.changes = [*(old[place] for place in sorted(kept)), *recent]

    def holds_command(self, access: Access) -> bool:
        """Whether this attribute has been set before, or this method has returned nothing."""
        same = (x for x in self.changes if (x["kind"], x["name"]) == (access.kind, access.name))
        return access.name not in self._lost and any(not one["has_result"] for one in same)

    def restart(self) -> None:
        """Notes that all environments are reset, after every change so far."""
        for change in self.changes:
            change["step"] = -1

    def get_state(self, first_step: int) -> ChangeLogState:
        """With steps counted from `first_step`."""
        changes = [one.copy() for one in self.changes]
        for change in changes:
            change["step"] = max(change["step"] - first_step, -1)
        return {"changes": changes, "lost": sorted(self._lost)}

    def set_state(self, state: ChangeLogState) -> None:
        self.changes, self._lost = [one.copy() for one in state["changes"]], set(state["lost"])
        if self._lost:
            warn(
                f"Not all that was done to {', '.join(state['lost'])} through agent.envs could be "
                "repeated in the new environments: a checkpoint holds only numbers, text, arrays "
                f"and containers of them, for {MAX_CHANGES:,} calls. Let your callback set the "
                "present values in on_epoch_begin, and read with get_attr."
            )
