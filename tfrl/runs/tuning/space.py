"""The search space: ranges that have been checked against an agent, and the plan for each point."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Collection, Mapping
from pathlib import Path

from tfrl import presets
from tfrl.configs import read_mapping
from tfrl.envs.spaces import leaves
from tfrl.errors import TfrlError
from tfrl.registry import AGENTS
from tfrl.runs.agent_names import agent_name
from tfrl.runs.planning import RUN_KEYS, Plan
from tfrl.runs.training import Blueprint
from tfrl.runs.tuning.ranges import DEFAULT, Choices, Interval, Parameter, Range, parse
from tfrl.runs.values import nest
from tfrl.settings import Config, merge


class Space:
    """`plan` has the defaults. With no `written` ranges, the agent's apply, less the `fixed`."""

    def __init__(
        self, plan: Plan, written: Mapping[str, object] | None, fixed: Collection[str]
    ) -> None:
        ranges = None if written is None else parse(written)
        self.plan, self._blueprint = plan, Blueprint.of(plan)
        self.defaults = self.resolved({})
        if ranges is None:
            ranges = {k: x for k, x in self._built_in().items() if not _overlaps(k, fixed)}
        if not ranges:
            raise TfrlError("There is nothing to search. Give a range for at least one setting.")
        self.ranges = {name: self._checked(name, one, fixed) for name, one in ranges.items()}

    def changes(self, parameters: Mapping[str, Parameter]) -> Config:
        """The settings, by dotted name, that Optuna's parameters stand for."""
        values = {name: one.value(parameters[name]) for name, one in self.ranges.items()}
        return {name: value for name, value in values.items() if value != DEFAULT}

    def plan_with(self, changes: Mapping[str, object]) -> Plan:
        nested: Config = functools.reduce(merge, (nest(*pair) for pair in changes.items()), {})
        # Settings from a run stand in for the preset, and give way to a change as it would.
        combine = merge if self.plan.uses_preset else presets.override
        return dataclasses.replace(self.plan, settings=combine(self.plan.settings, nested))

    def resolved(self, changes: Mapping[str, object]) -> Config:
        """Every setting of the agent. It refuses changes that are not valid."""
        return self._blueprint.checked(self.plan_with(changes).settings).model_dump(mode="json")

    def default_parameters(self) -> dict[str, Parameter]:
        """The parameters that change nothing, for the ranges that hold one."""
        found: dict[str, Parameter] = {}
        for name, one in self.ranges.items():
            value = _lookup(self.defaults, name)
            if isinstance(one, Choices):
                if same := [x for x in (DEFAULT, value) if x in one.values]:
                    found[name] = one.parameters[one.values.index(same[0])]
            elif isinstance(value, int | float) and one.low <= value <= one.high:
                found[name] = value
        return found

    def _built_in(self) -> dict[str, Range]:
        table, written = read_mapping(Path(__file__).with_name("ranges.yaml")), dict[str, object]()
        for section in AGENTS[agent_name(self.plan.run["agent"])].preset_sections:
            if isinstance(entries := table.get(section), dict):
                written |= entries
        ranges: dict[str, Range] = {}
        for name, one in parse(written).items():
            if isinstance(one, Interval) and isinstance(_lookup(self.defaults, name), dict):
                name += ".start"
            if (default := _lookup(self.defaults, name)) is None or not self._has_effect(name):
                continue
            if name == "hidden_units" and self.plan.start:
                continue
            if isinstance(one, Choices):
                others = [x for x in one.values if self._differs({name: x})]
                ranges[name] = Choices((DEFAULT, *others))
            elif isinstance(default, int | float) and (default > 0 or not one.log):
                low, high = one.low, one.high
                if name.endswith(".steps"):
                    low, high = (math.ceil(x * self.plan.run["steps"]) for x in (low, high))
                ranges[name] = Interval(min(low, default), max(high, default), one.log)
        return ranges

    def _has_effect(self, name: str) -> bool:
        if name == "initial_std":
            actions = leaves(self._blueprint.action_space, "action")
            return any(leaf.is_float for leaf in actions)
        return name != "initial_temperature" or self.defaults["temperature"] is None

    def _differs(self, changes: Mapping[str, object]) -> bool:
        with contextlib.suppress(TfrlError):
            return self.resolved(changes) != self.defaults
        return False

    def _checked(self, name: str, one: Range, fixed: Collection[str]) -> Range:
        if name.partition(".")[0] in RUN_KEYS:
            raise TfrlError(
                f"{name} is the same in every trial, so that they can be compared. Give ranges "
                f"only for the settings in `tfrl list {self.plan.run['agent']}`."
            )
        if _overlaps(name, fixed):
            raise TfrlError(f"{name} has both a range and a fixed value. Keep one.")
        values = one.values if isinstance(one, Choices) else (one.low, one.high)
        taken = [self._taken(name, value) for value in values if value != DEFAULT]
        if isinstance(one, Choices):
            return one
        if not all(type(value) in (int, float) for value in taken):
            raise TfrlError(f"{name} is not a number, so its range must be a list of choices.")
        return dataclasses.replace(one, is_whole=isinstance(taken[0], int))

    def _taken(self, name: str, value: object) -> object:
        """The value as the agent holds it."""
        try:
            taken = _lookup(self.resolved({name: value}), name)
            # It may not suit the task's spaces, or the weights that trials start from.
            if isinstance(value, str | bool | dict) or self.plan.start:
                self._blueprint.build(self.plan_with({name: value}).settings, 0).close()
        except TfrlError as error:
            raise TfrlError(f"The range of {name} cannot be searched. {error}") from None
        return taken


def _lookup(settings: object, name: str) -> object:
    for key in name.split("."):
        settings = settings.get(key) if isinstance(settings, Mapping) else None
    return settings


def _overlaps(name: str, others: Collection[str]) -> bool:
    return any(f"{name}.".startswith(f"{x}.") or x.startswith(f"{name}.") for x in others)
