"""Columns of numbers from a CSV file, also after a spreadsheet has saved it."""

import array
import csv
import functools
import itertools
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from tfrl.errors import TfrlError, warn
from tfrl.files import open_text

Columns = dict[str, np.ndarray]
_Row = tuple[int, list[str]]  # A line's number, and its cells.

MAX_BYTES, _MAX_LINES, _MAX_LINE_LENGTH = 500_000_000, 5_000_000, 100_000
_LINES_ABOVE_HEADER, _SAMPLED_ROWS = 20, 1000
_BLANKS = {"", "na", "n/a", "#n/a", "none", "null", "-"}
_WORDS = {"true": "1", "false": "0"}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # A decimal mark, or one between thousands.
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # But for a spreadsheet's errors, as #DIV/0!
_LABEL = re.compile(r"[^\W\d_]{2}")  # Two letters: no number starts so, but nan and inf.
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|average|avg|mean|median|max|min|std)\b", re.I)


def column_name(text: str) -> str:
    return "_".join(text.lower().split())


def read_columns(path: Path, keys: Collection[str], wanted: Collection[str]) -> Columns:
    """Those of `wanted` that are there, with NaN for blanks. The header holds one of `keys`."""
    _check_length(path)
    with open_text(path) as file:
        lines = _Lines(path, file)
        if (found := _find_header(lines, keys)) is None:
            return {}
        delimiter, header = found
        places = {name: header.index(name) for name in wanted if name in header}
        if twice := [name for name in places if header.count(name) > 1]:
            raise TfrlError(f"{path} has two columns named {twice[0]}. Keep one.")
        rows = _points(path, _rows(lines, delimiter, header, places.values()), header, places)
        sample = list(itertools.islice(rows, _SAMPLED_ROWS))
        marks = _column_marks(sample, places)
        columns = {name: array.array("d") for name in places}
        for number, cells in itertools.chain(sample, rows):
            try:
                for name, place in places.items():
                    columns[name].append(_number(cells[place], marks[name], delimiter))
            except ValueError as error:
                raise TfrlError(f"{path}, line {number}: {error}") from None
    return {name: np.array(values) for name, values in columns.items()}


def _check_length(path: Path) -> None:
    """Counting lines takes a hundredth of the time that reading them does."""
    if path.stat().st_size > MAX_BYTES:
        raise TfrlError(f"{path} is too long: the limit for a log is {MAX_BYTES:,} bytes.")
    with path.open("rb") as file:
        blocks = iter(functools.partial(file.read, 2**20), b"")
        if sum(max(block.count(b"\n"), block.count(b"\r")) for block in blocks) > _MAX_LINES:
            raise TfrlError(f"{path} is too long: the limit for a log is {_MAX_LINES:,} lines.")


class _Lines:
    """A file's lines, counted and limited."""

    def __init__(self, path: Path, file: TextIO) -> None:
        self.path, self.number, self.last, self.at_eof = path, 0, "", False
        self._lines = iter(functools.partial(file.readline, _MAX_LINE_LENGTH), "")

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            self.number, self.last = self.number + 1, line
            if len(line) == _MAX_LINE_LENGTH:
                raise TfrlError(
                    f"{self.path} is not a log: a line reaches {_MAX_LINE_LENGTH:,} characters."
                )
            yield line
        self.at_eof = True


def _find_header(lines: _Lines, keys: Collection[str]) -> tuple[str, list[str]] | None:
    """The delimiter and the names; None if there are none yet."""
    is_empty = True
    for line in itertools.islice(lines, _LINES_ABOVE_HEADER):
        is_empty &= not line.strip()
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [*map(column_name, cells)]
            if len(names) > 1 and set(names) & set(keys):
                return delimiter, names
    if is_empty and lines.at_eof:
        return None
    raise TfrlError(
        f"{lines.path} is damaged, or is not a log of tfrl or Stable-Baselines3: it has no column "
        f"named {' or '.join(keys)}."
    )


def _rows(
    lines: _Lines, delimiter: str, header: list[str], places: Collection[int]
) -> Iterator[_Row]:
    """The finished rows, each as long as the header."""
    path, width, start = lines.path, len(header), lines.number + 1
    is_tfrls = delimiter == "," and "env_steps" in header
    try:
        for raw in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            number, start = start, lines.number + 1
            if lines.at_eof and number < lines.number:  # The reader looked for more, in vain.
                raise TfrlError(f"{path}, line {number}, opens a quote that is never closed.")
            cells = [cell.strip() for cell in raw]
            if not any(cells) or _COMMENT.match(cells[0]):
                continue
            if any(cells[width:]):
                raise TfrlError(
                    f"{path}, line {number}, has {len(cells)} values for {width} columns. If its "
                    "decimal mark is a comma, save it with semicolons between the columns."
                )
            is_ended = lines.last[-1] in "\r\n"
            if len(cells) < width and not is_ended:
                continue  # It is still being written.
            if is_tfrls and not is_ended and len(cells) == width and width - 1 in places:
                warn(
                    f"{path}, line {number}, lacks a newline, so its last value may be partial and "
                    f"is left out. If {cells[-1][:40]!r} is complete, add a newline after it."
                )
                cells[-1] = ""
            yield number, cells + [""] * (width - len(cells))
    except csv.Error as error:
        raise TfrlError(f"{path}, line {start}: {error}. Fix that row.") from None


def _points(
    path: Path, rows: Iterator[_Row], header: list[str], places: dict[str, int]
) -> Iterator[_Row]:
    """Without repeated headers, and the totals that people add in a spreadsheet."""
    counter = header.index("epoch") if "epoch" in header else None
    starts_with_number = False
    for number, cells in rows:
        first = next((cell for cell in cells if cell), "")
        is_label = bool(_LABEL.match(first)) and first.lower() not in (
            *_BLANKS,
            *_WORDS,
            "nan",
            "inf",
        )
        if is_label and [*map(column_name, cells[: len(header)])] == header:
            continue
        if is_label and starts_with_number and _TOTAL.match(first):
            continue
        is_unread_label = is_label and first == cells[0] and 0 not in places.values()
        is_uncounted = counter is not None and not cells[counter][:1].isdigit()
        if starts_with_number and (is_unread_label or is_uncounted):
            warn(
                f"{path}, line {number}, starts with {cells[0][:40]!r}, and is left out as a total."
            )
            continue
        if counter is not None and is_uncounted:
            counter = None  # This log does not number its rows.
        starts_with_number |= not is_label
        yield number, cells


def _column_marks(sample: list[_Row], places: dict[str, int]) -> dict[str, str | None]:
    """Each column's decimal mark: its own numbers', or else the file's. None where they differ."""
    own = {
        name: {_decimal_mark(cells[place]) for _, cells in sample} - {None}
        for name, place in places.items()
    }
    found = {name: marks or set().union(*own.values()) for name, marks in own.items()}
    return {name: next(iter(marks)) if len(marks) == 1 else None for name, marks in found.items()}


def _decimal_mark(cell: str) -> str | None:
    """None unless the cell has one, and can be read in only one way."""
    text = _bare(cell).rstrip("%")
    marks = re.findall("[.,]", text)
    if (
        not marks
        or _AMBIGUOUS.fullmatch(text)
        or not re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", text)
    ):
        return None
    return str(marks[-1] if marks.count(marks[-1]) == 1 else ".,"[marks[-1] == "."])


def _bare(cell: str) -> str:
    """Without spaces between thousands, and with a plain minus, also for accountants' brackets."""
    text = re.sub(r"[\s']", "", cell.lower().replace("\u2212", "-"))
    return f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text


def _number(cell: str, mark: str | None, delimiter: str) -> float:
    if mark == "." or (mark is None and delimiter == ","):
        try:
            return float(cell)
        except ValueError:
            pass
    text = _bare(cell)
    if text in _BLANKS:
        return math.nan
    if text.endswith("%"):
        return _number(text.rstrip("%"), mark, delimiter) / 100
    if mark is None and _AMBIGUOUS.fullmatch(text):
        raise ValueError(
            f"{cell} could be in ones or in thousands. Save it with commas between the columns, "
            "decimal points, and no thousands marks."
        )
    mark = mark or _decimal_mark(text) or "."
    thousands = "." if mark == "," else ","
    if re.match(rf"[-+]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+($|[{mark}])", text):
        text = text.replace(thousands, "")
    try:
        return float(_WORDS.get(text, text).replace(mark, "."))
    except ValueError:
        raise ValueError(f"{cell[:40]!r} is not a number. Fix or remove that row.") from None
