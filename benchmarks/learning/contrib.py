"""Trains sb3-contrib on the partly observed and masked tasks, for as long as tfrl took.

    PEERS_PYTHON -m benchmarks.learning.contrib [TASK...] [--seeds 0 1 2]

It runs in an environment that has benchmarks/speed/peers.txt and popgym, and no tfrl. Each run gets
the processor time of tfrl's slowest run with the feature on that task. As for tfrl, the score is
that of the best validated policy on new episodes.
"""

import argparse
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import pages
from benchmarks.learning import partial
from benchmarks.learning.on_the_clock import Clock

RESULTS = pages.RESULTS / "contrib.csv"
TASKS = ("CartPoleNoVelocity-v1", "PendulumNoVelocity-v1", "RepeatPreviousEasy-v0", "Taxi-v4")


def make_model(task: str, seed: int, remaining: Callable[[], float]) -> Any:
    """The RL Zoo's settings where it has the task. Elsewhere, the defaults with its networks."""
    import gymnasium as gym
    import torch
    from sb3_contrib import MaskablePPO, RecurrentPPO
    from sb3_contrib.common.wrappers import ActionMasker
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    if task == "Taxi-v4":

        def masked() -> gym.Env:
            return ActionMasker(
                partial.TASKS[task](), lambda x: x.unwrapped.action_mask(x.unwrapped.s)
            )

        return MaskablePPO("MlpPolicy", make_vec_env(masked, 8, seed), n_steps=256, seed=seed)
    networks = {"lstm_hidden_size": 64, "net_arch": [64], "ortho_init": False}
    settings: dict[str, Any] = {"policy_kwargs": networks | {"activation_fn": torch.nn.ReLU}}
    envs = make_vec_env(partial.TASKS[task], 4 if task.startswith("Pendulum") else 8, seed)
    if task.startswith("CartPole"):
        settings |= {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98}
        settings |= {"gae_lambda": 0.8, "learning_rate": lambda _: 1e-3 * remaining()}
        settings |= {"clip_range": lambda _: 0.2 * remaining()}
    elif task.startswith("Pendulum"):
        settings |= {"n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3}
        settings |= {"use_sde": True, "sde_sample_freq": 4}
    if "gamma" in settings:
        envs = VecNormalize(envs, gamma=settings["gamma"])
    return RecurrentPPO("MlpLstmPolicy", envs, seed=seed, **settings)


def score(model: Any, normalize: Callable[[Any], Any], task: str, seeds: range) -> float:
    envs = [partial.TASKS[task]() for _ in seeds]
    steps = [env.reset(seed=seed) for env, seed in zip(envs, seeds, strict=True)]
    returns, running, state = np.zeros(len(envs)), set(range(len(envs))), None
    while running:
        more = {"action_masks": [x["action_mask"] for _, x in steps]} if task == "Taxi-v4" else {}
        seen = normalize(np.array([observation for observation, _ in steps]))
        actions, state = model.predict(seen, state, deterministic=True, **more)
        for i in sorted(running):
            observation, reward, terminated, truncated, info = envs[i].step(actions[i])
            steps[i], returns[i] = (observation, info), returns[i] + reward
            running -= {i} if terminated or truncated else set()
    return float(returns.mean())


def train(task: str, seed: int, seconds: float) -> pages.Record:
    clock = Clock(seconds)
    model = make_model(task, seed, clock.remaining)
    normalizer = model.get_vec_normalize_env()
    normalize = normalizer.normalize_obs if normalizer else np.asarray
    clock.train(model, lambda: score(model, normalize, task, range(10**6, 10**6 + 10)))
    result = score(model, normalize, task, range(2 * 10**6, 2 * 10**6 + 100))
    record = {"task": task, "agent": type(model).__name__, "seed": seed, "score": round(result, 3)}
    return record | {"steps": model.num_timesteps, "seconds": round(clock.spent)}


def seconds_of_tfrl(task: str) -> float:
    records = pages.read(pages.RESULTS / "scores.csv")
    own = [x for x in records if x["row"].startswith(f"Partial-{task}-")]
    return max(float(x["seconds"]) for x in own if x["row"].endswith(("-gru", "-masks")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for seed in arguments.seeds:
        for task in arguments.tasks:
            if (task, str(seed)) not in {(x["task"], x["seed"]) for x in pages.read(RESULTS)}:
                record = train(task, seed, seconds_of_tfrl(task))
                pages.write(RESULTS, [*pages.read(RESULTS), record])
                print(record, flush=True)


if __name__ == "__main__":
    main()
