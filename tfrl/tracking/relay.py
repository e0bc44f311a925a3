"""The program that passes logs to a tracker: JSON lines come in, and reports go out.

In a process of its own, a client can hang or crash without harm to training. Nor does it see the
run's command line or console, which W&B would upload, and which may hold secrets.
"""

import contextlib
import json
import os
import queue
import signal
import sys
import threading
import time

from tfrl.settings import Config
from tfrl.tracking.clients import CLIENTS, Client

_SECONDS_AS_ORPHAN = 60


def _read(messages: queue.SimpleQueue[Config]) -> None:
    for line in sys.stdin:
        if line.endswith("\n"):
            messages.put(json.loads(line))
    messages.put({"ending": "KILLED"})  # Unless it has said how it ended, the run was killed.
    time.sleep(_SECONDS_AS_ORPHAN)
    os.killpg(0, signal.SIGKILL)  # This process leads its group.


def relay(reports: int) -> None:
    """After an error the rows are kept, and the next message is another try."""
    opening, client = json.loads(sys.stdin.readline()), None
    messages: queue.SimpleQueue[Config] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(messages,), daemon=True).start()
    rows: list[tuple[int, dict[str, float]]] = []
    message: Config = {}

    def report(**values: str) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(reports, f"{json.dumps(values)}\n".encode())

    def catch_up(client: Client) -> None:
        while rows:
            if rows[0][0] > client.last_step:
                client.log(*rows[0])
                client.last_step = rows[0][0]
            del rows[0]

    while True:
        try:
            if client is None:
                client = CLIENTS[opening["tracker"]](opening)
                report(address=client.address)
            catch_up(client)
            if "ending" in message:
                client.end(message["ending"])
                report(done="")
        except Exception as error:
            report(error=f"{type(error).__name__}: {error}"[:500])
        if "ending" in message:
            return
        message = {}
        while not message or not (messages.empty() or "ending" in message):
            message = messages.get()
            rows += message.get("rows", [])


if __name__ == "__main__":
    output = os.dup(1)
    os.dup2(2, 1)  # What a client prints is no report.
    relay(output)
    os.killpg(0, signal.SIGKILL)  # A client's helpers, and its exit handlers, could linger.
