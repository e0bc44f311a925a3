"""TF Serving's gRPC API. Its messages hold TensorFlow's tensors, so this module imports it."""

import time

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from tfrl.envs.spaces import Arrays
from tfrl.errors import ServingError
from tfrl.serving.transport import (
    Address,
    NotFoundError,
    Reply,
    Request,
    ServerDeadlineError,
    UnavailableError,
)

_CLOCK_SLACK = 0.05  # Seconds by which gRPC may end a call before our own deadline.
_ERRORS = {grpc.StatusCode.UNAVAILABLE: UnavailableError, grpc.StatusCode.NOT_FOUND: NotFoundError}
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),  # As with REST, the address is reached directly.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


def predict_request(signature: str, inputs: Arrays) -> predict_pb2.PredictRequest:
    request = predict_pb2.PredictRequest()
    request.model_spec.signature_name = signature
    for name, array in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(array))
    return request


class GrpcTransport:
    def __init__(self, address: Address) -> None:
        self._address = address
        if address.scheme == "grpcs":
            credentials = grpc.ssl_channel_credentials()
            self._channel = grpc.secure_channel(address.server, credentials, _OPTIONS)
        else:
            self._channel = grpc.insecure_channel(address.server, _OPTIONS)
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(self._channel)

    def predict(self, request: Request, deadline: float) -> Reply:
        message = predict_request(request.signature, request.inputs)
        message.model_spec.name = self._address.model
        version = self._address.version if request.version is None else request.version
        if version is not None:
            message.model_spec.version.value = version
        elif self._address.label is not None:
            message.model_spec.version_label = self._address.label
        try:
            response = self._stub.Predict(message, timeout=max(deadline - time.monotonic(), 1e-6))
        except grpc.RpcError as error:
            code = error.code()
            if code == grpc.StatusCode.DEADLINE_EXCEEDED:
                if time.monotonic() < deadline - _CLOCK_SLACK:
                    raise ServerDeadlineError(f"{code.name}: {error.details()}") from None
                raise TimeoutError from None
            raise _ERRORS.get(code, ServingError)(f"{code.name}: {error.details()}") from None
        spec = response.model_spec
        arrays = {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}
        return Reply(arrays, spec.version.value if spec.HasField("version") else None)

    def close(self) -> None:
        self._channel.close()
