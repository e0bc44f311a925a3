"""Writes the tables of docs/performance.md from the committed timings.

python -m benchmarks.speed.report
"""

import statistics
from pathlib import Path

from benchmarks import pages
from benchmarks.speed import waits
from benchmarks.speed.workloads import COMPILED, RECURRENT, WORKLOADS

_COSTS = {"startup_seconds": ".0f", "compile_seconds": ".0f", "peak_gb": ".2f", "private_gb": ".2f"}
_WAITS = {
    "act": ("`agent.act`, with layers of 17, 64, 64 and 6", "NumPy, with no checks", "µs", 1e-6),
    "start": ("`tfrl train CartPole-v1`, until its first step", "`import tensorflow`", "s", 1),
}


def _speeds(record: pages.Record) -> list[float]:
    return [float(speed) for speed in record["speeds"].split()]


def _median_speed(record: pages.Record) -> float:
    return statistics.median(_speeds(record))


def _spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def best_of_each(records: list[pages.Record]) -> list[pages.Record]:
    """tfrl, then each peer with its fastest setting."""
    return [
        max((one for one in records if one["library"] == library), key=_median_speed)
        for library in dict.fromkeys(one["library"] for one in records)
    ]


def ratios(records: list[pages.Record]) -> list[float]:
    """Turn by turn, tfrl's speed over that of the faster peer."""
    ours, *peers = best_of_each(records)
    pairs = zip(_speeds(ours), _speeds(max(peers, key=_median_speed)), strict=True)
    return [one / other for one, other in pairs]


def _share_of_limit(record: pages.Record) -> str:
    update, limit = float(record["update_ms"]), float(record["limit_gflops"])
    return f"{update:.3g} ms, {float(record['megaflops']) / update / limit:.0%} of {limit:.0f}"


def _waits() -> list[list[str]]:
    lines, records = [], {record["wait"]: record for record in pages.read(waits.WAITS)}
    for name, (title, reference, unit, size) in _WAITS.items():
        ours, theirs = (float(records[name][x]) / size for x in ("seconds", "reference_seconds"))
        cells = [f"{ours:.1f} {unit}", f"{reference}: {theirs:.1f} {unit}", f"{ours / theirs:.1f}"]
        lines.append([title, *cells])
    return lines


def _solving() -> list[list[str]]:
    records, forms = pages.read(waits.FETCH), {"seconds": ".0f", "steps": ",.0f", "export": ".3f"}
    lines = []
    for task in waits.TASKS:
        own = [record for record in records if record["task"] == task]
        cells = [" / ".join(f"{float(x[key]):{forms[key]}}" for x in own) for key in forms]
        lines.append([task, *cells])
    return lines


def blocks() -> dict[Path, dict[str, str]]:
    timings, products = (pages.read(pages.RESULTS / f"{x}.csv") for x in ("speed", "products"))
    speeds, costs, limits = [], [], []
    for name, work in WORKLOADS.items():
        own = [record for record in timings if record["workload"] == name]
        best = best_of_each(own)
        cells = [_spread(_speeds(record), ",.0f") for record in best]
        speeds.append([work.title, *cells, _spread(ratios(own), ".1f")])
        cells = [" / ".join(f"{float(x[key]):{_COSTS[key]}}" for x in best) for key in _COSTS]
        costs.append([work.title, *cells])
        updates = [record for record in products if record["workload"] == name]
        size = f"{float(updates[0]['megaflops']):,g}"
        limits.append([work.title, size, *map(_share_of_limit, updates)])
    others = []
    for name, work in (RECURRENT | COMPILED).items():
        own = [record for record in timings if record["workload"] == name]
        ours, theirs = (_spread(_speeds(record), ",.0f") for record in best_of_each(own))
        peer = "sb3-contrib" if name in RECURRENT else "RLtools"
        others.append([work.title, ours, f"{peer}: {theirs}", _spread(ratios(own), ".2f")])
    tables = {
        "others": (["Steps per second", "tfrl", "The other", "Ratio"], others),
        "waits": (["", "tfrl", "For comparison", "Ratio"], _waits()),
        "solving": (["By seed", "Seconds", "Steps", "The export's success rate"], _solving()),
        "speeds": (["Steps per second", "tfrl", "Stable-Baselines3", "SBX", "Ratio"], speeds),
        "costs": (
            ["tfrl / SB3 / SBX", "Start-up, s", "Compiling, s", "Peak GB", "Private GB"],
            costs,
        ),
        "limits": (["One update", "MFLOP", "float32", "bfloat16"], limits),
    }
    return {pages.ROOT / "docs" / "performance.md": {k: pages.table(*v) for k, v in tables.items()}}


if __name__ == "__main__":
    pages.fill(blocks())
