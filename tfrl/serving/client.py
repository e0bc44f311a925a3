"""Calling a policy that TF Serving serves."""

import dataclasses
import time
from typing import Self

import numpy as np

from tfrl.envs.spaces import Arrays
from tfrl.errors import ServingError, TfrlError
from tfrl.export.exported import DESCRIBE, ExportedPolicy, named_state, same_space
from tfrl.runtime import load_tensorflow
from tfrl.serving.rest import RestTransport
from tfrl.serving.transport import Address, Reply, ServerDeadlineError, Transport, UnavailableError
from tfrl.settings import check_integer

_FIRST_BACKOFF = 0.05  # Seconds before the second retry. The first is at once; later ones double.
_ONLY_EXPORTS = "Only tfrl's exports can be called."
_HINTS = {  # By a substring of the server's error.
    f'"{DESCRIBE}"': _ONLY_EXPORTS,
    "Specific(": "It serves older versions only with a `model_version_policy` in its config.",
}


class Client(ExportedPolicy):
    """A served policy, with an agent's `act`, `predict`, `initial_state` and `step`.

    The constructor connects, and reads the spaces from the model, so it needs no environment.
    The REST client does not import TensorFlow. A client is thread-safe, and a context manager.

    Args:
        address: `http://HOST:8501/v1/models/NAME` for REST, or `grpc://HOST:8500/NAME` for gRPC.
            `https` and `grpcs` add TLS. Either may end in `/versions/N` or `/labels/NAME`.
        version: The model version to use. By default, whichever is the latest at each call.
        timeout: Seconds that a call may take in total, retries included.
        retries: How often to retry after a lost connection or a busy server: at once, then
            after 50 ms, doubling.

    Attributes:
        observation_space: The observations that the policy takes.
        action_space: The actions that it gives.
        metadata: The export's `tfrl.json`, with the agent, the environment and the score.

    Raises:
        TfrlError: If an argument is invalid.
        ServingError: From the constructor or any call, if the server cannot be reached, misses
            the deadline, refuses the request, or replies with actions outside `action_space`.
    """

    def __init__(
        self, address: str, *, version: int | None = None, timeout: float = 10.0, retries: int = 3
    ) -> None:
        self._address = Address.parse(address)
        if version is not None:
            if self._address.version not in (None, version) or self._address.label:
                raise TfrlError(f"{address} names another version than version={version}.")
            version = check_integer("version", version, 0)
            self._address = dataclasses.replace(self._address, version=version)
        if not isinstance(timeout, int | float) or not 0 < timeout < 1e6:
            raise TfrlError(f"timeout must be a positive number of seconds; got {timeout!r}.")
        self._timeout, self._retries = timeout, check_integer("retries", retries, 0)
        self._transport: Transport
        if self._address.scheme.startswith("grpc"):
            load_tensorflow()
            from tfrl.serving.grpc import GrpcTransport

            self._transport = GrpcTransport(self._address)
        else:
            self._transport = RestTransport(self._address)
        self._name = f"{self._address.model!r} at {self._address.server}"
        try:
            metadata, self._version = self._describe(time.monotonic() + timeout)
            super().__init__(address, metadata)
        except BaseException:
            self.close()
            raise

    def _describe(self, deadline: float) -> tuple[str | bytes, int | None]:
        reply = self._request(DESCRIBE, {"rows": np.zeros(1, np.int64)}, ["metadata"], deadline)
        if "metadata" not in reply.outputs or reply.outputs["metadata"].shape != (1,):
            raise ServingError(f"The model {self._name} gave no metadata. {_ONLY_EXPORTS}")
        return reply.outputs["metadata"][0], reply.version

    def _call(self, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        deadline = time.monotonic() + self._timeout
        reply = self._request(signature, inputs, outputs, deadline)
        if reply.version != self._version:
            self._follow_version(deadline)
        if set(reply.outputs) != set(outputs):
            raise self._changed(f"gave the outputs {sorted(reply.outputs)}, not {sorted(outputs)}")
        self._check_outputs(reply.outputs, len(next(iter(inputs.values()))))
        return reply.outputs

    def _follow_version(self, deadline: float) -> None:
        metadata, version = self._describe(deadline)
        new = ExportedPolicy(self._name, metadata)
        for ours, theirs in (
            (self.observation_space, new.observation_space),
            (self.action_space, new.action_space),
        ):
            if not same_space(ours, theirs):
                raise self._changed(f"has {theirs} in version {version}, not {ours}")
        self.metadata, self._version = new.metadata, version

    def _check_outputs(self, outputs: Arrays, rows: int) -> None:
        """An export's actions are inside its own space, so these need no clipping or reshaping."""
        expected = {
            leaf.name: ((rows, *leaf.shape), leaf.is_float) for leaf in self._actions.leaves
        } | {
            name: (first.shape, first.dtype.kind == "f")
            for name, first in named_state(self.initial_state(rows)).items()
        }
        for name, (shape, is_float) in expected.items():
            array = outputs[name]
            if array.shape != shape:
                raise self._changed(f"gave {name!r} the shape {array.shape}, not {shape}")
            if array.size and array.dtype.kind != ("f" if is_float else "i"):
                raise self._changed(f"gave {name!r} as {array.dtype}")
            if is_float and not np.isfinite(array).all():
                raise ServingError(f"The model {self._name} gave NaN or infinity for {name!r}.")
        for part in self._actions.parts:
            array = outputs[part.leaf.name]
            with np.errstate(over="ignore"):  # An export holds its bounds as float32.
                values, low, high = (np.float32(x) for x in (array, part.low, part.high))
            if (outside := (values < low) | (values > high)).any():
                raise self._changed(f"gave {array[outside][0]:g}, outside {part.leaf.space}")

    def _changed(self, problem: str) -> ServingError:
        return ServingError(
            f"The model {self._name} {problem}: the version that answered has other spaces than "
            "the one that this client connected to. Make a new client, or pin one with `version=`."
        )

    def _request(
        self, signature: str, inputs: Arrays, outputs: list[str], deadline: float
    ) -> Reply:
        """Retries here, and not in urllib3 or gRPC, so that both protocols follow one rule."""
        model, pause, tries = self._name, 0.0, 0
        while True:
            tries += 1
            try:
                seconds = max(deadline - time.monotonic(), 1e-6)
                return self._transport.predict(signature, inputs, outputs, seconds)
            except TimeoutError:
                raise ServingError(
                    f"The model {model} missed its deadline: no answer within "
                    f"timeout={self._timeout:g} s."
                ) from None
            except ServerDeadlineError as error:
                raise ServingError(
                    f"The model {model} missed its deadline: no answer within the timeout of the "
                    f"server, or of a proxy in front of it. {error}"
                ) from None
            except UnavailableError as error:
                if tries > self._retries or time.monotonic() + pause >= deadline:
                    raise ServingError(
                        f"The model {model} could not be reached in {tries} tries: {error}. Check "
                        "that the server runs, and the port: REST is usually 8501, and gRPC 8500."
                    ) from None
            except ServingError as error:
                hint = "".join(f" {text}" for sign, text in _HINTS.items() if sign in str(error))
                raise ServingError(f"The server refused a call to {model}: {error}{hint}") from None
            time.sleep(pause)
            pause = 2 * pause or _FIRST_BACKOFF

    def close(self) -> None:
        """Closes the connections. `with client:` calls this at its end."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
