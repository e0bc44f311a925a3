"""The CSV table with a row for each episode."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfrl.errors import TfrlError
from tfrl.files import atomic_write

Row = dict[str, float | None]

_START = b"policy,episode,seed,episode_return,episode_length"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_replaceable(path: Path) -> None:
    """Refuses a path that holds anything but an earlier table, or nothing."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_START)) in (_START, b""):
                return
    if path.exists():
        raise TfrlError(f"{path} exists, and is not a table of episodes. Name another file.")
    folder = next(one for one in path.absolute().parents if one.exists())
    if not folder.is_dir():
        raise TfrlError(f"{path} cannot be written, as {folder} is a file. Name another.")


def write_table(path: Path, policies: Mapping[str, Sequence[Row]]) -> None:
    check_replaceable(path)
    columns = list(dict.fromkeys(key for rows in policies.values() for key in rows[0]))
    with (
        atomic_write(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["policy", *columns])
        for name, rows in policies.items():
            # A spreadsheet would run such a name as a formula.
            text = f"'{name}" if name.lstrip(" ").startswith(_FORMULA_STARTS) else name
            writer.writerows([text, *(_cell(row.get(key)) for key in columns)] for row in rows)


def _cell(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else value
