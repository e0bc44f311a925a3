"""Translating settings from Stable-Baselines (2 and 3), its Zoo and OpenAI Baselines to tfrl's."""

from collections.abc import Collection, Mapping

from tfrl.foreign_names.rules import ARGUMENTS, apply_rules
from tfrl.foreign_names.translation import Formula, Translation

__all__ = ["Formula", "Translation", "translate", "translate_arguments"]


def translate(values: Mapping[str, object], known: Collection[str]) -> Translation:
    """All of `values` at once, as some depend on others. `known` are the agent's own names."""
    translation = Translation(values, known)
    apply_rules(translation)
    return translation


def translate_arguments(values: Mapping[str, object], known: Collection[str]) -> Translation:
    """The same for the keywords of `fit` and `evaluate`."""
    translation = Translation(values, known)
    for theirs, candidates in ARGUMENTS.items():
        ours = next((name for name in candidates if name in known), None)
        if ours and translation.has(theirs):
            translation.convert(theirs, ours, values[theirs])
    return translation
