"""Which of a job's workers this process is, as its launcher said. Needs no TensorFlow."""

import os
from typing import NamedTuple

ALONE = "TFRL_ALONE"
TURN = "TFRL_TURN"  # Which of the processes that tfrl has started on this machine this one is.
# For each launcher, the variables that hold the size, the rank, and the rank on this machine.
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
            # `srun --mpi=pmi2` sets MPICH's variables, but for the local rank.
            local = os.environ.get(local_rank, os.environ.get("SLURM_LOCALID", 0))
            return Place(launcher, int(os.environ[size]), int(os.environ.get(rank, 0)), int(local))
    return Place()


def turn() -> int | None:
    """This process's number among the workers or seeds on its machine. None if it has no peers."""
    if TURN in os.environ:
        return int(os.environ[TURN])
    launched = _launched()
    return launched.local_rank if launched.size > 1 else None


def rank() -> int:
    """This worker's number, from 0. It is 0 where there is only one."""
    return place().rank
