"""Launching workers, and stopping all of them when one fails. Imports no TensorFlow.

Not `horovodrun`: it listens on every interface, and gives signalled workers only 5 s to save.
"""

import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import IO, TypedDict

from tfrl.distribute import hosts
from tfrl.distribute.place import ALONE, LOCAL_INDEX
from tfrl.errors import TfrlError

LOST = 75  # The exit status of a worker that stops only because another has.
_SSH_FAILED = 255
_CPU_SHARE, _RENDEZVOUS_ADDRESS = "TFRL_CHILD_SHARE", "HOROVOD_GLOO_RENDEZVOUS_ADDR"
_GRACE_SECONDS = 20


class ChildOptions(TypedDict):
    """Keyword arguments of `subprocess.Popen`."""

    env: dict[str, str]
    stdin: int
    start_new_session: bool


def own_command() -> list[str]:
    """The command that runs tfrl. The current directory is on its path only if tfrl is there."""
    is_here = Path(__file__).parents[2] == Path.cwd()
    return [sys.executable, *([] if is_here else ["-P"]), "-m", "tfrl"]


def launch(command: Sequence[str], machines: Sequence[str], send: Sequence[str] = ()) -> int:
    """Runs `command` as a worker on each of `machines`. Returns the first failure's status.

    `send` names extra environment variables to forward to workers on other hosts.
    """
    if not set(send) <= os.environ.keys():
        raise TfrlError("--send takes the name of an environment variable. One is not set here.")
    if importlib.util.find_spec("horovod") is None:
        raise TfrlError("Several workers need Horovod. Run: tfrl install-horovod")
    addresses = {name: hosts.address_seen_from(name) for name in dict.fromkeys(machines)}
    address = next(filter(None, addresses.values()), "127.0.0.1")
    defaults = _variables(LOG_LEVEL="fatal")
    with _rendezvous_server(address) as port:
        jobs = []
        for rank, host in enumerate(machines):
            local_rank = machines[:rank].count(host)
            peers = [name for name in addresses if machines.count(name) > local_rank]
            own = {ALONE: "0", _RENDEZVOUS_ADDRESS: address} | _variables(
                **{"RANK": rank, "SIZE": len(machines), "HOSTNAME": host},
                **{"LOCAL_RANK": local_rank, "LOCAL_SIZE": machines.count(host)},
                **{"CROSS_RANK": peers.index(host), "CROSS_SIZE": len(peers)},
                **{"CONTROLLER": "gloo", "CPU_OPERATIONS": "gloo", "GLOO_RENDEZVOUS_PORT": port},
            )
            options = child_options(
                local_rank, machines.count(host), {**defaults, **os.environ, **own}
            )
            remote = hosts.over_ssh(host, command, options["env"], [*own, _CPU_SHARE, *send])
            jobs.append((remote if addresses[host] else command, options))
        return _run(jobs)


def _variables(**values: object) -> dict[str, str]:
    return {f"HOROVOD_{name}": str(value) for name, value in values.items()}


@contextlib.contextmanager
def _rendezvous_server(address: str) -> Iterator[int]:
    """Runs Gloo's rendezvous server on `address` only, and yields its port."""
    from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

    with RendezvousHTTPServer((address, 0), RendezvousHandler, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def child_options(share: int, shares: int, env: dict[str, str] | None = None) -> ChildOptions:
    """`Popen` options for a child that takes one of `shares` CPU shares and exits with its parent.

    The child must call `init_child`.
    """
    env = {**(env or os.environ), _CPU_SHARE: f"{share} {shares}"}
    return {"env": env, "stdin": subprocess.PIPE, "start_new_session": True}


def forward_signal(number: int, child: subprocess.Popen[str] | subprocess.Popen[bytes]) -> None:
    """Forwards a signal to a `child_options` child over its stdin, which works through ssh."""
    with contextlib.suppress(OSError, ValueError):
        os.write(child.stdin.fileno() if child.stdin else -1, bytes([number]))


@contextlib.contextmanager
def handling_signals(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Has `handler` handle SIGINT and SIGTERM inside the block, if this is the main thread."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _run(jobs: Sequence[tuple[Sequence[str], ChildOptions]]) -> int:
    processes: list[subprocess.Popen[bytes]] = []
    relays, shown = [], set[bytes]()

    def forward(number: int, frame: FrameType | None) -> None:
        for process in processes:
            forward_signal(number, process)

    with handling_signals(forward), contextlib.ExitStack() as stack:
        for rank, (command, options) in enumerate(jobs):
            process = subprocess.Popen(command, stderr=subprocess.PIPE, **options)
            stack.callback(_kill_process_group, process)
            processes.append(process)
            relays.append(threading.Thread(None, _relay, args=(process.stderr, rank, shown)))
            relays[-1].start()
        ended = _wait(processes)
    for relay in relays:
        relay.join()
    rank, status = min(ended, key=lambda pair: (pair[1] == 0, pair[1] == LOST))
    if status < 0:
        raise TfrlError(f"Worker {rank} was killed by {signal.Signals(-status).name}.")
    if status == _SSH_FAILED:
        raise TfrlError(f"Worker {rank} was killed, or ssh could not reach or log in to its host.")
    if status == LOST:
        raise TfrlError("A worker stopped answering, so the others have ended.")
    return status


def _wait(processes: Sequence[subprocess.Popen[bytes]]) -> list[tuple[int, int]]:
    """Ranks and exit statuses, in order of exit. After a failure, the rest get a grace period."""
    ended: dict[int, int] = {}
    deadline = float("inf")
    while len(ended) < len(processes) and time.monotonic() < deadline:
        time.sleep(0.1)
        ended |= {i: x.returncode for i, x in enumerate(processes) if x.poll() is not None}
        if any(ended.values()):
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
    return list(ended.items())


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    if process.stdin:
        process.stdin.close()


def _relay(errors: IO[bytes], rank: int, shown: set[bytes]) -> None:
    """Relays a worker's standard error, keeping tracebacks whole and dropping repeated messages."""
    with errors:
        for line in errors:
            text = line + errors.read() if rank and line.startswith(b"Traceback") else line
            if text.startswith(b"tfrl: "):
                if text in shown:
                    continue
                shown.add(text)
            source = f"[worker {rank}] " if rank else ""
            print(source + text.decode(errors="replace"), end="", file=sys.stderr, flush=True)


def init_child() -> bool:
    """In a `child_options` child, sets CPU affinity and follows the parent. False elsewhere."""
    if _CPU_SHARE not in os.environ:
        return False
    own, count = map(int, os.environ.pop(_CPU_SHARE).split())
    os.environ[LOCAL_INDEX] = str(own)
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        start = own * len(cores) // count
        os.sched_setaffinity(0, cores[start : max(start + 1, (own + 1) * len(cores) // count)])
    if _RENDEZVOUS_ADDRESS in os.environ:
        os.environ.setdefault(
            "HOROVOD_GLOO_IFACE", hosts.interface_towards(os.environ[_RENDEZVOUS_ADDRESS])
        )
    threading.Thread(target=_follow_launcher, daemon=True).start()
    return True


def _follow_launcher() -> None:
    while number := os.read(0, 1):
        os.kill(os.getpid(), number[0])
    os._exit(LOST)  # The launcher is gone.
