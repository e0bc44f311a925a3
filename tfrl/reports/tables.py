"""Columns of numbers from a CSV file, also after a spreadsheet has saved it."""

import csv
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from tfrl.errors import TfrlError
from tfrl.files import decode

_BLANKS = {"", "na", "n/a", "#n/a", "none", "null", "-"}
_WORDS = {"true": "1", "false": "0"}
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # A decimal mark, or one between thousands.


def read_columns(
    path: Path, keys: Collection[str], wanted: Collection[str]
) -> dict[str, np.ndarray]:
    """Those of `wanted` that are there, with NaN for blanks. The header holds one of `keys`."""
    text = decode(path.read_bytes())
    lines = text.splitlines()
    if not text.strip():
        return {}
    start, delimiter, header = _find_header(path, lines, keys)
    places = {name: header.index(name) for name in wanted if name in header}
    rows = {}
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = _split(line, delimiter)
        if not any(cells) or [cell.lower() for cell in cells] == header or line.startswith("#"):
            continue
        if len(cells) < len(header) and number == len(lines) and text[-1] not in "\r\n":
            continue  # It is still being written.
        if any(cells[len(header) :]):
            raise TfrlError(
                f"{path}, line {number}, has {len(cells)} values for {len(header)} columns. If "
                "its decimal mark is a comma, save it with semicolons between the columns."
            )
        cells += [""] * (len(header) - len(cells))
        rows[number] = {name: cells[place] for name, place in places.items()}
    mark = _decimal_mark(path, rows, delimiter)
    return {
        name: np.array([_number(row[name], mark, f"{path}, line {n}") for n, row in rows.items()])
        for name in places
    }


def _split(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = [line]
    return [cell.strip() for cell in cells]


def _find_header(path: Path, lines: list[str], keys: Collection[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            names = [name.lower() for name in _split(line, delimiter)]
            if len(names) > 1 and set(names) & set(keys):
                return number, delimiter, names
    raise TfrlError(
        f"{path} is damaged, or is no log of tfrl or Stable-Baselines3: it has no column named "
        f"{' or '.join(keys)}."
    )


def _decimal_mark(path: Path, rows: dict[int, dict[str, str]], delimiter: str) -> str:
    marked = [(n, cell) for n, row in rows.items() for cell in row.values() if {*cell} & {*".,"}]
    for _, cell in marked:
        marks = re.findall("[.,]", cell)
        if re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell) and not _EITHER.fullmatch(cell):
            return str(marks[-1] if marks.count(marks[-1]) == 1 else ".,"[marks[-1] == "."])
    unsure = [(n, x) for n, x in marked if _EITHER.fullmatch(x) and (delimiter != "," or "," in x)]
    if unsure:
        raise TfrlError(
            f"{path}, line {unsure[0][0]}: {unsure[0][1]} could be in ones or in thousands. Save "
            "it with commas between the columns, decimal points, and no thousands marks."
        )
    return "."


def _number(cell: str, mark: str, where: str) -> float:
    text = re.sub(r"[\s']", "", cell.lower().replace("\u2212", "-"))
    if text in _BLANKS:
        return np.nan
    thousands = "." if mark == "," else ","
    if re.match(rf"[-+]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+($|[{mark}])", text):
        text = text.replace(thousands, "")
    try:
        return float(_WORDS.get(text, text).replace(mark, "."))
    except ValueError:
        raise TfrlError(f"{where}: {cell[:40]!r} is no number. Mend or remove that row.") from None
