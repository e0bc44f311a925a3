"""`tfrl.warm_start`."""

import contextlib
from pathlib import Path

from tfrl import presets
from tfrl.agents.core.agent import Agent
from tfrl.agents.offline.bc import BC
from tfrl.agents.offline.iql import IQL
from tfrl.envs.opening import EnvLike, as_recipe, open_envs
from tfrl.errors import TfrlError
from tfrl.files import PathLike
from tfrl.networks.torsos import fresh_copy
from tfrl.runs.fine_tuning.source import find_source
from tfrl.runs.fine_tuning.spaces import has_inferred_range, refuse_other_spaces
from tfrl.runs.fine_tuning.start import settings_after_cloning
from tfrl.runs.fine_tuning.weights import take_over
from tfrl.runs.loading import load_agent


def warm_start(
    source: Agent | PathLike,
    env: EnvLike,
    *,
    seed: int | None = None,
    reset_reward_scale: bool = False,
    **overrides: object,
) -> Agent:
    """Makes a new agent for `env` with the weights, statistics and settings of a trained one.

    Its counters, schedules, optimizers and replay buffer start afresh, and its warm-up is collected
    by its policy. `source` is not changed. A `BC` gives an `IQL`, which can learn from rewards.

    Args:
        source: An agent, a `.keras` file, or a run directory, which stands for its best agent.
        env: The task to fine-tune on, as for `for_env`. Its spaces must match the source's.
        seed: The new agent's seed. By default, a random one.
        reset_reward_scale: Measure the rewards' scale anew, as for a task that pays in other units.
        **overrides: Settings that replace the source's. They must leave its networks as they are.
    """
    old = source if isinstance(source, Agent) else load_agent(find_source(Path(source)))
    label = "the source agent" if old is source else source
    if given := [name for name in old.network_names if name in overrides]:
        raise TfrlError(f"The networks are those of {label}. Leave out {' and '.join(given)}.")
    kind, settings = type(old), old.hyperparameters.model_dump(mode="json")
    if kind is BC:
        kind = IQL
        settings = settings_after_cloning(settings, old.observation_space, old.action_space)
    if settings.get("demonstrations"):  # As it is, since it may be held in memory.
        settings["demonstrations"] = dict(old.hyperparameters)["demonstrations"]
    settings = presets.override(settings, overrides)
    with contextlib.closing(open_envs(env, 1)) as envs:
        spaces = envs.observation_space, envs.action_space
        refuse_other_spaces((old.observation_space, old.action_space), spaces, label)
        networks = {name: fresh_copy(x) for name, x in old.factory.own.items() if x is not None}
        actions = old.action_space if has_inferred_range(old.action_space) else envs.action_space
        new = kind(envs.observation_space, actions, seed=seed, **settings | networks)
        new.provenance.note_env(as_recipe(env), envs.example())
    take_over(old, new, label, reset_reward_scale=reset_reward_scale)
    new.provenance.fine_tuned = True
    return new
