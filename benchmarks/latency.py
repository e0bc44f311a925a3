"""How long an export takes to answer, in TensorFlow's C++ runtime with XLA off.

    python benchmarks/latency.py savedmodels/FetchPush-v4/1

It times the session's run alone, with default threads: a server adds its network and its parsing.
"""

import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np

from tfrl.export import runner
from tfrl.export.paths import glob_safe_link
from tfrl.runtime import load_tensorflow


def measure(model: str, names: list[runner.Names], row: runner.Arrays) -> None:
    session = runner.CppSession(runner.load_runtime(), model)
    for batch in (1, 256):
        run = session.prepare(*names, {key: x.repeat(batch, 0) for key, x in row.items()})
        times = []
        for _ in range(6000):
            started = time.perf_counter()
            run(read=False)
            times.append(time.perf_counter() - started)
        median, tail = np.percentile(times[1000:], [50, 99]) * 1e6
        print(f"batch {batch}: median {median:.0f} µs, 99th percentile {tail:.0f} µs")


def main(model: Path) -> None:
    load_tensorflow()
    import tensorflow as tf
    from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

    from tfrl.export import exported, verify

    record = next(tf.data.TFRecordDataset(str(model / exported.WARMUP)).as_numpy_iterator())
    inputs = PredictionLog.FromString(record).predict_log.request.inputs
    row = {key: tf.make_ndarray(tensor) for key, tensor in inputs.items()}
    print(f"{sum(x.stat().st_size for x in model.rglob('*') if x.is_file()) / 1e3:.0f} kB")
    # A process of its own, as the runtime cannot be loaded beside TensorFlow's Python package.
    arguments = (str(model), verify.tensor_names(model)["serving_default"], row)
    process = multiprocessing.get_context("spawn").Process(target=measure, args=arguments)
    process.start()
    process.join()
    sys.exit(process.exitcode)


if __name__ == "__main__":
    with glob_safe_link(Path(sys.argv[1])) as link:
        main(link)
