"""Building Horovod's source package against the installed TensorFlow."""

import importlib.metadata
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tfrl.errors import TfrlError
from tfrl.runtime import usable_cores

_HOROVOD = "horovod==0.28.1"
_MIN_CMAKE = Version("3.13")
_MAX_JOBS = 8  # A compiler that reads TensorFlow's headers takes over a gigabyte.
# Horovod includes these, which TensorFlow has since moved, and uses them only in a GPU build.
_EMPTY_HEADERS = (
    *("tf2xla/xla_op_kernel.h", "tf2xla/xla_op_registry.h", "xla/client/xla_builder.h"),
    *("xla/shape.h", "xla/xla_data.pb.h", "xla/service/hlo.pb.h"),
    "xla/service/custom_call_target_registry.h",
)
# From gcc 13 on, other headers no longer include these; from 15 on, unused templates are checked.
_FLAGS = "-w -Wno-template-body " + " ".join(
    f"-include {name}" for name in ("algorithm", "cstdint", "cstring", "limits", "stdexcept")
)
# Horovod's setup has no option to build one target, omit debugging symbols, or ignore CUDA, whose
# compiler rejects a newer gcc. The `sed` fixes a bug: a Gloo context loses the network interface,
# and falls back to the hostname's address, often a loopback one that no other host can reach.
_CMAKE_SCRIPT = """#!/bin/sh
if [ "$1" = --build ]; then exec {cmake} --build . --target tensorflow; fi
sed -i.orig 's/assert(global_context.IsEnabled());/& gloo_iface_ = global_context.gloo_iface_;/' \\
    "$1/horovod/common/gloo/gloo_context.cc" || exit
exec {cmake} "$@" -DCMAKE_CXX_FLAGS_RELWITHDEBINFO='-O2 -DNDEBUG' \\
    -DCMAKE_CUDA_COMPILER=OFF -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
"""


class Tools(NamedTuple):
    compiler: str
    cmake: str
    summary: str


def has_mpi() -> bool:
    return all(map(shutil.which, ("mpirun", "mpicxx")))


def find_tools() -> Tools:
    if os.name != "posix":
        raise TfrlError("Horovod does not run on Windows. Use WSL, or train with one worker.")
    compiler, cmake = shutil.which(os.environ.get("CXX") or "c++"), shutil.which("cmake")
    found = {"a C++ compiler": compiler, "CMake": cmake, "make": shutil.which("make")}
    if not (compiler and cmake and found["make"]):
        missing = " and ".join(name for name, path in found.items() if not path)
        raise TfrlError(
            f"Building Horovod needs {missing}. On Debian or Ubuntu: apt install g++ make cmake"
        )
    version = re.search(r"\d+(\.\d+)+", _first_line(cmake))
    if not version or Version(version[0]) < _MIN_CMAKE:
        raise TfrlError(
            f"Building Horovod needs CMake {_MIN_CMAKE} or later, and {cmake} is older. "
            "Run: pip install cmake"
        )
    probe = [compiler, "-std=c++17", "-fsyntax-only", "-x", "c++", "-"]
    if subprocess.run(probe, input=b"#include <optional>\n", capture_output=True).returncode:
        raise TfrlError(f"{compiler} cannot compile C++17. Set CXX to gcc 9 or later.")
    return Tools(compiler, cmake, f"{_first_line(compiler)} and CMake {version[0]}")


def _first_line(program: str) -> str:
    result = subprocess.run([program, "--version"], capture_output=True, text=True)
    return result.stdout.partition("\n")[0]


def cache_folder(with_mpi: bool) -> Path:
    """Where the wheel for this TensorFlow and this Python is kept."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tfrl", "horovod")
    tensorflow, python = importlib.metadata.version("tensorflow"), sysconfig.get_config_var("SOABI")
    return root / f"tensorflow-{tensorflow}-{python}-{'mpi' if with_mpi else 'gloo'}"


def build(folder: Path, tools: Tools, with_mpi: bool, report: Callable[[int], object]) -> Path:
    """Builds a wheel and moves it into `folder` atomically. `report` takes the percentage done."""
    folder.mkdir(parents=True, exist_ok=True)
    _pip("install", "setuptools>=70.1")
    with tempfile.TemporaryDirectory(prefix=".build-", dir=folder) as name:
        scratch, log = Path(name), folder / "build.log"
        command = [sys.executable, "-m", "pip", "wheel", "--verbose", "--no-cache-dir", "--no-deps"]
        command += ["--no-build-isolation", "--wheel-dir", name, _HOROVOD]
        with (
            log.open("wb") as file,
            subprocess.Popen(
                command,
                env=_prepare(scratch, tools, with_mpi),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            for line in process.stdout or ():
                file.write(line)
                if done := re.match(rb"\s*\[ *(\d+)%\]", line):
                    report(int(done[1]))
        if process.returncode:
            errors = re.findall(
                r"(?im)^.*(?:error:|CMake Error).*$", log.read_text(errors="replace")
            )
            remedy = " If MPI is the cause, pass --no-mpi." if with_mpi else ""
            raise TfrlError(
                f"Horovod did not build: {''.join(errors[:1]).strip()}\nSee {log}.{remedy}"
            )
        wheel = next(scratch.glob("*.whl"))
        return wheel.replace(folder / wheel.name)


def _prepare(scratch: Path, tools: Tools, with_mpi: bool) -> dict[str, str]:
    """Writes what the build needs into `scratch`, and returns its environment variables."""
    for header in _EMPTY_HEADERS:
        path = scratch / "tensorflow" / "compiler" / header
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    cmake = scratch / "cmake"
    cmake.write_text(_CMAKE_SCRIPT.format(cmake=shlex.quote(tools.cmake)))
    cmake.chmod(0o700)
    switches = ["WITH_TENSORFLOW", "WITH_GLOO", "WITH_MPI" if with_mpi else "WITHOUT_MPI"]
    switches += ["WITHOUT_PYTORCH", "WITHOUT_MXNET", "WITHOUT_NVTX"]
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("HOROVOD_")},
        **{f"HOROVOD_{switch}": "1" for switch in switches},
        "HOROVOD_CMAKE": str(cmake),
        "CXX": tools.compiler,
        "CPATH": os.pathsep.join(filter(None, [str(scratch), os.environ.get("CPATH")])),
        "CXXFLAGS": f"{os.environ.get('CXXFLAGS', '')} {_FLAGS}",
        "LDFLAGS": f"{os.environ.get('LDFLAGS', '')} {_link_flags(tools.compiler)}",
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # Gloo asks for a version that CMake 4 refuses.
        "MAKEFLAGS": f"-j{min(usable_cores(), _MAX_JOBS)}",
        "PYTHONUNBUFFERED": "1",
    }


def _link_flags(compiler: str) -> str:
    """A compiler from outside the system may need a newer C++ library than Python will load."""
    command = [compiler, "-print-file-name=libstdc++.so.6"]
    library = Path(subprocess.run(command, capture_output=True, text=True).stdout.strip())
    is_foreign = library.is_file() and not str(library.resolve()).startswith(("/usr/lib", "/lib"))
    return "-static-libstdc++" if is_foreign else ""


def install(wheel: Path) -> None:
    _pip("install", "--force-reinstall", "--no-deps", str(wheel))  # tfrl installs what it needs.


def _pip(*arguments: str) -> None:
    if importlib.util.find_spec("pip") is None:
        raise TfrlError("This needs pip. Run: python -m ensurepip")
    command = [sys.executable, "-m", "pip", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise TfrlError(f"`pip {shlex.join(arguments)}` failed:\n{result.stderr[-1000:]}")
