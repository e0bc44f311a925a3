"""`tfrl install-horovod`."""

import argparse
import importlib
import sys

from tqdm import tqdm

from tfrl.distribute import building
from tfrl.distribute.launching import launch
from tfrl.errors import TfrlError


def run(arguments: argparse.Namespace) -> None:
    with_mpi = building.has_mpi() and not arguments.no_mpi
    folder = building.cache_folder(with_mpi)
    kind = "Gloo and MPI" if with_mpi else "Gloo"
    wheel = None if arguments.rebuild else next(folder.glob("*.whl"), None)
    if wheel is None:
        tools = building.find_tools()
        print(f"Building Horovod with {kind}, using {tools.summary}.", flush=True)
        with tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}", file=sys.stdout) as bar:
            wheel = building.build(folder, tools, with_mpi, lambda done: bar.update(done - bar.n))
    print(f"Installing {wheel}", flush=True)
    building.install(wheel)
    importlib.invalidate_caches()
    if launch([sys.executable, "-m", "tfrl.distribute.trial"], ["localhost"] * 2):
        raise TfrlError("Two workers could not average a tensor. Try again with --rebuild.")
    print(
        f"Two workers averaged a tensor: Horovod is ready, with {kind}.\n"
        "Its allreduce runs on the CPU. A GPU build needs CUDA's compiler, NCCL, and XLA headers "
        "that TensorFlow no longer ships; none has been tried."
    )
