"""`tfrl train --seeds`: one run per seed, as many at once as there are cores."""

import argparse
import concurrent.futures
import dataclasses
import queue
import shlex
import subprocess
import sys
from pathlib import Path
from types import FrameType

from tfrl.cli.planning import make_request
from tfrl.distribute.launching import child_options, forward_signal, handling_signals, own_command
from tfrl.distribute.place import place
from tfrl.errors import TfrlError
from tfrl.runs.planning import make_plan
from tfrl.runs.values import parse_number
from tfrl.runtime import usable_cores


def run(arguments: argparse.Namespace) -> int:
    seeds = [parse_number("--seeds", text, 0) for text in arguments.seeds]
    if len(set(seeds)) < len(seeds) or arguments.seed is not None:
        raise TfrlError("Give each seed once, in --seeds, and leave --seed out.")
    request, folders = make_request(arguments), {}
    for seed in seeds:  # All are checked before any starts.
        folder = request.folder and request.folder / f"seed{seed}"
        plan = make_plan(dataclasses.replace(request, seed=seed, folder=folder))
        folders[seed] = Path(plan.folder)
        if plan.run["workers"] > 1 or place().size > 1:
            raise TfrlError(
                "--seeds runs one worker for each seed. Start multi-worker runs one by one."
            )
    statuses = _train_all(_shared_flags(arguments), folders)
    if failed := [str(seed) for seed, status in zip(seeds, statuses, strict=True) if status]:
        print(f"tfrl: error: these seeds did not finish: {', '.join(failed)}", file=sys.stderr)
        return max(map(abs, statuses))
    paths = [arguments.out] if arguments.out else folders.values()
    print(
        f"To compare them: {shlex.join(['tfrl', 'plot', *map(str, paths), '--out', 'curves.png'])}"
    )
    return 0


def _shared_flags(arguments: argparse.Namespace) -> list[str]:
    flags = [arguments.env] * bool(arguments.env) + ["--resume"] * arguments.resume
    single = {
        name: getattr(arguments, name)
        for name in ("agent", "steps", "config", "init", "track", "data")
    }
    flags += ["--reset-reward-scale"] * arguments.reset_reward_scale
    flags += [f"--{name}={value}" for name, value in single.items() if value is not None]
    flags += [f"--set={pair}" for pair in arguments.set]
    flags += [f"--column={pair}" for pair in arguments.column]
    flags += [f"--info-key={pair}" for pair in arguments.info_key]
    flags += [f"--wrapper={text}" for text in arguments.wrapper]
    flags += [f"--env-secret={pair}" for pair in arguments.env_secret]
    return [*flags, *(f"--env-arg={pair}" for pair in arguments.env_arg)]


def _train_all(flags: list[str], folders: dict[int, Path]) -> list[int]:
    count = min(len(folders), usable_cores())
    free_slots: queue.SimpleQueue[int] = queue.SimpleQueue()  # Each is a share of the cores.
    running: list[subprocess.Popen[str]] = []
    signals: list[int] = []

    def train(seed: int) -> int:
        if signals:
            return 128 + signals[0]
        command = [*own_command(), "train", *flags, f"--seed={seed}"]
        slot = free_slots.get()
        with subprocess.Popen(
            [*command, f"--out={folders[seed]}"],
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **child_options(slot, count),
        ) as process:
            running.append(process)
            for line in process.stdout or ():
                print(f"[seed {seed}] {line}", end="", flush=True)
            process.wait()  # Before its input is closed, which would end it.
        free_slots.put(slot)
        return process.returncode

    def forward(number: int, frame: FrameType | None) -> None:
        signals.append(number)
        for process in running:
            forward_signal(number, process)

    for slot in range(count):
        free_slots.put(slot)
    with handling_signals(forward), concurrent.futures.ThreadPoolExecutor(count) as pool:
        return list(pool.map(train, folders))
