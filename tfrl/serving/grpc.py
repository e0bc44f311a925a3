"""TF Serving's gRPC API. Its messages hold TensorFlow's tensors, so this module imports it."""

from typing import Any

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from tfrl.envs.spaces import Arrays
from tfrl.errors import ServingError
from tfrl.serving.transport import Address, UnavailableError

_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),  # As with REST, the address is reached directly.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


def predict_request(signature: str, inputs: Arrays) -> Any:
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

    def predict(self, signature: str, inputs: Arrays, outputs: list[str], seconds: float) -> Arrays:
        request = predict_request(signature, inputs)
        request.model_spec.name = self._address.model
        if self._address.version is not None:
            request.model_spec.version.value = self._address.version
        try:
            response = self._stub.Predict(request, timeout=seconds)
        except grpc.RpcError as error:
            code = error.code()
            if code == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise TimeoutError from None
            kind = UnavailableError if code == grpc.StatusCode.UNAVAILABLE else ServingError
            raise kind(f"{code.name}: {error.details()}") from None
        if not set(outputs) <= set(response.outputs):
            raise ServingError(f"It gave the outputs {list(response.outputs)}, not {outputs}.")
        return {name: tf.make_ndarray(response.outputs[name]) for name in outputs}

    def close(self) -> None:
        self._channel.close()
