"""Letting a checkpoint's settings beat the preset, which may have changed since the run began."""

import dataclasses
from collections.abc import Mapping
from typing import Self

from tfrl import presets
from tfrl.checkpoints.layout import RunState
from tfrl.settings import Settings, merge


@dataclasses.dataclass(frozen=True)
class Overrides:
    """What was passed to `for_env`. All other settings are the preset's."""

    settings: dict[str, object]
    others: dict[str, object]  # The seed, the name and the user's networks.

    @classmethod
    def split(cls, keywords: Mapping[str, object], kind: type[Settings]) -> Self:
        settings = {name: x for name, x in keywords.items() if name in kind.model_fields}
        return cls(settings, {name: x for name, x in keywords.items() if name not in settings})

    def resumed_with(self, now: Settings, stored: RunState) -> Settings:
        """The settings of the stored run, for an agent that was just made with those of `now`.

        A setting that the checkpoint predates takes the class's default. What the user has set
        stays, so that a change in it is still refused.
        """
        # One that the script used to set, and no longer does, is changed by the user too.
        dropped = (stored["settings"].keys() & (stored["overrides"] or ())) - self.settings.keys()
        own = {name: getattr(now, name) for name in dropped} | self.settings
        return now.of(merge(stored["settings"], presets.override({}, own)))
