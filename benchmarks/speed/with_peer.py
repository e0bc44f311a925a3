"""Trains with a peer under the stopwatch: with_peer.py WORKLOAD LIBRARY THREADS.

Stable-Baselines3, sb3-contrib and SBX share an interface. This runs in their environment, which
has no tfrl.
"""

import importlib
import os
import sys
from typing import Any

from benchmarks.speed.workloads import BUFFER, EVERY, Stopwatch, Workload


def set_threads(library: str, threads: str) -> None:
    """1 or 2. JAX takes a thread for each core that it may use, and with "2-sync" no helper."""
    if library == "sbx" and threads == "1":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if library == "sbx" and threads != "2":
        os.environ["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "false"
    os.environ["OMP_NUM_THREADS"] = "1" if library == "sbx" else threads


def make_env(work: Workload) -> Any:
    """The same environment as tfrl's, wrappers included."""
    import gymnasium as gym

    if work.hindsight:
        importlib.import_module("gymnasium_robotics")
    if not work.has_images:
        return gym.make(work.env, disable_env_checker=True)
    importlib.import_module("ale_py")
    env = gym.make(work.env, obs_type="grayscale", frameskip=1, disable_env_checker=True)
    return gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(env), 4)


def make_model(work: Workload, library: str) -> Any:
    from stable_baselines3 import HerReplayBuffer
    from stable_baselines3.common.env_util import make_vec_env

    peer, agent = importlib.import_module(library), work.agent.upper()
    network: dict[str, Any] = {"net_arch": list(work.units)}
    settings: dict[str, Any] = {"batch_size": work.batch, "policy_kwargs": network, "seed": 0}
    if work.agent == "ppo":
        settings |= {"n_steps": work.collect // work.envs, "n_epochs": work.epochs}
    else:
        settings |= {"train_freq": work.collect, "gradient_steps": work.updates}
        settings |= {"buffer_size": BUFFER, "learning_starts": work.warmup}
    if work.agent == "dqn":
        settings |= {"exploration_initial_eps": 0.05, "exploration_final_eps": 0.05}
        settings |= {"target_update_interval": 10_000}
    if work.has_images and library != "sbx":
        network["net_arch"] = []  # Its Nature network includes the layer of 512.
    if work.hindsight:
        settings["replay_buffer_class"] = HerReplayBuffer
    if work.hindsight and library == "sbx":
        # SBX's DDPG takes no Dict. It is this TD3, which does.
        agent, network["n_critics"] = "TD3", 1
        settings |= {"policy_delay": 1, "target_noise_clip": 0.0}
    policy = "MultiInput" if work.hindsight else "Cnn" if work.has_images else "Mlp"
    if work.lstm_units:
        agent, policy = "RecurrentPPO", "MlpLstm"
        network |= {"lstm_hidden_size": work.lstm_units}
        network |= {"shared_lstm": True, "enable_critic_lstm": False}
    envs = make_vec_env(lambda: make_env(work), work.envs, seed=0)
    return getattr(peer, agent)(f"{policy}Policy", envs, device="cpu", **settings)


def main(name: str, library: str, threads: str) -> None:
    set_threads(library, threads)
    from stable_baselines3.common.callbacks import BaseCallback

    work = EVERY[name]
    model = make_model(work, library)
    per_count = work.collect // work.batch if work.agent == "ppo" else 1  # PPO counts its passes.
    watch = Stopwatch(work, lambda: model._n_updates * per_count)

    class Timer(BaseCallback):
        def _on_training_start(self) -> None:
            watch.start()

        def _on_rollout_start(self) -> None:
            watch.round_ended(model.num_timesteps)

        def _on_step(self) -> bool:
            return True

    model.learn(10**9, callback=Timer(), log_interval=10**9)


if __name__ == "__main__":
    main(*sys.argv[1:])
