"""ONNX and LiteRT files, run in their own runtimes. No TensorFlow."""

import threading
from pathlib import Path

from tfrl.envs.spaces import Arrays
from tfrl.errors import TfrlError
from tfrl.export.exported import DEFAULT, ExportedPolicy
from tfrl.export.formats import (
    FILES,
    METADATA_KEY,
    FileFormat,
    file_format,
    onnx_outputs,
    require_packages,
)

# Fields of LiteRT's schema, as offsets into their tables' vtables.
_MODEL_BUFFERS, _MODEL_METADATA, _METADATA_NAME, _METADATA_BUFFER, _BUFFER_DATA = 12, 16, 4, 6, 4


class FilePolicy(ExportedPolicy):
    """Subclasses pass the metadata that they find in the file, if any."""

    def __init__(self, source: str, metadata: str | bytes | None) -> None:
        if metadata is None:
            raise TfrlError(
                f"{source} was not exported by tfrl, or a tool has removed its metadata, so its "
                "spaces are unknown. Export it with `tfrl export`."
            )
        super().__init__(source, metadata)

    def _respond(
        self, observation: Arrays, state: Arrays, deterministic: bool
    ) -> tuple[Arrays, Arrays]:
        if not deterministic:
            raise TfrlError(
                "An ONNX or LiteRT file holds only the deterministic policy. Leave out "
                "deterministic=False, or use the agent or a SavedModel."
            )
        return super()._respond(observation, state, deterministic)


class OnnxPolicy(FilePolicy):
    def __init__(self, source: str, model: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More would spin between an environment's steps.
        options.log_severity_level = 4  # Errors are raised, and need not be printed too.
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        found = self._session.get_modelmeta().custom_metadata_map
        super().__init__(source, found.get(METADATA_KEY))

    def _call(self, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        names = list(onnx_outputs(outputs, inputs).values())
        return dict(zip(outputs, self._session.run(names, inputs), strict=True))


class LiteRtPolicy(FilePolicy):
    def __init__(self, source: str, model: bytes) -> None:
        from ai_edge_litert import interpreter

        runtime = interpreter.Interpreter(model_content=model, num_threads=1)  # Verifies the file.
        super().__init__(source, _litert_metadata(model))
        self._runner, self._lock = runtime.get_signature_runner(DEFAULT), threading.Lock()

    def _call(self, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        with self._lock:  # An interpreter has one set of buffers.
            results: Arrays = self._runner(**inputs)
        return results


def _litert_metadata(model: bytes) -> bytes | None:
    """Read by hand, as compiling LiteRT's generated schema takes more memory than the runtime."""
    from flatbuffers import number_types, table

    def tables(parent: table.Table, slot: int) -> list[table.Table]:
        field = parent.Offset(slot)
        places = (parent.Vector(field) + 4 * i for i in range(field and parent.VectorLen(field)))
        return [table.Table(model, parent.Indirect(place)) for place in places]

    def data(parent: table.Table, slot: int) -> bytes | None:
        return bytes(parent.String(parent.Pos + field)) if (field := parent.Offset(slot)) else None

    root = table.Table(model, int.from_bytes(model[:4], "little"))
    for entry in tables(root, _MODEL_METADATA):
        if data(entry, _METADATA_NAME) == METADATA_KEY.encode():
            index = entry.GetSlot(_METADATA_BUFFER, 0, number_types.Uint32Flags)
            return data(tables(root, _MODEL_BUFFERS)[index], _BUFFER_DATA)
    return None


READERS: dict[FileFormat, type[OnnxPolicy | LiteRtPolicy]] = {
    "onnx": OnnxPolicy,
    "litert": LiteRtPolicy,
}


def open_file(path: Path) -> ExportedPolicy:
    format = file_format(path)
    if format is None:
        raise TfrlError(f"{path} is neither an ONNX nor a LiteRT file.")
    require_packages(format, writing=False)
    model = path.read_bytes()
    try:
        return READERS[format](str(path), model)
    except TfrlError:
        raise
    except Exception as error:  # Each runtime has its own types, with no common base.
        reason = str(error).strip().partition("\n")[0][:300]
        raise TfrlError(
            f"{path} is damaged, or was not exported by tfrl. Export it again. "
            f"{FILES[format].runtime} said: {reason}"
        ) from error
