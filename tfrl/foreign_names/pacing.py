"""How much to collect, and how often to update.

Stable-Baselines3 counts steps of a vector of environments, and tfrl counts those of all together.
"""

import math

from tfrl.foreign_names.translation import Formula, Rule, Translation

STEPS = ("n_timesteps", "total_timesteps", "num_timesteps")
NUM_ENVS = ("n_envs", "num_env", "rollout_batch_size")


def fraction_of_steps(t: Translation, fraction: float) -> int | Formula:
    steps = next((t.given[name] for name in (*STEPS, "steps") if name in t.given), None)
    if isinstance(steps, int | float) and math.isfinite(steps):
        return max(1, round(fraction * steps))
    return Formula("steps" if fraction == 1 else f"round({fraction} * steps)")


def _over_all_envs(t: Translation, name: str, steps: int) -> None:
    count = t.settings.get("num_envs")
    if isinstance(count, int | float):
        t.convert(name, "collect_steps", int(steps * count))
    else:
        t.convert(name, "collect_steps", Formula(f"{int(steps)} * num_envs"))
        t.note(name, "Set num_envs to your number of environments, or a preset will choose it.")


def _per_collected_step(t: Translation, name: str, updates: float) -> None:
    steps = t.settings.get("collect_steps")
    rate = updates / steps if isinstance(steps, int) else Formula(f"{updates} / collect_steps")
    t.convert(name, "updates_per_step", rate)


def _n_steps(t: Translation, name: str, value: int) -> None:
    if "buffer_size" not in t.known:
        _over_all_envs(t, name, value)
    elif name == "n_steps":
        t.convert(name, "n_step", value)
    else:
        t.unsupported(name)


def _train_freq(t: Translation, name: str, value: object) -> None:
    if "updates_per_step" not in t.known:
        t.unsupported(name)
        return
    frequency = t.given.get("train_freq", 4 if "target_period" in t.known else 1)
    count, unit = frequency if isinstance(frequency, list | tuple) else (frequency, "step")
    updates = t.given.get("gradient_steps", 1)
    if unit == "step":
        _over_all_envs(t, name, count)
    else:
        t.note(name, f"tfrl counts steps: set collect_steps to the length of {count} episode(s).")
    if updates < 0:  # As many as the steps that were collected.
        t.convert(name, "updates_per_step", 1.0)
    else:
        _per_collected_step(t, name, updates)


def _n_batches(t: Translation, name: str, value: int) -> None:
    _per_collected_step(t, name, value)
    if "updates_per_step" in t.known:
        t.note(name, "Set collect_steps to the length of an episode, times num_envs.")


def _minibatches(t: Translation, name: str, value: int) -> None:
    if "update_epochs" not in t.known:
        t.unsupported(name)
        return
    steps = t.settings.get("collect_steps")
    size = steps // value if isinstance(steps, int) else Formula(f"collect_steps // {value}")
    t.convert(name, "batch_size", size)


def _target_interval(t: Translation, name: str, value: int) -> None:
    steps, rate = t.settings.get("collect_steps"), t.settings.get("updates_per_step")
    if "target_period" not in t.known:
        _polyak_interval(t, name, value)
    elif "updates_per_step" not in t.known:
        t.convert(name, "target_period", Formula(f"max(1, {value} // collect_steps)"))
    elif isinstance(steps, int) and isinstance(rate, float):
        # They update the target network while collecting, so never within a round of updates.
        t.convert(name, "target_period", max(1, round(max(value, steps) * rate)))
    else:
        span = f"max({value}, collect_steps)" if steps else value
        t.convert(name, "target_period", Formula(f"max(1, round({span} * updates_per_step))"))


def _polyak_interval(t: Translation, name: str, interval: int) -> None:
    """Their SAC counts updates from 0 in each round, and updates its targets at each multiple."""
    updates = t.given.get("gradient_steps", 1)
    if updates < 0:
        steps = t.settings.get("collect_steps")
        updates = steps if isinstance(steps, int) else interval
    moves_per_update = math.ceil(updates / interval) / updates
    if "tau" in t.known and moves_per_update < 1:
        t.convert(name, "tau", 1 - (1 - t.given.get("tau", 0.005)) ** moves_per_update)
        t.note(
            name, "The target networks are then updated at every step, at the same overall rate."
        )
    elif "tau" in t.known:
        t.note(name, f"Leave out {name}: with these settings, both update targets at every step.")
    else:
        t.unsupported(name)


def _epsilon(t: Translation, name: str, value: object) -> None:
    fraction, end = (0.005, 0.01) if "num_quantiles" in t.known else (0.1, 0.05)  # QR-DQN's; DQN's.
    t.convert(name, "epsilon.start", t.given.get("exploration_initial_eps", 1.0))
    t.convert(name, "epsilon.end", t.given.get("exploration_final_eps", end))
    t.convert(
        name, "epsilon.steps", fraction_of_steps(t, t.given.get("exploration_fraction", fraction))
    )


# In this order, as the later ones use what the earlier ones gave.
RULES: dict[str, Rule] = {
    **dict.fromkeys(("n_steps", "nsteps"), _n_steps),
    **dict.fromkeys(("train_freq", "gradient_steps"), _train_freq),
    "n_batches": _n_batches,
    "nminibatches": _minibatches,
    **dict.fromkeys(("target_update_interval", "target_network_update_freq"), _target_interval),
    **dict.fromkeys(
        ("exploration_initial_eps", "exploration_final_eps", "exploration_fraction"), _epsilon
    ),
}
