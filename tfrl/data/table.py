"""Reading a table in CSV or Parquet, whose columns the user names."""

import csv
import dataclasses
import itertools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import numpy as np
import pydantic

from tfrl.data.arrays import check_fits_in_memory, with_episodes
from tfrl.data.log import Log
from tfrl.envs.spaces import MAX_CATEGORIES
from tfrl.errors import TfrlError, did_you_mean
from tfrl.files import PathLike, open_text
from tfrl.settings import Settings, setting

if TYPE_CHECKING:
    import pyarrow as pa

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".xls", ".ods")
_LINES_ABOVE_HEADER, _LONGEST_HEADER = 20, 1_000_000
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # A decimal mark, or one between thousands.
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|average|avg|mean|median)\b", re.I)
_PLAIN = "Save it with decimal points, and without thousands marks or units."

_Names = Annotated[
    tuple[str, ...],
    pydantic.BeforeValidator(lambda x: (x,) if isinstance(x, str) else x),
    pydantic.Field(min_length=1),
]


class Table(Settings):
    """A CSV or Parquet file as data: `Table(path, observations=[...], actions=[...], ...)`.

    It has a row for each step, and needs the `tables` extra.
    """

    path: str = pydantic.Field(description="A CSV or Parquet file.")
    observations: _Names = pydantic.Field(description="The columns known before the action.")
    actions: _Names = pydantic.Field(description="The columns that hold the action.")
    reward: str | None = setting(None, "The column of the reward that followed it.")
    episode: str | None = setting(None, "A column that changes from one episode to the next.")
    terminal: str | None = setting(
        None, "A column that is true where the task ended for good. None: at each episode's end."
    )

    def __init__(self, path: PathLike, **columns: str | Sequence[str] | None) -> None:
        super().__init__(path=os.fspath(path), **columns)

    @property
    def headers(self) -> dict[str, tuple[str, ...]]:
        """The columns that are named, under the keys of D4RL's arrays."""
        single = {"rewards": self.reward, "episodes": self.episode, "terminals": self.terminal}
        named = {key: (name,) for key, name in single.items() if name is not None}
        return {"observations": self.observations, "actions": self.actions, **named}

    @pydantic.model_validator(mode="after")
    def _no_action_is_observed(self) -> "Table":
        if both := [name for name in self.actions if name in self.observations]:
            raise TfrlError(
                f"The column {both[0]!r} is an action and an observation, so a policy would only "
                "copy it. For the previous action, add a column that is shifted by one row."
            )
        return self


@dataclasses.dataclass
class _Cells:
    path: Path
    columns: "dict[str, pa.ChunkedArray]"  # By the names that the user gave.
    name_row: Callable[[int], str]
    has_decimal_commas: bool = False

    def refuse(self, name: str, is_bad: "pa.ChunkedArray", problem: str) -> NoReturn:
        row = int(np.argmax(is_bad.to_numpy()))
        value = self.columns[name][row].as_py()
        shown = "an empty cell" if value in (None, "") else repr(str(value)[:40])
        raise TfrlError(f"{self.path}, {self.name_row(row)}, column {name!r}: {shown} {problem}")


def read_table(table: Table) -> Log:
    path = Path(table.path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise TfrlError(f"{path} is a workbook. Save its sheet as CSV, in UTF-8.")
    try:
        import pyarrow as pa
    except ImportError as error:
        raise TfrlError('Tables need pyarrow. Install tfrl with its "tables" extra.') from error
    names = list(dict.fromkeys(itertools.chain(*table.headers.values())))
    try:
        is_parquet = path.suffix.lower() in (".parquet", ".pq")
        cells = _read_parquet(path, names) if is_parquet else _read_csv(path, names, table.episode)
        return _as_log(table, cells)
    except (pa.ArrowException, csv.Error) as error:
        raise TfrlError(f"{path} cannot be read: {str(error)[:300]}") from None


def _as_log(table: Table, cells: _Cells) -> Log:
    if not len(cells.columns[table.actions[0]]):
        raise TfrlError(f"{cells.path} has no rows below its header.")
    arrays = {
        key: _labels(cells, names[0]) if key == "episodes" else _matrix(cells, names)
        for key, names in table.headers.items()
    }
    observations, actions = arrays.pop("observations"), arrays.pop("actions")
    # A spreadsheet saves 1.0 as 1, so only the values can say whether these are choices.
    if (actions % 1 == 0).all() and np.abs(actions).max() < MAX_CATEGORIES:
        actions = actions.astype(np.int64)[:, 0 if len(table.actions) == 1 else slice(None)]
    marks = {key: array.reshape(-1) for key, array in arrays.items()}
    rewards, unmarked = marks.get("rewards"), np.zeros(1, bool)
    log = Log(str(cells.path), {(): observations}, {(): actions}, rewards, None, unmarked)
    log.name_row, log.headers = cells.name_row, table.headers
    return with_episodes(log, marks)


def _places(path: Path, header: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Where each of `names` is in `header`: as it is written, or else in any case and spacing."""
    places = {}
    for name in names:
        found = [i for i, cell in enumerate(header) if cell == name]
        found = found or [i for i, cell in enumerate(header) if _loose(cell) == _loose(name)]
        if len(found) > 1:
            raise TfrlError(f"{path} has {len(found)} columns named {name!r}. Keep one.")
        if not found:
            known = ", ".join(repr(cell[:40]) for cell in header[:50] if cell) or "none"
            raise TfrlError(
                f"{path} has no column {name!r}.{did_you_mean(name, header)} It has {known}."
            )
        places[name] = found[0]
    return places


def _loose(name: str) -> str:
    return "_".join(name.lower().split())


def _read_parquet(path: Path, names: Sequence[str]) -> _Cells:
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    check_fits_in_memory(path, 16 * file.metadata.num_rows * len(names))
    header = file.schema_arrow.names
    stored = {name: header[place] for name, place in _places(path, header, names).items()}
    read = file.read(list(set(stored.values())))
    return _Cells(path, {name: read[column] for name, column in stored.items()}, "row {}".format)


def _find_header(path: Path, names: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number of the line that has the most of `names`, its delimiter, and its cells."""
    with open_text(path) as file:
        lines = [file.readline(_LONGEST_HEADER) for _ in range(_LINES_ABOVE_HEADER)]
    candidates = [
        (number, delimiter, next(csv.reader([line], delimiter=delimiter), []))
        for number, line in enumerate(lines, 1)
        for delimiter in ",;\t|"
    ]
    wanted = set(map(_loose, names))
    return max(candidates, key=lambda x: (len(wanted.intersection(map(_loose, x[2]))), len(x[2])))


def _read_csv(path: Path, names: Sequence[str], episode: str | None) -> _Cells:
    """As text, so that a cell that is no number can be named."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv as arrow_csv

    check_fits_in_memory(path, 3 * path.stat().st_size)
    above, delimiter, header = _find_header(path, names)
    places = {name: str(place) for name, place in _places(path, header, names).items()}
    kept = list({"0", *places.values()})  # A row of totals has its label in the first.
    skipped: list[int] = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        skipped.append(row.number)
        return "error" if row.text.strip() else "skip"

    read = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(
            use_threads=False, skip_rows=above, column_names=[*map(str, range(len(header)))]
        ),
        arrow_csv.ParseOptions(
            invalid_row_handler=skip_if_blank,
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(kept, pa.string()), include_columns=kept
        ),
    )
    text = {place: pc.utf8_trim_whitespace(read[place]) for place in kept}
    is_filled = np.any([pc.not_equal(x, "").to_numpy() for x in text.values()], axis=0)
    if not is_filled.all():
        text = {place: column.filter(is_filled) for place, column in text.items()}
    lines = np.setdiff1d(above + 1 + np.arange(len(is_filled) + len(skipped)), skipped)[is_filled]
    columns = {name: text[place] for name, place in places.items()}
    cells = _Cells(path, columns, lambda row: f"line {lines[row]}")
    for labels in (text["0"], columns.get(episode or "", text["0"])):
        last = labels[-2:].to_pylist()
        if last and _TOTAL.match(last[-1]) and last[0] != last[-1]:
            raise TfrlError(f"{path}, line {lines[-1]}, is a total and no step. Delete it.")
    numeric = [name for name in names if name != episode]
    cells.has_decimal_commas = _has_decimal_commas(cells, numeric, delimiter)
    return cells


def _has_decimal_commas(cells: _Cells, names: Sequence[str], delimiter: str) -> bool:
    """Refuses numbers such as 1,234 and 1.234 unless others show which mark is the decimal one."""
    import pyarrow.compute as pc

    for mark in ".,":
        alone = rf"^[^.,]*[{mark}][^.,]*$"
        marked = {name: pc.match_substring_regex(cells.columns[name], alone) for name in names}
        marked = {name: has_it for name, has_it in marked.items() if pc.any(has_it).as_py()}
        if marked and mark == "." and delimiter == ",":
            return False
        for name, has_it in marked.items():
            shown = cells.columns[name].filter(has_it)
            if not pc.all(pc.match_substring_regex(shown, _AMBIGUOUS)).as_py():
                return mark == ","
    for name in names:
        is_unclear = pc.match_substring_regex(cells.columns[name], _AMBIGUOUS)
        if pc.any(is_unclear).as_py():
            cells.refuse(name, is_unclear, f"could be in ones or in thousands. {_PLAIN}")
    return False


def _labels(cells: _Cells, name: str) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc

    text = cells.columns[name].cast(pa.string())
    is_blank = pc.equal(text.fill_null(""), "")
    if pc.any(is_blank).as_py():
        cells.refuse(name, is_blank, "names no episode. Fill it in, in every row.")
    encoded = text.combine_chunks().dictionary_encode()
    return np.take(np.array(encoded.dictionary.to_pylist(), object), np.asarray(encoded.indices))


def _matrix(cells: _Cells, names: Sequence[str]) -> np.ndarray:
    matrix = np.empty((len(cells.columns[names[0]]), len(names)))
    for place, name in enumerate(names):
        matrix[:, place] = _numbers(cells, name)
    return matrix


def _numbers(cells: _Cells, name: str) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc

    column, kinds = cells.columns[name], pa.types
    if column.null_count:
        cells.refuse(name, column.is_null(), "is no number. Fill it in, or drop its episode.")
    if kinds.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if kinds.is_string(column.type) or kinds.is_large_string(column.type):
        column = pc.replace_substring(pc.utf8_lower(column), "\u2212", "-")
        if cells.has_decimal_commas:  # A point then marks thousands, or is a slip.
            column = pc.replace_substring(pc.replace_substring(column, ".", "?"), ",", ".")
        for word, digit in (("true", "1"), ("false", "0")):
            column = pc.if_else(pc.equal(column, word), digit, column)
        is_bad = pc.invert(pc.match_substring_regex(column, _NUMBER))
        if pc.any(is_bad).as_py():
            remedy = f"Fill in gaps, and give categories numbers. {_PLAIN}"
            cells.refuse(name, is_bad, f"is no number. {remedy}")
    elif kinds.is_nested(column.type) or kinds.is_temporal(column.type):
        raise TfrlError(f"{cells.path}: the column {name!r} holds {column.type}, and no numbers.")
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
