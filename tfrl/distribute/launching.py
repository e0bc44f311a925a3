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
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from tfrl.distribute.place import ALONE, place
from tfrl.errors import TfrlError

LOST = 75  # The status of a worker that ends only because another has.
_FOLDER, _SHARE = "TFRL_CHILD_FOLDER", "TFRL_CHILD_SHARE"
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
        return _run([([*runner, "-np", str(workers), *command], {"env": env, "cwd": "/"})])
    with _meeting_point() as meeting:
        sizes = {"SIZE": workers, "LOCAL_SIZE": workers, "CROSS_SIZE": 1, "CROSS_RANK": 0}
        jobs = []
        for rank in range(workers):
            own = {**meeting, **sizes, "RANK": rank, "LOCAL_RANK": rank}
            names = {f"HOROVOD_{name}": str(value) for name, value in own.items()}
            jobs.append((command, confined(rank, workers, env | names)))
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


def confined(share: int, shares: int, env: dict[str, str] | None = None) -> dict[str, Any]:
    """Options for `Popen`, with which `settle_in` takes a share of the cores and ends with us."""
    env = {**(env or os.environ), _SHARE: f"{share} {shares}"}
    return {"env": env, "stdin": subprocess.PIPE, "start_new_session": True}


@contextlib.contextmanager
def signals_sent_to(handler: Callable[[int, Any], None]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _run(jobs: Sequence[tuple[Sequence[str], dict[str, Any]]]) -> int:
    processes: list[subprocess.Popen[bytes]] = []
    relays, shown = [], set[bytes]()

    def forward(number: int, frame: Any) -> None:
        for process in processes:
            process.send_signal(number)

    with signals_sent_to(forward), contextlib.ExitStack() as stack:
        for rank, (command, options) in enumerate(jobs):
            options = {"stdin": subprocess.PIPE, "start_new_session": True, **options}
            process = subprocess.Popen(command, stderr=subprocess.PIPE, **options)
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
    """Shows a worker's standard error: a traceback in one piece, and a message only once."""
    with errors:
        for line in errors:
            text = line + errors.read() if rank and line.startswith(b"Traceback") else line
            if text.startswith(b"tfrl: "):
                if text in shown:
                    continue
                shown.add(text)
            source = f"[worker {rank}] " if rank else ""
            print(source + text.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def settle_in() -> bool:
    """In a process that tfrl started: takes its share of the cores. Says if it is a worker."""
    folder, share = os.environ.pop(_FOLDER, None), os.environ.pop(_SHARE, None)
    if folder:
        os.chdir(folder)
    if share:
        threading.Thread(target=_end_with_launcher, daemon=True).start()
    if (folder or share) and hasattr(os, "sched_setaffinity"):
        share = share or f"{place().local_rank} {os.environ['HOROVOD_LOCAL_SIZE']}"
        cores, (own, count) = sorted(os.sched_getaffinity(0)), map(int, share.split())
        start = own * len(cores) // count
        os.sched_setaffinity(0, cores[start : max(start + 1, (own + 1) * len(cores) // count)])
    return bool(folder)


def _end_with_launcher() -> None:
    os.read(0, 1)  # Nothing is ever sent: this returns when the launcher is gone.
    os._exit(LOST)
