"""TF Serving's REST API, in its columnar format, over one kept connection."""

import http.client
import json
import threading
import time
import urllib.parse
from typing import Any

import numpy as np

from tfrl.envs.spaces import Arrays
from tfrl.errors import ServingError
from tfrl.serving.transport import Address, UnavailableError

_TRY_AGAIN = (429, 502, 503, 504)


class RestTransport:
    def __init__(self, address: Address) -> None:
        is_secure = address.scheme == "https"
        kind = http.client.HTTPSConnection if is_secure else http.client.HTTPConnection
        self._connection: Any = kind(address.host, address.port)
        self._lock = threading.Lock()
        version = "" if address.version is None else f"/versions/{address.version}"
        model = urllib.parse.quote(address.model, safe="")
        self._path = f"{address.prefix}/v1/models/{model}{version}:predict"

    def predict(self, signature: str, inputs: Arrays, outputs: list[str], seconds: float) -> Arrays:
        deadline = time.monotonic() + seconds
        columns = {name: array.tolist() for name, array in inputs.items()}
        request = json.dumps({"signature_name": signature, "inputs": columns}).encode()
        if not self._lock.acquire(timeout=seconds):
            raise TimeoutError
        try:
            status, body = self._post(request, deadline)
        except BaseException as error:
            self._connection.close()  # Else a late answer would be taken for the next request's.
            is_lost = isinstance(error, OSError | http.client.HTTPException)
            if is_lost and not isinstance(error, TimeoutError):
                raise UnavailableError(repr(error)) from None
            raise
        finally:
            self._lock.release()
        try:
            answer = json.loads(body)
            if status == 200:
                # The name of a single output is left out.
                named = answer["outputs"] if len(outputs) > 1 else {outputs[0]: answer["outputs"]}
                return {name: np.array(named[name]) for name in outputs}
            text = answer["error"]
        except (ValueError, KeyError, TypeError):
            text = f"an answer that is not TF Serving's: {body[:200]!r}"
        raise (UnavailableError if status in _TRY_AGAIN else ServingError)(f"HTTP {status}: {text}")

    def _post(self, request: bytes, deadline: float) -> tuple[int, bytes]:
        def remaining() -> float:
            seconds = deadline - time.monotonic()
            if seconds <= 0:
                raise TimeoutError
            return seconds

        connection = self._connection
        if connection.sock is None:
            connection.timeout = remaining()
            connection.connect()
        socket = connection.sock
        socket.settimeout(remaining())
        connection.request("POST", self._path, request, {"Content-Type": "application/json"})
        socket.settimeout(remaining())
        with connection.getresponse() as response:
            body = b""
            while not response.isclosed() and response.length != 0:
                socket.settimeout(remaining())
                body += response.read1()
            if response.length:
                raise http.client.IncompleteRead(body)
            return response.status, body

    def close(self) -> None:
        self._connection.close()
