"""From a traced function to a LiteRT model of built-in operations, through TensorFlow Lite."""

import re

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from tfrl.export.formats import METADATA_KEY
from tfrl.ops.graphs import operations_behind
from tfrl.ops.internals import ConcreteFunction

_ALIGNMENT = 16  # The schema asks for it, and the generated Python code ignores that.


class _AlignedBuffer:
    """Packs like `schema.BufferT`, so that a runtime can use the data where it lies."""

    def __init__(self, data: np.ndarray | None) -> None:
        self._buffer = schema.BufferT()
        self._buffer.data = data

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self._buffer.data is not None:
            builder.Prep(_ALIGNMENT, len(self._buffer.data))
        return int(self._buffer.Pack(builder))


def serialize(function: ConcreteFunction, metadata: str) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(_convert(function))
    entry = schema.MetadataT()
    entry.name, entry.buffer = METADATA_KEY, len(model.buffers)
    model.metadata.append(entry)
    contents = [*(one.data for one in model.buffers), np.frombuffer(metadata.encode(), np.uint8)]
    model.buffers = [_AlignedBuffer(data) for data in contents]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _convert(function: ConcreteFunction) -> bytes:
    owner = tf.Module()  # Without one, the model gets no signature.
    owner.captured = list(function.variables)
    try:
        return bytes(tf.lite.TFLiteConverter.from_concrete_functions([function], owner).convert())
    except Exception as error:  # The message has the operations' types, and not their names.
        kinds = list(dict.fromkeys(re.findall(r"'tf\.(\w+)' op", str(error))))
        if not kinds:
            raise
        found = [x for x in operations_behind(function.outputs) if x.type in kinds]
        # A type that LiteRT knows fails for its dtype, so those that are not float32 come first.
        found.sort(key=lambda x: all(one.dtype == tf.float32 for one in (*x.inputs, *x.outputs)))
        raise NotImplementedError(
            "\n".join([", ".join(kinds), *(x.name for x in found)])
        ) from error
