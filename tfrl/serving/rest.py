"""TF Serving's REST API, in its columnar format, over urllib3's connection pool."""

import json
import time
import urllib.parse

import numpy as np
import urllib3

from tfrl.envs.spaces import Arrays
from tfrl.errors import ServingError
from tfrl.serving.transport import Address, Reply, ServerDeadlineError, UnavailableError

_POOL_SIZE = 64  # Keep-alive connections. Further threads open one for each call.
_ERRORS = dict.fromkeys((429, 502, 503), UnavailableError) | {504: ServerDeadlineError}


class RestTransport:
    def __init__(self, address: Address) -> None:
        url = f"{address.scheme}://{address.server}"
        self._pool = urllib3.connection_from_url(url, maxsize=_POOL_SIZE)
        model = urllib.parse.quote(address.model, safe="")
        if address.version is not None:
            model += f"/versions/{address.version}"
        elif address.label is not None:
            model += f"/labels/{urllib.parse.quote(address.label, safe='')}"
        self._path = f"{address.prefix}/v1/models/{model}:predict"

    def predict(self, signature: str, inputs: Arrays, outputs: list[str], seconds: float) -> Reply:
        columns = {name: array.tolist() for name, array in inputs.items()}
        request = json.dumps({"signature_name": signature, "inputs": columns}).encode()
        try:
            status, body = self._post(request, seconds)
        except urllib3.exceptions.HTTPError as error:
            # A refused connection is a kind of urllib3's TimeoutError too.
            is_refused = isinstance(error, urllib3.exceptions.NewConnectionError)
            if isinstance(error, urllib3.exceptions.TimeoutError) and not is_refused:
                raise TimeoutError from None
            raise UnavailableError(repr(error.__cause__ or error)) from None
        try:
            answer = json.loads(body)
            if status == 200:
                named = answer["outputs"]
                if not isinstance(named, dict):  # The name of a single output is left out.
                    named = {outputs[0]: named}
                return Reply({name: _array(values) for name, values in named.items()}, None)
            text = answer["error"]
        except (ValueError, KeyError, TypeError):
            text = f"a response that is not TF Serving's: {body[:200]!r}"
        raise _ERRORS.get(status, ServingError)(f"HTTP {status}: {text}")

    def _post(self, request: bytes, seconds: float) -> tuple[int, bytes]:
        deadline = time.monotonic() + seconds
        with self._pool.urlopen(
            "POST",
            self._path,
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
