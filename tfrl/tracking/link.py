"""Training's end of the pipe to the relay process. Only closing it ever waits."""

import contextlib
import json
import os
import signal
import subprocess
import time

from tfrl.distribute.launching import own_command
from tfrl.envs.credentials import redact, register_secrets
from tfrl.errors import warn
from tfrl.tracking.clients import Ending, Opening

_VARIABLES = ("MLFLOW_", "WANDB_", "DATABRICKS_")  # An error may quote a secret among them.


class Link:
    """Closing waits up to `timeout` seconds. If `verbose`, it prints where the run is."""

    def __init__(self, opening: Opening, timeout: float, verbose: bool) -> None:
        self._tracker, self._timeout, self._verbose = opening["tracker"], timeout, verbose
        register_secrets({k: x for k, x in os.environ.items() if k.startswith(_VARIABLES)})
        register_secrets({"location": opening["location"]})
        (theirs_in, self._out), (self._in, theirs_out) = os.pipe(), os.pipe()
        try:
            self._process = subprocess.Popen(
                [*own_command()[:-1], "tfrl.tracking.relay"],
                stdin=theirs_in,
                stdout=theirs_out,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for training, which then closes this.
            )
        finally:
            os.close(theirs_in)
            os.close(theirs_out)
        os.set_blocking(self._out, False)
        os.set_blocking(self._in, False)
        self._unsent, self._unread = bytearray(), b""
        self._error, self._is_done = "", False
        self.send(**opening)

    def send(self, **message: object) -> None:
        self._unsent += f"{json.dumps(message, default=str)}\n".encode()
        self._exchange()

    def _exchange(self) -> None:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            del self._unsent[: os.write(self._out, self._unsent)]
        with contextlib.suppress(BlockingIOError):
            self._unread += os.read(self._in, 2**20)
        *lines, self._unread = self._unread.split(b"\n")
        for report in map(json.loads, lines):
            self._is_done = "done" in report
            if "address" in report and self._verbose:
                print(redact(f"Tracking with {self._tracker}: {report['address']}"), flush=True)
            elif "error" in report and not self._error:
                self._error = redact(report["error"])
                warn(
                    f"Tracking with {self._tracker} failed. Training goes on, and it is tried "
                    f"again after each epoch. {self._error}"
                )

    def close(self, ending: Ending) -> None:
        try:
            self.send(ending=ending)
            deadline = time.monotonic() + self._timeout
            while not self._is_done and time.monotonic() < deadline:
                has_exited = self._process.poll() is not None
                self._exchange()
                if has_exited:
                    break
                time.sleep(0.05)
            is_stuck = not self._is_done and self._process.poll() is None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            os.close(self._out)
            os.close(self._in)
        if not self._is_done:
            cause = f"did not answer within {self._timeout:g} s" if is_stuck else "failed"
            warn(
                f"Tracking with {self._tracker} {cause}, so it may lack some of the logs. Resuming "
                "the run from its checkpoint, even a finished one, sends them again."
            )
