"""TF Serving's REST API, in its columnar format, over urllib3's connection pool."""

import json
import math
import time
import urllib.parse
from collections.abc import Callable

import numpy as np
import urllib3

from tfrl.errors import ServingError
from tfrl.serving.transport import (
    Address,
    NotFoundError,
    Reply,
    Request,
    ServerDeadlineError,
    UnavailableError,
)
from tfrl.settings import Config

POLL_SECONDS = 1.0  # How long the version that an address leads to is taken to stay the same.
_POOL_SIZE = 64  # Keep-alive connections. Further threads open one for each call.
_ERRORS = dict.fromkeys((429, 502, 503), UnavailableError) | {
    404: NotFoundError,
    504: ServerDeadlineError,
}


class RestTransport:
    """A REST reply does not name its version, so each call names the one that is to answer."""

    def __init__(self, address: Address) -> None:
        url = f"{address.scheme}://{address.server}"
        self._pool = urllib3.connection_from_url(url, maxsize=_POOL_SIZE)
        self._model = f"{address.prefix}/v1/models/{urllib.parse.quote(address.model, safe='')}"
        label = address.label and f"/labels/{urllib.parse.quote(address.label, safe='')}"
        self._path, self._pinned = self._model + (label or ""), address.version
        self._current: int | None = None
        self._next_poll = -math.inf

    def predict(self, request: Request, deadline: float) -> Reply:
        if (version := self._pinned if request.version is None else request.version) is not None:
            return self._predict(request, version, deadline)
        is_due = time.monotonic() >= self._next_poll
        version = self._poll(deadline) if is_due else self._current
        try:
            return self._predict(request, version, deadline)
        except NotFoundError:
            if version is None:
                raise
        version = self._poll(deadline)  # It has been unloaded since the last poll.
        try:
            return self._predict(request, version, deadline)
        except NotFoundError as error:
            if version is None:
                raise
            raise UnavailableError(str(error)) from None  # Replicas differ during a rollout.

    def _poll(self, deadline: float) -> int | None:
        """Asks for the metadata, since the status call ignores labels.

        None if that is refused: the call to predict then meets the same error, or succeeds through
        a gateway that passes nothing else on.
        """
        if self._current is not None:  # Other threads go on with it meanwhile.
            self._next_poll = time.monotonic() + POLL_SECONDS
        try:
            path = f"{self._path}/metadata"
            version = self._send(path, None, deadline, lambda x: int(x["model_spec"]["version"]))
        except UnavailableError, ServerDeadlineError:
            raise
        except ServingError:
            version = None
        self._current, self._next_poll = version, time.monotonic() + POLL_SECONDS
        return version

    def _predict(self, request: Request, version: int | None, deadline: float) -> Reply:
        def read(answer: Config) -> Reply:
            named = answer["outputs"]
            if not isinstance(named, dict):  # The name of a single output is left out.
                named = {request.outputs[0]: named}
            return Reply({name: _array(values) for name, values in named.items()}, version)

        columns = {name: array.tolist() for name, array in request.inputs.items()}
        body = json.dumps({"signature_name": request.signature, "inputs": columns}).encode()
        path = self._path if version is None else f"{self._model}/versions/{version}"
        return self._send(f"{path}:predict", body, deadline, read)

    def _send[T](
        self, path: str, request: bytes | None, deadline: float, read: Callable[[Config], T]
    ) -> T:
        try:
            status, body = self._exchange(path, request, deadline)
        except urllib3.exceptions.HTTPError as error:
            # A refused connection is a kind of urllib3's TimeoutError too.
            is_refused = isinstance(error, urllib3.exceptions.NewConnectionError)
            if isinstance(error, urllib3.exceptions.TimeoutError) and not is_refused:
                raise TimeoutError from None
            raise UnavailableError(repr(error.__cause__ or error)) from None
        try:
            answer = json.loads(body)
            if status == 200:
                return read(answer)
            text = answer["error"]
        except ValueError, KeyError, TypeError, RecursionError:
            text = f"a response that is not TF Serving's: {body[:200]!r}"
        raise _ERRORS.get(status, ServingError)(f"HTTP {status}: {text}")

    def _exchange(self, path: str, request: bytes | None, deadline: float) -> tuple[int, bytes]:
        seconds = max(deadline - time.monotonic(), 1e-6)
        with self._pool.urlopen(
            "GET" if request is None else "POST",
            path,
            request,
            {"Content-Type": "application/json"},
            retries=False,
            redirect=False,
            timeout=urllib3.Timeout(total=seconds),
            preload_content=False,
        ) as response:
            # urllib3's timeout restarts with each chunk of a slow response.
            chunks = []
            while (connection := response.connection) is not None:
                if (remaining := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if socket := getattr(connection, "sock", None):
                    socket.settimeout(remaining)
                if not (chunk := response.read1(2**20)):
                    break
                chunks.append(chunk)
            return response.status, b"".join(chunks)

    def close(self) -> None:
        self._pool.close()


def _array(values: object) -> np.ndarray:
    """The server prints a float32 with just the digits that identify it among float32s."""
    array = np.array(values)
    return array.astype(np.float32) if array.dtype.kind == "f" else array
