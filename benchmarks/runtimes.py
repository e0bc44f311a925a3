"""The shipped policies in ONNX Runtime and LiteRT, beside their SavedModels.

    python benchmarks/runtimes.py actions [POLICY ...]
    python benchmarks/runtimes.py latency [POLICY] [--cpu-time]

`actions` plays the same episodes with all three, and compares their actions on every observation
that the SavedModel met. `latency` times batch 1, each runtime in a process of its own, in turns
on one core. The status is 1 if an action differs by more than 1e-5.
"""

# The timed processes import this file, so anything heavy is imported where it is used.
import argparse
import contextlib
import io
import multiprocessing
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SHIPPED = Path(__file__).parents[1] / "savedmodels"
EPISODES = {"HalfCheetah-v5": 5, "BipedalWalker-v3": 5, "ALE-Pong-v5": 2}  # Else 20.
ROUNDS, CALLS = 20, 500


def converted(name, folder):
    from tfrl.cli import main

    paths = [folder / f"{name}{suffix}" for suffix in (".onnx", ".tflite")]
    for path in paths:
        with contextlib.redirect_stdout(io.StringIO()):
            if main(["export", str(SHIPPED / name), "--to", str(path)]):
                sys.exit(1)
    return paths


def play(policy, env, episodes):
    """The success rate, or else the mean return; and each observation with its action."""
    scores, seen = [], []
    for seed in range(episodes):
        (observation, _), total, is_over = env.reset(seed=seed), 0.0, False
        while not is_over:
            seen.append((observation, policy.act(observation)))
            observation, reward, terminated, truncated, info = env.step(seen[-1][1])
            total, is_over = total + reward, terminated or truncated
        scores.append(float(info.get("is_success", total)))
    return np.mean(scores), seen


def compare_actions(names, folder):
    from tfrl.export.readers import open_file

    print(
        "| Policy | Episodes | Score | In ONNX Runtime | In LiteRT | Error, ONNX | Error, LiteRT |"
    )
    print("|---" * 7 + "|")
    worst = 0.0
    for name in names or sorted(path.name for path in SHIPPED.iterdir() if path.is_dir()):
        others = [open_file(path) for path in converted(name, folder)]
        from tfrl.export.saved_policy import SavedPolicy

        saved, episodes = SavedPolicy(SHIPPED / name / "1"), EPISODES.get(name, 20)
        with saved._env() as env:
            score, seen = play(saved, env, episodes)
            scores = [score, *(play(other, env, episodes)[0] for other in others)]
        errors = [max(np.abs(one.act(x) - action).max() for x, action in seen) for one in others]
        cells = [*(f"{x:,.2f}" for x in scores), *(f"{x:.1e}" if x else "0" for x in errors)]
        print(f"| `{name}` | {episodes} | {' | '.join(cells)} |", flush=True)
        worst = max(worst, *errors)
    return int(worst > 1e-5)


def saved_model_in_python(path, inputs):
    from tfrl.runtime import load_tensorflow

    load_tensorflow()
    import tensorflow as tf

    model = tf.saved_model.load(path)
    signature = model.signatures["serving_default"]
    return lambda keep=model: signature(**inputs)["action"].numpy()


def saved_model_prepared(source, inputs):
    from tfrl.export import runner

    path, names = source
    run = runner.CppSession(runner.load_runtime(), path).prepare(*names, inputs)
    return lambda: run(read=False)


def onnx_session(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def onnx_in_python(path, inputs):
    session = onnx_session(path)
    return lambda: session.run(["action"], inputs)


def onnx_prepared(path, inputs):
    session = onnx_session(path)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("action")
    return lambda: session.run_with_iobinding(binding)


def litert_in_python(path, inputs):
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(path, num_threads=1).get_signature_runner()
    return lambda: run(**inputs)


def litert_prepared(path, inputs):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    for name, details in interpreter.get_signature_runner().get_input_details().items():
        interpreter.set_tensor(details["index"], inputs[name])
    return interpreter.invoke


def through_tfrl(path, inputs):
    import tfrl

    policy, rows = tfrl.load(path), {name: array[0] for name, array in inputs.items()}
    observation = rows if len(rows) > 1 else rows["observation"]
    return lambda: policy.act(observation)


def serve(start, source, inputs, clock, pipe):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    call = start(source, inputs)
    while pipe.recv():
        times = []
        for _ in range(CALLS):
            started = clock()
            call()
            times.append(clock() - started)
        pipe.send(times)
    # `ru_maxrss` would include the parent's memory from before the `exec`.
    pipe.send(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024)


def compare_latency(names, folder, clock):
    (name,) = names or ["FetchPush-v4"]
    onnx, litert = map(str, converted(name, folder))
    from tfrl.export.saved_policy import SavedGraph, SavedPolicy
    from tfrl.export.verify import tensor_names

    model = SHIPPED / name / "1"
    inputs = SavedGraph(SavedPolicy(model)).example_inputs(1)
    prepared = (str(model), tensor_names(model)["serving_default"])
    rows = {
        ("SavedModel", "NumPy in and out"): (saved_model_in_python, str(model)),
        ("ONNX Runtime", "NumPy in and out"): (onnx_in_python, onnx),
        ("LiteRT", "NumPy in and out"): (litert_in_python, litert),
        ("SavedModel", "The run alone"): (saved_model_prepared, prepared),
        ("ONNX Runtime", "The run alone"): (onnx_prepared, onnx),
        ("LiteRT", "The run alone"): (litert_prepared, litert),
        ("SavedModel", "`tfrl.load(path).act`"): (through_tfrl, str(model)),
        ("ONNX Runtime", "`tfrl.load(path).act`"): (through_tfrl, onnx),
        ("LiteRT", "`tfrl.load(path).act`"): (through_tfrl, litert),
    }
    context, pipes, times = multiprocessing.get_context("spawn"), {}, {row: [] for row in rows}
    for row, arguments in rows.items():
        pipes[row], theirs = context.Pipe()
        context.Process(target=serve, args=(*arguments, inputs, clock, theirs), daemon=True).start()
        theirs.close()
    for _ in range(1 + ROUNDS):
        for row, pipe in pipes.items():
            pipe.send(True)
            times[row] += pipe.recv()
    print("| Call | Runtime | Median | Of the SavedModel's | 99th percentile | Peak memory |")
    print("|---" * 6 + "|")
    for (runtime, call), pipe in pipes.items():
        pipe.send(False)
        median, tail = np.percentile(times[runtime, call][CALLS:], [50, 99]) * 1e6
        share = median / 1e6 / np.median(times["SavedModel", call][CALLS:])
        figures = f"{median:,.0f} µs | {share:.2f} | {tail:,.0f} µs | {pipe.recv() / 1e6:.0f} MB"
        print(f"| {call} | {runtime} | {figures} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("actions", "latency"))
    parser.add_argument("policies", nargs="*", metavar="POLICY", help="a name in savedmodels/")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.command == "actions":
            sys.exit(compare_actions(arguments.policies, Path(scratch)))
        clock = time.process_time if arguments.cpu_time else time.perf_counter
        compare_latency(arguments.policies, Path(scratch), clock)
