"""Writes the tables of learning from data in the manual, from the committed results.

python -m benchmarks.offline.report
"""

import statistics
from pathlib import Path

from benchmarks import pages
from benchmarks.offline import against_d3rlpy, run


def _shown(score: str) -> str:
    return f"{float(score):.2f}" if 0 <= float(score) <= 1 else f"{float(score):,.0f}"


def _scores() -> str:
    records, lines = pages.read(run.RESULTS), []
    for name, row in run.ROWS.items():
        if own := [record for record in records if record["row"] == name]:
            data = [row.data, f"{int(own[0]['data_steps']):,}", _shown(own[0]["data_score"])]
            scores = " / ".join(_shown(record["score"]) for record in own)
            minutes = max(float(record["seconds"]) for record in own) / 60
            lines.append([*data, row.agent, f"{row.steps:,}", scores, f"{minutes:.1f}"])
    head = ["Data", "Rows", "Its own score", "Agent", "Steps", "Score, by seed", "Minutes"]
    return pages.table(head, lines)


def _peer() -> str:
    records, lines = pages.read(against_d3rlpy.RESULTS), []
    for library in dict.fromkeys(record["library"] for record in records):
        own = [record for record in records if record["library"] == library]
        speed = statistics.median(float(record["updates_per_second"]) for record in own)
        lines.append([library, f"{speed:,.0f}", " / ".join(_shown(x["score"]) for x in own)])
    return pages.table(["Library", "Updates per second", "Score, by seed"], lines)


def blocks() -> dict[Path, dict[str, str]]:
    return {pages.ROOT / "docs" / "results.md": {"offline": _scores(), "d3rlpy": _peer()}}


if __name__ == "__main__":
    pages.fill(blocks())
