"""Calling a policy that TF Serving serves."""

import dataclasses
import importlib
import time
from typing import Any, Self

import numpy as np

from tfrl.envs.spaces import Arrays, Space
from tfrl.errors import ServingError, TfrlError
from tfrl.runtime import load_tensorflow
from tfrl.serving.exported import DESCRIBE, ExportedPolicy
from tfrl.serving.rest import RestTransport
from tfrl.serving.transport import Address, Transport, UnavailableError
from tfrl.settings import whole_number

_FIRST_PAUSE = 0.05  # Seconds before the second retry. The first is at once; later ones double.


class Client(ExportedPolicy):
    """A served policy, with an agent's `act`, `predict`, `initial_state` and `step`.

    It asks the model for its spaces, so it needs no environment. REST needs no TensorFlow.

    Args:
        address: `http://HOST:8501/v1/models/NAME`, or `grpc://HOST:8500/NAME`.
        version: The version to use. By default, whichever is the latest at each call.
        timeout: Seconds that a call may take in all, retries included.
        retries: Further tries after a lost connection or a busy server.
    """

    def __init__(
        self, address: str, *, version: int | None = None, timeout: float = 10.0, retries: int = 3
    ) -> None:
        self._address = Address.parse(address)
        if version is not None:
            if self._address.version not in (None, version):
                raise TfrlError(f"{address} names another version than version={version}.")
            version = whole_number("version", version, 0)
            self._address = dataclasses.replace(self._address, version=version)
        if not isinstance(timeout, int | float) or not 0 < timeout < 1e6:
            raise TfrlError(f"timeout must be a positive number of seconds; got {timeout!r}.")
        self._timeout, self._retries = timeout, whole_number("retries", retries, 0)
        self._transport: Transport
        if self._address.scheme.startswith("grpc"):
            load_tensorflow()
            grpc = importlib.import_module("tfrl.serving.grpc")
            self._transport = grpc.GrpcTransport(self._address)
        else:
            self._transport = RestTransport(self._address)
        try:
            answer = self._call(DESCRIBE, {"rows": np.zeros(1, np.int64)}, ["metadata"])
            super().__init__(address, answer["metadata"].ravel()[0])
        except BaseException:
            self.close()
            raise

    @property
    def observation_space(self) -> Space:
        return self._observations.space

    @property
    def action_space(self) -> Space:
        return self._actions.space

    def _call(self, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        deadline, pause, tries = time.monotonic() + self._timeout, 0.0, 0
        model = f"{self._address.model!r} at {self._address.server}"
        while True:
            tries += 1
            try:
                seconds = max(deadline - time.monotonic(), 1e-6)
                results = self._transport.predict(signature, inputs, outputs, seconds)
                break
            except TimeoutError:
                message = f"The model {model} gave no answer within timeout={self._timeout:g} s."
                raise ServingError(message) from None
            except UnavailableError as error:
                if tries > self._retries or time.monotonic() + pause >= deadline:
                    raise ServingError(
                        f"The model {model} could not be reached in {tries} tries: {error}. Check "
                        "that the server runs, and the port: REST is usually 8501, and gRPC 8500."
                    ) from None
            except ServingError as error:
                hint = " Only tfrl's exports can be called." if DESCRIBE in str(error) else ""
                raise ServingError(f"The server refused a call to {model}: {error}{hint}") from None
            time.sleep(pause)
            pause = 2 * pause or _FIRST_PAUSE
        for name, array in results.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise ServingError(f"The model {model} gave NaN or infinity for {name!r}.")
        return results

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
