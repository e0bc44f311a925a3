"""Calling a policy that TF Serving serves."""

import dataclasses
import time

import numpy as np

from tfrl.envs.spaces import Arrays
from tfrl.errors import ServingError, TfrlError, warn
from tfrl.export.exported import DESCRIBE, ExportedPolicy, interface_difference, named_state
from tfrl.runtime import load_tensorflow
from tfrl.serving.episode_versions import EpisodeVersions
from tfrl.serving.rest import RestTransport
from tfrl.serving.transport import (
    Address,
    NotFoundError,
    Reply,
    Request,
    ServerDeadlineError,
    Transport,
    UnavailableError,
)
from tfrl.settings import check_integer

_FIRST_BACKOFF = 0.05  # Seconds before the second retry. The first is at once; later ones double.
_ONLY_EXPORTS = "Only tfrl's exports can be called."
_RECONNECT = "Make a new client, or pin a version with `version=`."
_OTHER_INPUTS = f"The served version may have other spaces or inputs by now. {_RECONNECT}"
_HINTS = {  # By a substring of the server's error.
    f'"{DESCRIBE}"': _ONLY_EXPORTS,
    "Specific(": "It serves older versions only with a `model_version_policy` in its config.",
    "version label": "Set it with `tfrl label`, on a server that polls its config.",
    "Missing named input": _OTHER_INPUTS,
    "input size does not match": _OTHER_INPUTS,
    "expected shape": _OTHER_INPUTS,
}


class Client(ExportedPolicy):
    """A served policy, with an agent's `act`, `predict`, `initial_state` and `step`.

    The constructor connects, and reads the spaces from the model, so it needs no environment.
    The REST client does not import TensorFlow. A client is thread-safe, and a context manager.

    Unless it is pinned, it follows the server to each new version, whose spaces it checks. An
    episode of a recurrent policy finishes on the version on which it began.

    Args:
        address: `http://HOST:8501/v1/models/NAME` for REST, or `grpc://HOST:8500/NAME` for gRPC.
            `https` and `grpcs` add TLS. Either may end in `/versions/N` or `/labels/NAME`.
        version: The model version to use. By default, whichever the server has as its latest.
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
            metadata, self._version = self._describe(None, time.monotonic() + timeout)
            super().__init__(address, metadata)
        except BaseException:
            self.close()
            raise
        can_change = self.is_recurrent and self._address.version is None
        self._episodes = EpisodeVersions(named_state(self._first_state)) if can_change else None

    @property
    def version(self) -> int | None:
        """The version that `metadata` describes. None behind a gateway that hides it."""
        return self._version

    def _describe(self, version: int | None, deadline: float) -> tuple[str | bytes, int | None]:
        request = Request(DESCRIBE, {"rows": np.zeros(1, np.int64)}, ["metadata"], version)
        reply = self._request(request, deadline)
        if "metadata" not in reply.outputs or reply.outputs["metadata"].shape != (1,):
            raise ServingError(f"The model {self._name} gave no metadata. {_ONLY_EXPORTS}")
        return reply.outputs["metadata"][0], reply.version

    def _call(self, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        request, deadline = Request(signature, inputs, outputs), time.monotonic() + self._timeout
        if self._episodes is None:
            return self._answer(request, deadline)
        state = {name: inputs[name] for name in named_state(self._first_state)}
        groups = self._episodes.rows_by_version(state)
        answers = [
            self._continue_episodes(
                Request(signature, {name: x[rows] for name, x in inputs.items()}, outputs, version),
                deadline,
            )
            for version, rows in groups.items()
        ]
        order = np.argsort(np.concatenate(list(groups.values())))
        return {name: np.concatenate([one[name] for one in answers])[order] for name in outputs}

    def _continue_episodes(self, request: Request, deadline: float) -> Arrays:
        try:
            return self._answer(request, deadline)
        except NotFoundError:
            if request.version is None:
                raise
        first = named_state(self.initial_state(len(next(iter(request.inputs.values())))))
        outputs = self._answer(
            request._replace(inputs=request.inputs | first, version=None), deadline
        )
        warn(
            f"Version {request.version} of {self._name} was unloaded during an episode, which goes "
            "on with the new version, from an empty memory. Keep old versions loaded, with "
            "`model_version_policy { all {} }`."
        )
        return outputs

    def _answer(self, request: Request, deadline: float) -> Arrays:
        outputs, version = self._request(request, deadline)
        if request.version is None and version != self._version:
            self._follow(version, deadline)
        if set(outputs) != set(request.outputs):
            raise self._changed(
                f"gave the outputs {sorted(outputs)}, not {sorted(request.outputs)}"
            )
        self._check_outputs(outputs, len(next(iter(request.inputs.values()))))
        if self._episodes is not None and version is not None:
            first = named_state(self._first_state)
            self._episodes.note({k: outputs[k].astype(x.dtype) for k, x in first.items()}, version)
        return outputs

    def _follow(self, version: int | None, deadline: float) -> None:
        new = ExportedPolicy(self._name, self._describe(version, deadline)[0])
        if difference := interface_difference(self, new):
            raise ServingError(
                f"Version {version} of {self._name} has other spaces or inputs. The one that this "
                f"client connected to {difference}. {_RECONNECT}"
            )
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
            f"the one that this client connected to. {_RECONNECT}"
        )

    def _request(self, request: Request, deadline: float) -> Reply:
        """Retries here, and not in urllib3 or gRPC, so that both protocols follow one rule."""
        model, pause, tries = self._name, 0.0, 0
        while True:
            tries += 1
            try:
                return self._transport.predict(request, deadline)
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
                raise type(error)(f"The server refused a call to {model}: {error}{hint}") from None
            time.sleep(pause)
            pause = 2 * pause or _FIRST_BACKOFF

    def close(self) -> None:
        """Closes the connections. `with client:` calls this at its end."""
        self._transport.close()
