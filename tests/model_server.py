"""Servers for the client's tests, on loopback: a double of TF Serving, and the real one.

The double runs the real SavedModel, and follows the documented formats of the Predict API.
"""

import concurrent.futures
import contextlib
import http.server
import json
import re
import socket
import subprocess
import threading
import time
import urllib.request

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

HOST = "127.0.0.1"
Code = grpc.StatusCode
HTTP_STATUS = {Code.NOT_FOUND: 404, Code.INVALID_ARGUMENT: 400, Code.UNAVAILABLE: 503}


class RefusedError(Exception):
    pass


class Server:
    def address(self, protocol, model):
        if protocol == "grpc":
            return f"grpc://{HOST}:{self.grpc_port}/{model}"
        return f"http://{HOST}:{self.rest_port}/v1/models/{model}"


class Double(Server, prediction_service_pb2_grpc.PredictionServiceServicer):
    """`faults` are met one a request: a status code to refuse with, or seconds to wait."""

    def __init__(self, folders):
        self.folders, self.faults, self.requests, self._loaded = folders, [], 0, {}
        self._rest = http.server.ThreadingHTTPServer((HOST, 0), RestHandler)
        self._rest.double, self.rest_port = self, self._rest.server_port
        self._rest.handle_error = lambda *_: None  # A client that gave up breaks the pipe.
        threading.Thread(target=self._rest.serve_forever, daemon=True).start()
        self._grpc = grpc.server(concurrent.futures.ThreadPoolExecutor(4))
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, self._grpc)
        self.grpc_port = self._grpc.add_insecure_port(f"{HOST}:0")
        self._grpc.start()
        self.is_closed = False

    def close(self):
        self.is_closed = True
        self._grpc.stop(0).wait()
        self._rest.shutdown()
        self._rest.server_close()

    def signature(self, model, version, name):
        self.requests += 1
        fault = self.faults.pop(0) if self.faults else 0
        if isinstance(fault, Code):
            raise RefusedError(fault, "Try later")
        time.sleep(fault)
        paths = self.folders[model].iterdir() if model in self.folders else []
        versions = {int(path.name): path for path in paths if path.name.isdecimal()}
        path = versions.get(max(versions, default=None) if version is None else version)
        if path is None:
            wanted = f"Latest({model})" if version is None else f"Specific({model}, {version})"
            raise RefusedError(Code.NOT_FOUND, f"Servable not found for request: {wanted}")
        if path not in self._loaded:
            self._loaded[path] = tf.saved_model.load(path)
        signatures, name = self._loaded[path].signatures, name or "serving_default"
        if name not in signatures:
            raise RefusedError(Code.INVALID_ARGUMENT, f'Serving signature key "{name}" not found.')
        return signatures[name]

    def run(self, signature, inputs):
        specs = signature.structured_input_signature[1]
        if set(inputs) != set(specs):
            raise RefusedError(
                Code.INVALID_ARGUMENT, f"Inputs expected to be in the set {set(specs)}"
            )
        try:
            tensors = {key: tf.convert_to_tensor(inputs[key], specs[key].dtype) for key in specs}
            return signature(**tensors)
        except (TypeError, ValueError, tf.errors.OpError) as error:
            raise RefusedError(Code.INVALID_ARGUMENT, str(error)) from None

    def Predict(self, request, context):
        spec, response = request.model_spec, predict_pb2.PredictResponse()
        # As tensors, which are never converted: the server wants the signature's own types.
        inputs = {key: tf.constant(tf.make_ndarray(x)) for key, x in request.inputs.items()}
        try:
            version = spec.version.value if spec.HasField("version") else None
            outputs = self.run(self.signature(spec.name, version, spec.signature_name), inputs)
        except RefusedError as error:
            context.abort(*error.args)
        for key, tensor in outputs.items():
            response.outputs[key].CopyFrom(tf.make_tensor_proto(tensor.numpy()))
        return response


class RestHandler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.double.is_closed:
            self.close_connection = True
            return
        try:
            status, answer = 200, {"outputs": self.outputs(request)}
        except RefusedError as error:
            status, answer = HTTP_STATUS[error.args[0]], {"error": error.args[1]}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def outputs(self, request):
        url = re.fullmatch(r"/v1/models/([^/:]+)(?:/versions/(\d+))?:predict", self.path)
        if not url:
            raise RefusedError(Code.INVALID_ARGUMENT, f"Malformed request: POST {self.path}")
        double, version = self.server.double, url[2] and int(url[2])
        signature = double.signature(url[1], version, request.get("signature_name"))
        outputs = {
            key: [text.decode() for text in x.numpy()]
            if x.dtype == tf.string
            else np.asarray(x).tolist()
            for key, x in double.run(signature, request["inputs"]).items()
        }
        return outputs if len(outputs) > 1 else outputs.popitem()[1]

    def log_message(self, *_):
        pass


class Real(Server):
    """`tensorflow_model_server`, from PATH."""

    def __init__(self, folders, scratch):
        with socket.create_server((HOST, 0)) as one, socket.create_server((HOST, 0)) as two:
            self.rest_port, self.grpc_port = one.getsockname()[1], two.getsockname()[1]
        entries = "".join(
            f'config {{ name: "{name}" base_path: "{folder}" model_platform: "tensorflow" '
            "model_version_policy { all {} } }"
            for name, folder in folders.items()
        )
        (scratch / "models.config").write_text(f"model_config_list {{ {entries} }}")
        flags = {
            "port": self.grpc_port,
            "rest_api_port": self.rest_port,
            "model_config_file": scratch / "models.config",
        }
        self._process = subprocess.Popen(
            ["tensorflow_model_server", *(f"--{key}={value}" for key, value in flags.items())]
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(600):  # It listens once every model is loaded.
            with (
                contextlib.suppress(OSError),
                opener.open(self.address("rest", next(iter(folders)))),
            ):
                return
            time.sleep(0.1)
        self.close()
        raise TimeoutError("tensorflow_model_server did not start")

    def close(self):
        self._process.kill()
        self._process.wait()
