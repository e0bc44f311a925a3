"""Starting workers, and ending all of them when one fails. Needs no TensorFlow."""

import contextlib
import importlib.util
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import IO, Any

from tfrl.distribute.place import ALONE, place
from tfrl.errors import TfrlError

LOST = 75  # The status of a worker that ends only because another has.
_FOLDER, _LOCAL_SIZE = "TFRL_WORKER_FOLDER", "HOROVOD_LOCAL_SIZE"
_LIFELINE = "TFRL_WORKER_LIFELINE"
_SECONDS_TO_FOLLOW = 20
_HOST = re.compile(r"([A-Za-z0-9][\w.-]*):([1-9]\d*)", re.ASCII)


def slots(hosts: str) -> int:
    matches = [_HOST.fullmatch(host) for host in hosts.split(",")]
    if not all(matches):
        raise TfrlError(f"--hosts takes NAME:WORKERS, such as alpha:4,beta:4; got {hosts!r}.")
    return sum(int(match[2]) for match in matches if match)


def launch(command: Sequence[str], workers: int, hosts: str | None = None) -> int:
    """Runs `command` as that many workers, and returns the status of the first that failed."""
    if importlib.util.find_spec("horovod") is None:
        raise TfrlError("Several workers need Horovod. Run: tfrl install-horovod")
    env = {"HOROVOD_LOG_LEVEL": "fatal", **os.environ, _FOLDER: os.getcwd(), ALONE: "0"}
    if hosts:
        runner = [sys.executable, "-m", "horovod.runner.launch", "--gloo", "--hosts", hosts]
        # It puts its own folder into a shell command unquoted, so each worker goes there itself.
        return _run([([*runner, "-np", str(workers), *command], env)], folder="/")
    with _meeting_point() as meeting:
        sizes = {"SIZE": workers, "LOCAL_SIZE": workers, "CROSS_SIZE": 1, "CROSS_RANK": 0}
        jobs = []
        for rank in range(workers):
            own = {**meeting, **sizes, "RANK": rank, "LOCAL_RANK": rank}
            names = {f"HOROVOD_{name}": str(value) for name, value in own.items()}
            jobs.append((command, {**env, **names, _LIFELINE: "1"}))
        return _run(jobs)


@contextlib.contextmanager
def _meeting_point() -> Iterator[dict[str, Any]]:
    """Where Gloo's workers find each other. `horovodrun` would open it to the network."""
    from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

    with RendezvousHTTPServer(("127.0.0.1", 0), RendezvousHandler, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {
                "GLOO_RENDEZVOUS_ADDR": "127.0.0.1",
                "GLOO_RENDEZVOUS_PORT": server.server_address[1],
                "GLOO_IFACE": "lo0" if sys.platform == "darwin" else "lo",
                "CONTROLLER": "gloo",
                "CPU_OPERATIONS": "gloo",
            }
        finally:
            server.shutdown()


def _run(jobs: Sequence[tuple[Sequence[str], dict[str, str]]], folder: str | None = None) -> int:
    processes: list[subprocess.Popen[bytes]] = []
    relays, shown = [], set[bytes]()

    def forward(number: int, frame: Any) -> None:
        for process in processes:
            process.send_signal(number)

    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, forward))
        for rank, (command, env) in enumerate(jobs):
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen(
                command, env=env, cwd=folder, start_new_session=True, **pipes
            )
            stack.callback(_kill_family, process)
            processes.append(process)
            relays.append(threading.Thread(None, _relay, args=(process.stderr, rank, shown)))
            relays[-1].start()
        ended = _wait(processes)
    for relay in relays:
        relay.join()
    rank, status = min(ended, key=lambda pair: (pair[1] == 0, pair[1] == LOST))
    if status < 0:
        raise TfrlError(f"Worker {rank} was killed by {signal.Signals(-status).name}.")
    if status == LOST:
        raise TfrlError("A worker stopped answering, so the others have ended.")
    return status


def _wait(processes: Sequence[subprocess.Popen[bytes]]) -> list[tuple[int, int]]:
    """Ranks and statuses, in the order of ending. After a failure, the rest get little time."""
    ended: dict[int, int] = {}
    deadline = float("inf")
    while len(ended) < len(processes) and time.monotonic() < deadline:
        time.sleep(0.1)
        ended |= {i: x.returncode for i, x in enumerate(processes) if x.poll() is not None}
        if any(ended.values()):
            deadline = min(deadline, time.monotonic() + _SECONDS_TO_FOLLOW)
    return list(ended.items())


def _kill_family(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    if process.stdin:
        process.stdin.close()


def _relay(errors: IO[bytes], rank: int, shown: set[bytes]) -> None:
    """Shows a worker's standard error. A message that all workers give is shown once."""
    with errors:
        for line in errors:
            if line.startswith(b"tfrl: "):
                if line in shown:
                    continue
                shown.add(line)
            text = line.decode(errors="replace")
            print(f"[worker {rank}] {text}" if rank else text, end="", file=sys.stderr, flush=True)


def settle_in() -> bool:
    """In a worker that `launch` started: takes its share of the cores. Says whether it is one."""
    if _FOLDER not in os.environ:
        return False
    os.chdir(os.environ.pop(_FOLDER))
    if hasattr(os, "sched_setaffinity"):
        cores, own = sorted(os.sched_getaffinity(0)), place().local_rank
        workers = int(os.environ[_LOCAL_SIZE])
        start = own * len(cores) // workers
        os.sched_setaffinity(0, cores[start : max(start + 1, (own + 1) * len(cores) // workers)])
    if os.environ.pop(_LIFELINE, None):
        threading.Thread(target=_end_with_launcher, daemon=True).start()
    return True


def _end_with_launcher() -> None:
    os.read(0, 1)  # Nothing is ever sent: this returns when the launcher is gone.
    os._exit(LOST)
