"""A served model's address, and what the REST and gRPC transports share."""

import contextlib
import dataclasses
import re
import urllib.parse
from typing import NamedTuple, Protocol

from tfrl.envs.spaces import Arrays
from tfrl.errors import ServingError, TfrlError

_PORTS = {"http": 80, "https": 443, "grpc": 8500, "grpcs": 443}
_PATH = re.compile(
    r"(?:(?P<prefix>.*)/v1/models)?/(?P<model>[^/:]+)"
    r"(?:/versions/(?P<version>\d+)|/labels/(?P<label>[^/:]+))?(?::predict)?/?"
)


class UnavailableError(ServingError):
    """A transient failure, which is worth a retry."""


class ServerDeadlineError(ServingError):
    """The server, or a proxy in front of it, timed out waiting for the model."""


class NotFoundError(ServingError):
    """The server has not loaded that model or version."""


class Request(NamedTuple):
    signature: str
    inputs: Arrays
    outputs: list[str]
    version: int | None = None  # By default, the one that the address leads to.


class Reply(NamedTuple):
    outputs: Arrays
    version: int | None  # Of the model that answered, if the server tells.


@dataclasses.dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int
    prefix: str  # What a proxy puts before /v1/models.
    model: str
    version: int | None
    label: str | None

    @classmethod
    def parse(cls, text: str) -> Address:
        with contextlib.suppress(ValueError):
            url = urllib.parse.urlsplit(str(text))
            path = _PATH.fullmatch(url.path)
            if path and url.scheme in _PORTS and url.hostname and not (url.username or url.query):
                server = url.scheme, url.hostname, url.port or _PORTS[url.scheme]
                model = urllib.parse.unquote(path["model"])
                version = None if path["version"] is None else int(path["version"])
                label = path["label"] and urllib.parse.unquote(path["label"])
                return cls(*server, path["prefix"] or "", model, version, label)
        raise TfrlError(
            f"{text!r} is not a model's address. Write http://HOST:8501/v1/models/NAME for REST, "
            "or grpc://HOST:8500/NAME for gRPC, and add /versions/N or /labels/NAME to choose one."
        )

    @property
    def server(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Transport(Protocol):
    def predict(self, request: Request, deadline: float) -> Reply:
        """Raises TimeoutError at `deadline`, UnavailableError, or another ServingError."""

    def close(self) -> None: ...
