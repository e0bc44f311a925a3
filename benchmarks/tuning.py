"""What 30 trials of `tfrl tune` buy. Run it again to continue after a stop.

python -m benchmarks.tuning run [--studies DIR]    # writes benchmarks/results/tuning.csv
python -m benchmarks.tuning report                 # rewrites the table in docs/tuning.md
"""

import argparse
import csv
import json
import statistics
import time
from pathlib import Path

import tfrl
from benchmarks import machine, pages

TRIALS = 30
RESULTS, PAGE = pages.RESULTS / "tuning.csv", pages.ROOT / "docs" / "tuning.md"
# For each task, the agent, a trial's steps, and the episodes of a validation.
TASKS = {
    "Pendulum-v1": ("ppo", 25_000, 10),
    "Reacher-v5": ("ppo", 25_000, 10),
    "Swimmer-v5": ("ppo", 20_000, 1),  # An episode has 1,000 steps, and returns vary little.
}


def measure(env: str, folder: Path) -> pages.Record:
    agent, steps, episodes = TASKS[env]
    fixed = {"steps_per_epoch": steps // 5, "validation_episodes": episodes}
    started = time.process_time()
    result = tfrl.tune(env, out=folder, trials=TRIALS, agent=agent, steps=steps, settings=fixed)
    trials = list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))
    complete = [float(one[result.metric]) for one in trials if one["state"] == "complete"]
    return {
        **{"env": env, "agent": agent, "steps": steps},
        "pruned": sum(one["state"] == "pruned" for one in trials),
        "best_trial": max(complete),
        "defaults": json.dumps(result.default_scores),
        "tuned": json.dumps(result.tuned_scores),
        **dict(zip(("gain", "low", "high"), (result.gain, *result.interval), strict=True)),
        "winner": json.dumps(result.winner),
        "cpu_minutes": round((time.process_time() - started) / 60, 1),  # Since the last restart.
        "processor": machine.processor(),
    }


def run(studies: Path) -> None:
    records = pages.read(RESULTS)
    for env in TASKS:
        if env not in {record["env"] for record in records}:
            records.append(measure(env, studies / env))
            pages.write(RESULTS, records)


def _cells(record: pages.Record) -> list[str]:
    gain, low, high = (float(record[key]) for key in ("gain", "low", "high"))
    scores = [json.loads(record[key]) for key in ("defaults", "tuned")]
    return [
        record["env"],
        f"{int(record['steps']):,}",
        f"{float(record['best_trial']):.1f}",
        *(f"{statistics.mean(one):.1f}" if one else "" for one in scores),
        f"{gain:.1f} ({low:.1f} to {high:.1f})",
        "yes" if low > 0 else "no",
        record["pruned"],
        record["cpu_minutes"],
    ]


def blocks() -> dict[Path, dict[str, str]]:
    head = ["Task", "Steps", "Best trial", "Defaults", "Winner", "Gain (95% interval)"]
    head += ["Confirmed", "Pruned", "CPU minutes"]
    return {PAGE: {"tuning": pages.table(head, map(_cells, pages.read(RESULTS)))}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("command", choices=["run", "report"])
    parser.add_argument("--studies", type=Path, default=Path("runs", "tuning"))
    arguments = parser.parse_args()
    run(arguments.studies) if arguments.command == "run" else pages.fill(blocks())
