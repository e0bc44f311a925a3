"""The program that runs one job after another for a study's parent process."""

import contextlib
import dataclasses
import sys
from multiprocessing.connection import Connection

from tfrl.distribute.launching import init_child
from tfrl.envs.credentials import register_secrets
from tfrl.runs.planning import Plan


def serve(connection: Connection) -> None:
    init_child()  # It chooses the cores and the GPU, so it comes before TensorFlow.
    from tfrl.runs.tuning.jobs import attempt, receive, send

    def watcher(epoch: int, scores: dict[str, float]) -> bool:
        send(connection, epoch=epoch, scores=scores)
        return bool(receive(connection)["stop"])

    while True:
        job = receive(connection)
        plan, sys.path[:] = Plan(**job["plan"]), job["path"]
        register_secrets(plan.run["env_args"])
        send(connection, **dataclasses.asdict(attempt(plan, watcher, job["warns"])))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
