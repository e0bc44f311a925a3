"""Three measurements that follow run.py, each of which prints its table.

python -m benchmarks.offline.checks ranking TASK    # how well `estimate_return` ranks policies
python -m benchmarks.offline.checks online          # scores while an offline agent goes online
python -m benchmarks.offline.checks size            # memory and speed against the data's size
"""

import argparse
import gc
import time

import numpy as np
import psutil
from scipy import stats

import tfrl
from benchmarks import pages
from benchmarks.offline import run, tasks

GAMMA, RANKED_EPISODES = 0.99, 5


def true_returns(policy: tfrl.agents.BC, task: str) -> np.ndarray:
    """Discounted, and plain."""
    env, totals = tasks.make(task), np.zeros(2)
    for episode in range(RANKED_EPISODES):
        (seen, _), step, is_over = env.reset(seed=episode), 0, False
        while not is_over:
            seen, reward, terminated, truncated, _ = env.step(policy.act(seen))
            totals += reward * np.array([GAMMA**step, 1])
            step, is_over = step + 1, terminated or truncated
    return totals / RANKED_EPISODES


def ranking(task: str) -> str:
    """Four stages of the SAC that made the data, and the three agents trained on it."""
    stages = sorted(tasks.DATA.glob(f"{task}-step*.keras"))
    paths = [stages[i] for i in np.linspace(0, len(stages) - 1, 4).round().astype(int)]
    paths += sorted(tasks.DATA.glob(f"{task}-medium-replay-*-seed0.keras"))
    data, rows = tasks.load(f"{task}-medium-replay"), []
    for path in paths:
        with tfrl.load(path) as policy:
            estimate = tfrl.estimate_return(policy, data)["estimated_return"]
            rows.append([estimate, *true_returns(policy, task)])
    estimates, *truths = np.transpose(rows)
    lines = [[x.stem, *(f"{y:,.0f}" for y in row)] for x, row in zip(paths, rows, strict=True)]
    lines.append(["Spearman's rank correlation", ""])
    lines[-1] += [f"{stats.spearmanr(estimates, truth).statistic:.2f}" for truth in truths]
    return pages.table(["Policy", "Estimate", "Discounted return", "Return"], lines)


def online(task: str, epochs: int = 4, steps: int = 4000) -> str:
    lines, env = [], f"{task}-v5"
    for name in ("BC", "TD3BC", "IQL"):
        source, data = (
            tasks.DATA / f"{task}-medium-replay{x}" for x in (f"-{name}-seed0.keras", ".npz")
        )
        with tfrl.warm_start(source, env, seed=0, demonstrations=data) as agent:
            scores = [run.score(agent, task)]
            for _ in range(epochs):
                agent.fit(env, steps=steps, validation_episodes=0, verbose=0)
                scores.append(run.score(agent, task))
        lines.append([name, *(f"{x:,.0f}" for x in scores)])
    return pages.table(["From", *(f"{i * steps:,} steps" for i in range(epochs + 1))], lines)


def size(_: str) -> str:
    """Random steps of HalfCheetah's shape. Turns alternate, and times are the processor's."""
    rng, process = np.random.default_rng(0), psutil.Process()

    def made(count: int) -> dict[str, np.ndarray]:
        shapes = {"observations": (count, 17), "actions": (count, 6), "rewards": (count,)}
        data = {key: rng.random(shape, np.float32) for key, shape in shapes.items()}
        return data | {"timeouts": np.arange(count) % 1000 == 999}

    small = made(100_000)
    agent = tfrl.agents.TD3BC.for_data(small, action_space=tasks.make("HalfCheetah").action_space)
    agent.fit(small, steps=100, validation_split=0, verbose=0)
    gc.collect()
    before = process.memory_info().rss
    large, marks = made(1_000_000), []

    import keras

    def mark(*_: object) -> None:
        marks.append((time.process_time(), process.memory_info().rss))

    watch = keras.callbacks.LambdaCallback(on_epoch_begin=mark, on_epoch_end=mark)
    for data in (large, small) * 5:
        agent.fit(data, steps=1500, validation_split=0, callbacks=[watch], verbose=0)
    times, memory = np.transpose(marks)
    seconds = np.median((times[1::2] - times[::2]).reshape(-1, 2), axis=0)
    raw = sum(array.nbytes for array in large.values())
    cells = (
        f"{raw / 1e6:.0f}",
        f"{(memory[:2].max() - before) / raw:.2f}",
        f"{seconds[0] / seconds[1]:.2f}",
    )
    return pages.table(["Raw MB", "Memory / raw", "Time of an update, 1M / 100k rows"], [cells])


if __name__ == "__main__":
    commands = {"ranking": ranking, "online": online, "size": size}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("command", choices=commands)
    parser.add_argument("task", nargs="?", default="HalfCheetah", choices=["Hopper", "HalfCheetah"])
    arguments = parser.parse_args()
    print(commands[arguments.command](arguments.task))
