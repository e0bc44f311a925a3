"""Keeping the workers' copies of an agent the same."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfrl.distribute import replicas
from tfrl.errors import TfrlError
from tfrl.ops.internals import all_layers, own_variables
from tfrl.settings import differences
from tfrl.training.provenance import fingerprint


def agree_on_terms(agent: Any, terms: Mapping[str, Any]) -> None:
    """Refuses workers that were asked for different runs, and gives all rank 0's seed."""
    group = replicas.current()
    if group.size == 1:
        return
    if getattr(agent.hyperparameters, "async_workers", 0):
        raise TfrlError(
            f"{type(agent).__name__} with async_workers updates without waiting, so it cannot "
            "average gradients over several workers. Use A2C, or NStepDQN with async_workers=0."
        )
    everyone = group.gather([agent.seed, terms])
    agent.seed, first = everyone[0]
    for rank, (_, theirs) in enumerate(everyone):
        if unlike := differences(first, theirs):
            raise TfrlError(
                f"Workers 0 and {rank} differ in {'; '.join(unlike)}. Give all the same settings."
            )


def follow_first_worker(agent: Any) -> bool:
    """Gives all rank 0's weights, optimizers and counters. Says whether any had others."""
    group = replicas.current()
    if group.size == 1:
        return False
    variables = [*agent.weights, *agent.optimizer.variables, agent.counters.updates]
    everyone = group.gather([agent.env_steps, fingerprint([x.numpy() for x in variables])])
    if all(one == everyone[0] for one in everyone):
        return False
    scheduled = group.gather(sorted(agent.schedules.following(agent.optimizer.by_name)))[0]
    group.broadcast(variables)
    agent.schedules.follow(scheduled, agent.optimizer.by_name)
    agent.counters.env_steps = everyone[0][0]
    return True


class Averaging:
    """When called, averages whatever train steps have changed in each worker's own way.

    That is batch normalisation's statistics; with average="weights", all that is trained too.
    """

    def __init__(self, agent: Any) -> None:
        self._agent = agent

    def __call__(self) -> None:
        self._run()

    @functools.cached_property
    def _run(self) -> Callable[[], None]:
        agent = self._agent
        layers = all_layers(agent)
        foreign = [layer for layer in layers if not type(layer).__module__.startswith("tfrl.")]
        found = [x for layer in foreign for x in own_variables(layer)[1]]
        if agent.hyperparameters.average == "weights":
            found += [x for layer in layers for x in own_variables(layer)[0]]  # Targets too.
            rates = set(map(id, agent.optimizer.rates))
            found += [x for x in agent.optimizer.variables if id(x) not in rates]
        variables = [x for x in {id(x): x for x in found}.values() if x.dtype == "float32"]

        def run() -> None:
            means = replicas.current().mean([variable.value for variable in variables])
            for variable, mean in zip(variables, means, strict=True):
                variable.assign(mean)

        return tf.function(run, autograph=False) if variables else lambda: None
