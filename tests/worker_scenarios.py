"""What each rank runs for test_workers.py: `worker_scenarios.py FOLDER SCENARIO...`.

Each scenario's result goes to FOLDER/SCENARIO-RANK.json.
"""

import functools
import gc
import json
import os
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import keras
import numpy as np
import stored_cases
import tensorflow as tf
from first_release_noise import first_release_noise
from helpers import fit, serves, small
from logged import aiming
from partial_tasks import Everything
from probes import Aim, Counter, Point, Quiz
from quick_tracing import quick_tracing

import tfrl
from tfrl.distribute import replicas
from tfrl.distribute.launching import init_child
from tfrl.memory.replay import Batch
from tfrl.memory.rollouts import Rollout
from tfrl.registry import AGENTS
from tfrl.training.provenance import fingerprint

RANK = tfrl.rank()
# Other scenarios have these, or they differ from another agent only in a loss of each row.
ALIKE = ("DDPG", "TD3", "SAC", "TQC", "DQN", "QRDQN", "C51", "NStepDQN", "VPG", "A2C", "PPO")
SYNCHRONOUS = [
    name for name, x in AGENTS.items() if name not in ("A3C", *ALIKE) and not x.is_for_data
]


def task(name):
    return (
        functools.partial(Quiz, True) if serves(getattr(tfrl.agents, name)) == "Discrete" else Aim
    )


def digest(agent):
    return fingerprint([x.numpy() for x in [*agent.weights, *agent.optimizer.variables]])


def watched(agent, env, callbacks=(), **arguments):
    """The digests are taken after every round, before the loop could resynchronise them."""
    digests = []
    watcher = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: digests.append(digest(agent))
    )
    history = fit(
        agent, env, **{"steps_per_epoch": 60} | arguments, callbacks=[watcher, *callbacks]
    )
    del history["steps_per_second"]
    return {"digests": digests, "history": history}


def each_agent(folder):
    """Each rank starts from weights of its own."""
    return {
        name: watched(small(task(name), getattr(tfrl.agents, name), seed=RANK), task(name))
        for name in SYNCHRONOUS
    }


def variants(folder):
    compiled = small(Aim, tfrl.agents.TD3, seed=None, normalization="batch")
    compiled.compile(jit_compile=True)
    stopping = small(Aim, tfrl.agents.PPO, target_kl=2e-4, update_epochs=8, learning_rate=0.01)
    seldom = small(Aim, tfrl.agents.SAC, average="weights")
    agents = {"compiled": compiled, "kl stop": stopping, "weights": seldom}
    agents["soap"] = small(Aim, tfrl.agents.DDPG, average="weights", optimizer="soap")
    results = {name: watched(agent, Aim) for name, agent in agents.items()}
    partial = {"recurrent": "gru", "recurrent_units": 8, "sequence_length": 4}
    partial |= {"critic_only": ["truth"]}
    for kind, discrete in ((tfrl.agents.SAC, False), (tfrl.agents.PPO, True)):
        env = functools.partial(Everything, discrete)
        results[kind.__name__] = watched(small(env, kind, action_masks=discrete, **partial), env)
    data = aiming(50)
    for name in ("BC", "TD3BC", "IQL"):
        agent = small(Aim, getattr(tfrl.agents, name), seed=RANK)
        results[name] = watched(agent, data, steps_per_epoch=100, validation_env=Aim)
    if RANK == 0:  # The other rank takes no part.
        assert tfrl.estimate_return(agent, data, steps=1)["data_return"] == 0
    results["GAIL"] = watched(small(Aim, tfrl.agents.GAIL, demonstrations=data), Aim)
    return results


def updated_on(name, rows):
    """The weights after two train steps on some of 16 made-up rows."""
    agent = small(Aim if name != "DQN" else TwoWay, getattr(tfrl.agents, name))
    agent.updater.replicas = replicas.join()  # As `fit` would.
    if name != "TRPO":  # Adam would hide a gradient that is twice too large.
        agent.compile(keras.optimizers.SGD(0.1), jit_compile=False)
    rng = np.random.default_rng(0)

    def some(*shape):
        return rng.uniform(-1, 1, (2, 16, *shape)).astype(np.float32)[:, rows]

    observation, ones = {"observation": some(1)}, np.ones_like(some())
    action = some(2) if name != "DQN" else np.round(np.abs(some(1)))
    if name in ("DDPG", "DQN"):
        batches = Batch(observation, action, some(), 0.9 * ones, {"observation": some(1)}, ones)
    else:
        old = {"log_prob": some() / 10 - 1.5, "advantage": some()}
        batches = Rollout(observation, action, {}, {}, some(), old, ones)
    before = np.concatenate([np.ravel(x) for x in agent.get_weights()])
    agent.updater.train_on_batches(batches)
    return (np.concatenate([np.ravel(x) for x in agent.get_weights()]) - before).tolist()


class TwoWay(Aim):
    action_space = gym.spaces.Discrete(2)


HALVED = ("DDPG", "DQN", "PPO", "TRPO")


def half_batches(folder):
    return {name: updated_on(name, slice(8 * RANK, 8 * RANK + 8)) for name in HALVED}


class Recording(gym.Wrapper):
    def __init__(self, env, log):
        super().__init__(env)
        self.log = log

    def step(self, action):
        self.log.append([float(self.env.x[0]), *action.tolist()])
        return super().step(action)


def statistics(folder):
    log, validated = [], []
    agent = small(Aim, tfrl.agents.SAC, overlap=False)
    validation = {"validation_env": lambda: Recording(Aim(), validated), "validation_episodes": 7}
    history = fit(agent, lambda: Recording(Aim(), log), steps_per_epoch=60, **validation)
    moments = agent.policy.encoder.normalizer.moments.numpy().ravel()
    noise = tf.random.stateless_normal([], agent.step_seed(0))
    result = {"log": log, "validated": validated, "history": history, "noise": float(noise)}
    return result | {"moments": moments.tolist()}


def uneven(folder):
    """Rank 1's episodes are far longer, and with a VectorEnv rank 0 loses steps to resets."""
    length = (2, 37)[RANK]

    def vector():
        return gym.vector.SyncVectorEnv([lambda: Counter(length, reward=RANK)] * 2)

    cases = {
        "hindsight": (lambda: Point(length=length), tfrl.agents.DDPG),
        "whole episodes": (lambda: Counter(length, reward=RANK), tfrl.agents.REINFORCE),
        "vector ppo": (vector, tfrl.agents.PPO),
        "vector ddpg": (vector, tfrl.agents.DDPG),
    }
    length_of_run = {"epochs": 3, "steps_per_epoch": 45, "validation_episodes": 1}
    keys = {"whole episodes": {"seen": "last"}, "vector ppo": {"seen": "last"}}
    return {
        name: watched(small(env, kind), env, **length_of_run, info_keys=keys.get(name))
        for name, (env, kind) in cases.items()
    }


def callbacks(folder):
    own, agent = folder / f"files-{RANK}", small(Aim, tfrl.agents.A2C)
    own.mkdir()

    def stop(batch, logs):
        agent.stop_training |= RANK == 1 and logs["env_steps"] == 100

    used = [
        keras.callbacks.CSVLogger(own / "log.csv"),
        keras.callbacks.ModelCheckpoint(own / "epoch.keras", verbose=1),
        keras.callbacks.TensorBoard(own / "board", write_graph=False),
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 / (epoch + 1), verbose=1),
        keras.callbacks.LambdaCallback(on_train_batch_end=stop),
    ]
    result = watched(agent, Aim, used, epochs=5, verbose=2)
    agent.save(own / "agent.keras")
    return result | {"files": sorted(path.name for path in own.iterdir())}


def refusals(folder):
    messages = []
    for agent in (small(Aim, tfrl.agents.A3C), small(Aim, tfrl.agents.A2C, gamma=0.5 + RANK / 4)):
        try:
            fit(agent)
        except tfrl.TfrlError as error:
            messages.append(str(error))
    return messages


def resumed(folder):
    """Rank 1 loses its newest checkpoint, as if it had been killed while writing it."""
    results = {}
    for kind, env in ((tfrl.agents.SAC, Point), (tfrl.agents.PPO, Point)):
        place, runs = folder / f"{kind.__name__}-{RANK}", []
        for _ in range(2):
            agent = small(env, kind)
            runs.append(watched(agent, env, [tfrl.callbacks.Checkpoint(place)], epochs=2))
            if RANK:
                max(place.glob("*/state-*")).unlink()
        shutil.rmtree(place)
        results[kind.__name__] = runs
    return results


@first_release_noise()
def stored(folder):
    name = "sac-workers"
    own = shutil.copytree(stored_cases.STORED / "cases-1" / name, folder / f"{name}-{RANK}")
    agent = stored_cases.trained(stored_cases.made(name), name, own / "checkpoints", epochs=2)
    stored_cases.check_resumed(agent, name)
    return [agent.env_steps, digest(agent)]


def brief(folder):
    return watched(small(Aim, tfrl.agents.A2C, seed=RANK), Aim)


class Faulty(Aim):
    def step(self, action):
        if RANK == 1:
            raise ZeroDivisionError("the first cause")
        return super().step(action)


def raising(folder):
    (folder / f"pid-{RANK}").write_text(str(os.getpid()))
    fit(small(Aim, tfrl.agents.A2C), Faulty)


if __name__ == "__main__":
    gc.freeze()  # As in conftest.py.
    init_child()
    replicas.join()
    for scenario in sys.argv[2:]:
        with quick_tracing():
            result = globals()[scenario](Path(sys.argv[1]))
        Path(sys.argv[1], f"{scenario}-{RANK}.json").write_text(json.dumps(result))
