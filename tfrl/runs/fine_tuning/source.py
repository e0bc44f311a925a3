"""What a `.keras` file says of its agent, read without TensorFlow."""

import dataclasses
import json
import zipfile
import zlib
from pathlib import Path
from typing import Self

from tfrl.envs.spaces import Space, from_config
from tfrl.errors import TfrlError
from tfrl.registry import AGENTS
from tfrl.runs import directory
from tfrl.settings import Config

NETWORKS = ("actor_network", "critic_network", "encoder")
_NOT_SETTINGS = (
    "format_version",
    "name",
    "observation_space",
    "action_space",
    "provenance",
    "seed",
)
_MOST_BYTES = 16 * 2**20


def find_source(path: Path) -> Path:
    """`path` itself, or the best agent of the run at `path`."""
    has_agent = any((path / name).is_file() for name in (directory.BEST, directory.LATEST))
    if path.suffix in (".onnx", ".tflite") or (not has_agent and directory.find_saved_model(path)):
        raise TfrlError(
            f"{path} is an export, which has a policy but no critics, and cannot be trained. "
            "Name its run, or a .keras file."
        )
    return directory.find_agent(path)


@dataclasses.dataclass(frozen=True)
class Source:
    file: Path
    agent: str  # The name of its class.
    config: Config  # As `Agent.get_config` gave it.

    @classmethod
    def read(cls, path: Path) -> Self:
        file = find_source(path)
        try:
            with zipfile.ZipFile(file) as archive, archive.open("config.json") as entry:
                stored = json.loads(entry.read(_MOST_BYTES))
            name, config = str(stored["class_name"]), dict(stored["config"])
        except zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, RecursionError:
            raise TfrlError(
                f"{file} is damaged: it is not a complete .keras file. Use another copy."
            ) from None
        if not set(_NOT_SETTINGS) <= config.keys() or not isinstance(config["provenance"], dict):
            raise TfrlError(f"{file} holds a {name}, which is not a tfrl agent.")
        if name not in AGENTS:
            raise TfrlError(
                f"{file} holds a {name}, which is none of tfrl's own classes. In Python, import "
                "the class, and call `tfrl.warm_start`."
            )
        return cls(file, name, config)

    @property
    def settings(self) -> Config:
        return {k: x for k, x in self.config.items() if k not in (*_NOT_SETTINGS, *NETWORKS)}

    @property
    def spaces(self) -> tuple[Space, Space]:
        observations, actions = self.config["observation_space"], self.config["action_space"]
        return from_config(observations), from_config(actions)

    @property
    def networks(self) -> Config:
        """Keras's configs of the networks that the user gave the agent."""
        return {name: self.config[name] for name in NETWORKS if self.config.get(name)}
