"""This process's rank and the world size, from its launcher's variables. Imports no TensorFlow."""

import os
from typing import NamedTuple

ALONE = "TFRL_ALONE"
LOCAL_INDEX = "TFRL_TURN"  # This process's index among those that tfrl started on this machine.
# For each launcher, the variables that hold the world size, the rank and the local rank.
_LAUNCHERS = {
    "horovodrun": ("HOROVOD_SIZE", "HOROVOD_RANK", "HOROVOD_LOCAL_RANK"),
    "mpirun": ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
    "mpiexec": ("PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID"),
    "srun": ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID"),
}


class Place(NamedTuple):
    launcher: str = ""
    size: int = 1
    rank: int = 0
    local_rank: int = 0


def place() -> Place:
    return _launched() if os.environ.get(ALONE, "0") in ("", "0") else Place()


def _launched() -> Place:
    for launcher, (size, rank, local_rank) in _LAUNCHERS.items():
        if size in os.environ:
            # `srun --mpi=pmi2` sets MPICH's variables, except the local rank.
            local = os.environ.get(local_rank, os.environ.get("SLURM_LOCALID", 0))
            return Place(launcher, int(os.environ[size]), int(os.environ.get(rank, 0)), int(local))
    return Place()


def local_index() -> int | None:
    """This process's index among the workers or seeds on its machine. None if it has no peers."""
    if LOCAL_INDEX in os.environ:
        return int(os.environ[LOCAL_INDEX])
    launched = _launched()
    return launched.local_rank if launched.size > 1 else None


def rank() -> int:
    """Returns this process's rank among the workers of a distributed job.

    Every worker runs the whole script, and only rank 0 writes models and logs. So put code that
    reads those files, or that should run only once, under `if tfrl.rank() == 0:`.

    The rank is read from the environment variables that `tfrl train --workers`, `horovodrun`,
    `mpirun`, `mpiexec` and `srun` set, so the call loads neither TensorFlow nor Horovod.

    Returns:
        A number from 0 to the number of workers minus 1. It is 0 in a process that no launcher
        started, and in every process when `TFRL_ALONE=1` is set.
    """
    return place().rank
