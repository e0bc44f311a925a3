"""Running trials: in this process, or side by side in processes that last for the whole study.

Only the parent opens the study, so that after a kill every unfinished trial is known to be dead.
Not `concurrent.futures`: a trial asks after each epoch whether it is pruned, and that pool pickles.
"""

import contextlib
import dataclasses
import signal
import socket
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from typing import NamedTuple

import yaml

from tfrl.distribute.launching import child_options, own_command
from tfrl.envs.credentials import Secret, redact
from tfrl.errors import TfrlError, TfrlWarning, is_from_environment
from tfrl.runs.planning import Plan
from tfrl.runs.tuning.scoring import Outcome, Watcher, train_and_score
from tfrl.settings import Config

_SECONDS_TO_CLOSE = 10  # For a process to close its environments.


class Job(NamedTuple):
    plan: Plan
    watcher: Watcher
    finish: Callable[[Outcome], None]
    warns: bool = False  # Most warnings are about the task, and would repeat in every trial.


# Gives None if there is no job at present. It is asked again whenever one has finished.
Source = Callable[[], Job | None]


def attempt(plan: Plan, watcher: Watcher, warns: bool) -> Outcome:
    with warnings.catch_warnings(action=None if warns else "ignore", category=TfrlWarning):
        try:
            return train_and_score(plan, watcher)
        except Exception as error:
            is_clear = isinstance(error, TfrlError) and not is_from_environment(error)
            message = str(error) if is_clear else traceback.format_exc().strip()
            return Outcome("error", message=redact(message))


@contextlib.contextmanager
def runner(processes: int) -> Iterator[Callable[[Source], None]]:
    """Yields a function that runs all of a source's jobs, that many at a time."""
    if processes == 1:
        yield _run_here
    else:
        with contextlib.closing(_Pool(processes)) as pool:
            yield pool.run


def _run_here(source: Source) -> None:
    while job := source():
        job.finish(attempt(job.plan, job.watcher, job.warns))


class _Dumper(yaml.SafeDumper):
    pass


class _Loader(yaml.SafeLoader):
    pass


_Dumper.add_representer(Secret, lambda dumper, x: dumper.represent_scalar("!secret", str(x)))
_Loader.add_constructor("!secret", lambda loader, node: Secret(node.value))


def send(connection: Connection, **message: object) -> None:
    connection.send_bytes(yaml.dump(message, Dumper=_Dumper, sort_keys=False).encode())


def receive(connection: Connection) -> Config:
    return dict(yaml.load(connection.recv_bytes(), _Loader))


class _Process:
    def __init__(self, share: int, shares: int) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [*own_command()[:-1], "tfrl.runs.tuning.worker", str(theirs.fileno())]
            self.child = subprocess.Popen(
                command, pass_fds=[theirs.fileno()], **child_options(share, shares)
            )
        self.connection = Connection(ours.detach())

    def close(self, patience: float) -> int:
        self.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(patience)
        self.child.kill()
        self.child.communicate()
        return self.child.returncode


class _Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._processes: dict[int, _Process] = {}  # Both are by the share of the cores.
        self._jobs: dict[int, Job] = {}

    def run(self, source: Source) -> None:
        while True:
            for share in range(self._size):
                if share not in self._jobs and (job := source()):
                    self._start(share, job)
            if not self._jobs:
                return
            ready = wait([self._processes[share].connection for share in self._jobs])
            for share in [x for x in self._jobs if self._processes[x].connection in ready]:
                self._serve(share)

    def _start(self, share: int, job: Job) -> None:
        if share not in self._processes:
            self._processes[share] = _Process(share, self._size)
        self._jobs[share], plan = job, dataclasses.asdict(job.plan)
        with contextlib.suppress(OSError):  # `_serve` finds that the process has died.
            path = list(map(str, sys.path))
            send(self._processes[share].connection, plan=plan, warns=job.warns, path=path)

    def _serve(self, share: int) -> None:
        connection = self._processes[share].connection
        try:
            message = receive(connection)
        except EOFError, OSError:
            status = self._processes.pop(share).close(_SECONDS_TO_CLOSE)
            text = f"Its process ended with status {status}. If memory ran out, lower --jobs."
            self._jobs.pop(share).finish(Outcome("error", message=text))
            return
        if "epoch" in message:
            stop = self._jobs[share].watcher(message["epoch"], message["scores"])
            with contextlib.suppress(OSError):
                send(connection, stop=stop)
        else:
            self._jobs.pop(share).finish(Outcome(**message))

    def close(self) -> None:
        """A busy process gets the signal of Ctrl-C, so that it closes its environments."""
        for share in self._jobs:
            self._processes[share].child.send_signal(signal.SIGINT)
        for process in self._processes.values():
            process.close(_SECONDS_TO_CLOSE)
