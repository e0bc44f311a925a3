"""Servers for the client's tests, on loopback: a double of TF Serving, and the real one.

The double does what TF Serving's source of July 2026 does. It runs the SavedModel in a session,
which checks no shapes, and serves the versions that the folder's `models.config` asks for. It has
the flags that tfrl prints for users, and the API's Predict and, over REST, GetModelMetadata.
"""

import concurrent.futures
import contextlib
import http.server
import json
import re
import shlex
import shutil
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format, text_format
from tensorflow.core.protobuf import config_pb2
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc
from tensorflow_serving.config import model_server_config_pb2

from tfrl.export.paths import glob_safe_link
from tfrl.serving.export import export_saved_model
from tfrl.serving.launch import IMAGE, commands

HOST = "127.0.0.1"
Code = grpc.StatusCode
HTTP_STATUS = {
    Code.INVALID_ARGUMENT: 400,
    Code.FAILED_PRECONDITION: 400,
    Code.NOT_FOUND: 404,
    Code.RESOURCE_EXHAUSTED: 429,
    Code.UNAVAILABLE: 503,
    Code.DEADLINE_EXCEEDED: 504,
}
LARGEST_BATCH = 1000  # With --enable_batching.
NEEDS_SERVER = pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on PATH"
)
KINDS = ["double", pytest.param("real", marks=NEEDS_SERVER)]


class RefusedError(Exception):
    def __init__(self, text, code=Code.INVALID_ARGUMENT):
        super().__init__(text)
        self.code = code


class Server:
    def address(self, protocol, model):
        if protocol == "grpc":
            return f"grpc://{HOST}:{self.grpc_port}/{model}"
        return f"http://{HOST}:{self.rest_port}/v1/models/{model}"


def export(agent, path):
    """`agent.export`, without its check in another process, which takes seconds."""
    export_saved_model(agent.policy, path, agent.export_metadata(), check=False)


def post(server, model, request):
    """The status and the answer, for a caller without tfrl."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = server.address("rest", model) + ":predict"
    try:
        with opener.open(url, json.dumps(request).encode()) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.status, json.load(error)


def model_config(name, folder):
    """The entry that users have for `folder`, above or in it, as if mounted under this name."""
    config = model_server_config_pb2.ModelConfig(model_platform="tensorflow")
    for path in (folder / "models.config", folder.parent / "models.config"):
        if path.exists():
            text = path.read_bytes().decode()  # A byte-order mark is an error.
            whole = text_format.Parse(text, model_server_config_pb2.ModelServerConfig())
            for one in whole.model_config_list.config:
                if path.parent == folder or Path(one.base_path).name == folder.name:
                    config.CopyFrom(one)
    config.name, config.base_path = name, str(folder)
    return config


def users_flags(folder):
    """The server's flags in the `docker run` line that tfrl prints for `folder`."""
    words = shlex.split(commands(folder / "1")[0])
    return dict(word[2:].split("=", 1) for word in words[words.index(IMAGE) + 1 :])


class Version:
    def __init__(self, number, path):
        self.number, self._calls = number, {}
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default(), glob_safe_link(path) as link:
            graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(link))
        self.signatures = dict(graph.signature_def)

    def run(self, name, inputs):
        signature = self.signatures[name]
        if set(inputs) != set(signature.inputs):
            raise RefusedError(f"input size does not match signature: {set(signature.inputs)}")
        if name not in self._calls:  # `Session.run` would check the shapes in Python.
            options = config_pb2.CallableOptions(
                feed=[signature.inputs[key].name for key in sorted(inputs)],
                fetch=[signature.outputs[key].name for key in sorted(signature.outputs)],
            )
            self._calls[name] = self._session._make_callable_from_options(options)
        for key, array in inputs.items():
            if array.dtype != (dtype := tf.as_dtype(signature.inputs[key].dtype)).as_numpy_dtype:
                raise RefusedError(
                    f"Expects {key} to be {dtype.name} but {array.dtype} is provided"
                )
        try:
            results = self._calls[name](*(inputs[key] for key in sorted(inputs)))
        except tf.errors.OpError as error:
            code = next(code for code in Code if code.value[0] == error.error_code)
            raise RefusedError(error.message, code) from None
        return dict(zip(sorted(signature.outputs), results, strict=True))


class Model:
    """A server polls every second. This polls before each request, unless `is_paused`.

    The config is polled before the folder, which is the order that is worse for a label.
    """

    def __init__(self, name, folder, flags):
        self.name, self._folder, self.is_paused = name, folder, False
        self._polls_config = int(flags.get("model_config_file_poll_wait_seconds", 0)) > 0
        self._allows_new_labels = flags.get("allow_version_labels_for_unavailable_models") == "true"
        self._paths, self._loaded, self._labels, self._is_stalled = {}, {}, {}, False
        self._load_config()  # At startup, an error ends the server.
        self._poll_folder()

    def find(self, version, label):
        if not self.is_paused:
            self.poll()
        if label:
            if label not in self._labels:
                raise RefusedError(f"Unrecognized servable version label: {label}")
            version = self._labels[label]
        number = max(self._paths, default=None) if version is None else version
        if number not in self._paths:
            wanted = (
                f"Latest({self.name})" if version is None else f"Specific({self.name}, {version})"
            )
            raise RefusedError(f"Servable not found for request: {wanted}", Code.NOT_FOUND)
        if number not in self._loaded:  # Put off until now, to save the tests time.
            self._loaded[number] = Version(number, self._paths[number])
        return self._loaded[number]

    def poll(self):
        if self._polls_config:
            with contextlib.suppress(RefusedError, text_format.ParseError):  # The old one stays.
                self._load_config()
        self._poll_folder()

    def _load_config(self):
        """One label on a version that is not loaded, and the whole config is refused."""
        config = model_config(self.name, self._folder)
        if not config.model_platform:
            raise RefusedError("Illegal setting neither model_type nor model_platform")
        for label, version in config.version_labels.items():
            is_moved = self._labels.get(label, version) != version
            if version not in self._paths and (is_moved or not self._allows_new_labels):
                raise RefusedError(
                    f"Request to assign label to version {version} of model {self.name}, which is "
                    "not currently available for inference",
                    Code.FAILED_PRECONDITION,
                )
        self._labels, self._policy = dict(config.version_labels), config.model_version_policy

    def _poll_folder(self):
        policy = self._policy
        found = {int(path.name): path for path in self._folder.iterdir() if path.name.isdecimal()}
        if policy.HasField("specific"):
            found = {n: found[n] for n in policy.specific.versions if n in found}
        elif not policy.HasField("all"):
            found = {n: found[n] for n in sorted(found)[-max(policy.latest.num_versions, 1) :]}
        self._is_stalled |= not all((path / "saved_model.pb").exists() for path in found.values())
        if not self._is_stalled:
            self._paths = found
            self._loaded = {n: one for n, one in self._loaded.items() if n in found}


class Double(Server, prediction_service_pb2_grpc.PredictionServiceServicer):
    """`faults` are met one a prediction: a status code to refuse with, or seconds to wait."""

    def __init__(self, folders, enable_batching=False, flags=None):
        self.faults, self.requests, self._enable_batching = [], 0, enable_batching
        self.models = {
            name: Model(name, Path(folder), users_flags(Path(folder)) if flags is None else flags)
            for name, folder in folders.items()
        }
        self._lock = threading.Lock()
        self._rest = RestServer((HOST, 0), RestHandler)
        self._rest.double, self.rest_port = self, self._rest.server_port
        threading.Thread(target=self._rest.serve_forever, args=[0.05], daemon=True).start()
        options = [("grpc.max_receive_message_length", 2**31 - 1)]
        self._grpc = grpc.server(concurrent.futures.ThreadPoolExecutor(16), options=options)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, self._grpc)
        self.grpc_port = self._grpc.add_insecure_port(f"{HOST}:0")
        self._grpc.start()
        self.is_closed = False

    def close(self):
        self.is_closed = True
        self._grpc.stop(0).wait()
        self._rest.shutdown()
        self._rest.server_close()

    def meet_fault(self):
        with self._lock:
            self.requests += 1
            fault = self.faults.pop(0) if self.faults else 0
        if isinstance(fault, Code):
            raise RefusedError("Try later", fault)
        time.sleep(fault)

    def find(self, model, version, label):
        if model not in self.models:
            raise RefusedError(f"Servable not found for request: Latest({model})", Code.NOT_FOUND)
        with self._lock:
            return self.models[model].find(version, label)

    def run(self, version, name, inputs):
        if self._enable_batching:
            sizes = {array.shape[:1] for array in inputs.values()}
            if len(sizes) > 1 or () in sizes:
                raise RefusedError("Input tensors must have equal 0th-dimension size")
            if (size := sizes.pop()[0]) > LARGEST_BATCH:
                raise RefusedError(f"Task size {size} is larger than maximum input batch size 1000")
        return version.run(name, inputs)

    def Predict(self, request, context):
        spec, response = request.model_spec, predict_pb2.PredictResponse()
        name = spec.signature_name or "serving_default"
        try:
            self.meet_fault()
            number = spec.version.value if spec.HasField("version") else None
            version = self.find(spec.name, number, spec.version_label)
            if name not in version.signatures:
                text = f'Serving signature key "{name}" not found.'
                raise RefusedError(text, Code.FAILED_PRECONDITION)
            inputs = {key: tf.make_ndarray(x) for key, x in request.inputs.items()}
            outputs = self.run(version, name, inputs)
        except RefusedError as error:
            context.abort(error.code, str(error))
        response.model_spec.name, response.model_spec.signature_name = spec.name, name
        response.model_spec.version.value = version.number
        for key, array in outputs.items():
            response.outputs[key].CopyFrom(tf.make_tensor_proto(array))
        return response


class RestServer(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that gave up breaks the pipe."""


class RestHandler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.respond(lambda: self.answer(request))

    def do_GET(self):
        self.respond(self.metadata)

    def respond(self, compute):
        if self.server.double.is_closed:
            self.close_connection = True
            return
        try:
            status, answer = 200, compute()
        except RefusedError as error:
            status, answer = HTTP_STATUS.get(error.code, 500), {"error": str(error)}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def model_spec(self, suffix):
        choice = r"(?:/versions/(\d+)|/labels/([^/:]+))?"
        if not (url := re.fullmatch(rf"(?i)/v1/models/([^/:]+){choice}{suffix}", self.path)):
            raise RefusedError(f"Malformed request: {self.command} {self.path}")
        model, number, label = (part and urllib.parse.unquote(part) for part in url.groups())
        return model, number and int(number), label

    def metadata(self):
        """An int64 is printed as a string."""
        spec = self.model_spec("/metadata")
        version = self.server.double.find(*spec)
        signatures = {
            name: json_format.MessageToDict(one, preserving_proto_field_name=True)
            for name, one in version.signatures.items()
        }
        return {
            "model_spec": {"name": spec[0], "signature_name": "", "version": str(version.number)},
            "metadata": {"signature_def": {"signature_def": signatures}},
        }

    def answer(self, body):
        spec = self.model_spec(":predict")
        try:
            request = json.loads(body)
        except ValueError as error:
            raise RefusedError(f"JSON Parse error: {error}") from None
        if not isinstance(request, dict) or ("inputs" in request) == ("instances" in request):
            raise RefusedError("Expecting an object with only one of 'inputs' or 'instances'")
        double, name = self.server.double, request.get("signature_name") or "serving_default"
        double.meet_fault()
        version = double.find(*spec)
        if name not in version.signatures:
            raise RefusedError(f'Serving signature name: "{name}" not found in signature def')
        infos = version.signatures[name].inputs
        inputs = {key: parsed(x, infos[key].dtype) for key, x in columns(request, infos).items()}
        outputs = {key: printed(x) for key, x in double.run(version, name, inputs).items()}
        if len(outputs) == 1:
            return {"outputs" if "inputs" in request else "predictions": outputs.popitem()[1]}
        if "inputs" in request:
            return {"outputs": outputs}
        rows = zip(*outputs.values(), strict=True)
        return {"predictions": [dict(zip(outputs, row, strict=True)) for row in rows]}

    def log_message(self, *_):
        pass


def columns(request, names):
    """The JSON of each input. Extra ones are ignored in `inputs`, and refused in `instances`."""
    if "inputs" in request:
        given = request["inputs"]
    elif not isinstance(given := request["instances"], list) or not given:
        raise RefusedError("No values in 'instances' array")
    elif isinstance(given[0], dict):
        if not all(isinstance(row, dict) and set(row) == set(names) for row in given):
            raise RefusedError(f"Keys of 'instances' must be equal to: {','.join(names)}")
        given = {name: [row[name] for row in given] for name in names}
    if not isinstance(given, dict):
        if len(names) > 1:
            raise RefusedError("A plain list, but multiple input tensors are required")
        return dict.fromkeys(names, given)
    if missing := set(names) - set(given):
        raise RefusedError(f"Missing named input: {min(missing)} in 'inputs' object.")
    return {name: given[name] for name in names}


def parsed(value, code):
    """Neither `true` nor `1.0` is an integer, nor `1` a bool. A uint8 is read as an int32."""
    dtype, cells = tf.as_dtype(code), np.array(value, object)
    limit = 2**63 if dtype == tf.int64 else 2**31
    for cell in cells.flat:
        if isinstance(cell, list):
            raise RefusedError("Encountered list at unexpected level or size")
        if dtype.is_integer:
            fits = type(cell) is int and -limit <= cell < limit
        else:
            fits = type(cell) in ((bool,) if dtype.is_bool else (int, float))
        if not fits:
            raise RefusedError(
                f"JSON Value: {json.dumps(cell)} is not of expected type: {dtype.name}"
            )
    return cells.astype(float if dtype.is_floating else np.int64).astype(dtype.as_numpy_dtype)


def printed(array):
    """Floats get six digits if those identify the float32, and else nine."""
    if array.ndim:
        return [printed(np.asarray(row, array.dtype)) for row in array]
    if array.dtype.kind != "f":
        return array.item().decode() if array.dtype == object else array.item()
    short = float(f"{array.item():.6g}")
    return short if np.float32(short) == array else float(f"{array.item():.9g}")


class Real(Server):
    """`tensorflow_model_server`, from PATH."""

    def __init__(self, folders, scratch):
        with socket.create_server((HOST, 0)) as one, socket.create_server((HOST, 0)) as two:
            self.rest_port, self.grpc_port = one.getsockname()[1], two.getsockname()[1]
        config = model_server_config_pb2.ModelServerConfig()
        for name, folder in folders.items():
            config.model_config_list.config.append(model_config(name, folder))
            config.model_config_list.config[-1].model_platform = "tensorflow"
        (scratch / "models.config").write_text(text_format.MessageToString(config))
        flags = {
            "port": self.grpc_port,
            "rest_api_port": self.rest_port,
            **users_flags(next(iter(folders.values()))),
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
