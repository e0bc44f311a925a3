"""Which of a job's workers this process is, as its launcher said. Needs no TensorFlow."""

import os
from typing import NamedTuple

ALONE = "TFRL_ALONE"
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
    if os.environ.get(ALONE, "0") in ("", "0"):
        for launcher, names in _LAUNCHERS.items():
            if names[0] in os.environ:
                return Place(launcher, *(int(os.environ.get(name, 0)) for name in names))
    return Place()


def rank() -> int:
    """This worker's number, from 0. It is 0 where there is only one."""
    return place().rank
