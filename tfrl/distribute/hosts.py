"""Parsing `--hosts`, finding network addresses, and running commands over ssh."""

import re
import shlex
import shutil
import socket
import subprocess
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import psutil

from tfrl.errors import TfrlError

_HOST = re.compile(r"([A-Za-z0-9][\w.-]*):([1-9]\d{0,3})", re.ASCII)
# Variables forwarded over ssh. Not by prefix: Terraform, for one, keeps secrets in TF_TOKEN_*.
_FORWARDED = (
    *("PYTHONPATH", "MUJOCO_GL", "TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS"),
    *("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "TF_DETERMINISTIC_OPS"),
    *("TF_FORCE_GPU_ALLOW_GROWTH", "HOROVOD_LOG_LEVEL", "HOROVOD_GLOO_TIMEOUT_SECONDS"),
    *("HOROVOD_GLOO_IFACE", "HOROVOD_CYCLE_TIME", "HOROVOD_FUSION_THRESHOLD"),
)


def slots(hosts: str) -> list[str]:
    """Each worker's host, by rank."""
    matches = [_HOST.fullmatch(host.strip()) for host in hosts.split(",")]
    if not all(matches):
        raise TfrlError(f"--hosts takes NAME:WORKERS, such as alpha:4,beta:4; got {hosts!r}.")
    return [match[1] for match in matches if match for _ in range(int(match[2]))]


def own_address_towards(address: str) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))  # This only looks up the route: nothing is sent.
        return str(probe.getsockname()[0])


def interface_towards(address: str) -> str:
    own = own_address_towards(address)
    return next(
        x for x, found in psutil.net_if_addrs().items() if own in (a.address for a in found)
    )


def address_seen_from(host: str) -> str | None:
    """The address at which `host` reaches this machine, or None if it is this machine."""
    if host == "localhost":
        return None
    if not shutil.which("ssh"):
        raise TfrlError("--hosts needs ssh. On Debian or Ubuntu: apt install openssh-client")
    options = subprocess.run(["ssh", "-G", host], capture_output=True, text=True).stdout
    alias = re.search(r"(?m)^hostname (\S+)", options)
    try:
        address = socket.gethostbyname(alias[1] if alias else host)
        own = own_address_towards(address)
    except OSError as error:
        raise TfrlError(f"The host {host} cannot be found: {error}. Check --hosts.") from None
    return None if own == address or address.startswith("127.") else own


def over_ssh(
    host: str, command: Sequence[str], env: Mapping[str, str], named: Collection[str] = ()
) -> list[str]:
    """Wraps `command` to run in this directory on `host`, with `_FORWARDED` and `named` set."""
    pairs = [
        f"{name}={value}" for name, value in env.items() if name in _FORWARDED or name in named
    ]
    line = f"cd {shlex.quote(str(Path.cwd()))} && exec {shlex.join(['env', *pairs, *command])}"
    return ["ssh", "-T", "-o", "BatchMode=yes", "-o", "ServerAliveInterval=10", host, line]
