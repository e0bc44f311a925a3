"""What agents leave behind when one process makes, fits and drops many, as a sweep does.

    python -m benchmarks.many_agents 500

No two agents are alike, each compiles its acting and its updates with XLA, and nothing is closed
or collected by hand.
"""

import argparse
from pathlib import Path

import psutil

import tfrl
from benchmarks import machine, pages

PAGE, RESULT = pages.ROOT / "docs" / "performance.md", pages.RESULTS / "many_agents.csv"
_REPLAY = {"warmup_steps": 8, "buffer_size": 100}
AGENTS = {
    "PPO": ("CartPole-v1", {"update_epochs": 1}),
    "DQN": ("CartPole-v1", _REPLAY),
    "SAC": ("Pendulum-v1", _REPLAY),
}
_TURNS = ("DQN", "PPO", "DQN", "SAC", "DQN")  # The quickest to compile comes most often.
_WINDOW = 30  # Agents. Dropped ones are freed a few at a time, so the figures are means.


def fit_and_drop(name: str, seed: int) -> None:
    env, settings = AGENTS[name]
    sizes = {"hidden_units": (), "num_envs": 1, "collect_steps": 8, "batch_size": 4}
    agent = getattr(tfrl.agents, name).for_env(
        env, seed=seed, gamma=0.99 - seed / 1e4, **sizes, **settings
    )
    agent.fit(env, steps=24, validation_episodes=0, verbose=0)
    if not (agent.updates and agent.construction().choices["xla_updates"]):
        raise RuntimeError(f"{name} made no compiled update.")


def _mappings() -> list[list[str]]:
    return [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]


def code_mappings() -> int:
    """Those that can be executed. The allocator's come and go."""
    return sum("x" in mapping[1] for mapping in _mappings())


def measure(count: int) -> None:
    records = []
    for seed in range(count):
        name = _TURNS[seed % len(_TURNS)]
        fit_and_drop(name, seed)
        resident = round(psutil.Process().memory_info().rss / 1e6, 1)
        record = {"agents": seed + 1, "resident_mb": resident, "mappings": len(_mappings())}
        print(name, record, flush=True)
        records.append(record | {"processor": "" if seed else machine.processor()})
    pages.write(RESULT, records)


def blocks() -> dict[str, str]:
    records = pages.read(RESULT)
    windows = records[_WINDOW : 2 * _WINDOW], records[-_WINDOW:]
    lines = []
    for title, key, digits in [("Resident MB", "resident_mb", 1), ("Mappings", "mappings", 2)]:
        early, late = (sum(float(x[key]) for x in window) / _WINDOW for window in windows)
        gain = (late - early) / (len(records) - 2 * _WINDOW)
        lines.append([title, f"{early:,.0f}", f"{late:,.0f}", f"{gain:.{digits}f}"])
    spans = [f"Agents {window[0]['agents']} to {window[-1]['agents']}" for window in windows]
    return {"agents": pages.table([records[0]["processor"], *spans, "For each agent"], lines)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help=f"Agents to fit: at least {3 * _WINDOW}.")
    if (count := parser.parse_args().count) < 3 * _WINDOW:
        parser.error(f"The figures need at least {3 * _WINDOW} agents.")
    measure(count)
    pages.fill({PAGE: blocks()})
