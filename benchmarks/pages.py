"""Markdown tables, and the marked places in the manual that benchmarks fill with them."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results"
Record = dict[str, Any]


def table(head: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *lines))


def filled(page: Path, blocks: Mapping[str, str]) -> str:
    """The page's text with each block between `<!-- its name -->` and the next `<!-- end -->`."""
    text = page.read_text(encoding="utf-8")
    for name, block in blocks.items():
        if not (place := re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)):
            raise ValueError(f"{page} has no place marked <!-- {name} -->.")
        text = f"{text[: place.start(1)]}\n{block}\n\n{text[place.end(1) :]}"
    return text


def fill(pages: Mapping[Path, Mapping[str, str]]) -> None:
    for page, blocks in pages.items():
        page.write_text(filled(page, blocks), encoding="utf-8")


def read(path: Path) -> list[Record]:
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def write(path: Path, records: Sequence[Record]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        writer = csv.DictWriter(file, records[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
