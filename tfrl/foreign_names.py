"""What settings from Stable-Baselines (2 and 3) and OpenAI Baselines are called in tfrl."""

import json
from collections.abc import Callable, Collection
from typing import Any

_RENAMED = {
    "learning_rate": ("lr", "pi_lr", "Q_lr", "actor_lr", "critic_lr"),
    "warmup_steps": ("learning_starts",),
    "steps": ("n_timesteps", "total_timesteps", "num_timesteps"),
    "num_envs": ("n_envs", "num_env", "rollout_batch_size"),
    "hidden_units": ("net_arch",),
    "update_epochs": ("n_epochs", "noptepochs"),
    "gae_lambda": ("lam",),
    "clip_range": ("cliprange",),
    "critic_weight": ("vf_coef",),
    "normalize_advantages": ("normalize_advantage",),
    "normalize_observations": ("normalize", "norm_obs"),
    "normalize_rewards": ("norm_reward",),
    "observation_clip": ("norm_clip", "clip_obs"),
    "observation_min_std": ("norm_eps",),
    "action_penalty": ("action_l2",),
    "random_actions": ("random_eps", "random_exploration"),
    "noise_std": ("noise_eps",),
    "target_noise_std": ("target_policy_noise",),
    "num_critics": ("n_critics",),
    "num_quantiles": ("n_quantiles",),
    "prioritized": ("prioritized_replay",),
    "priority_exponent": ("prioritized_replay_alpha",),
    "double": ("double_q",),
    "cg_steps": ("cg_max_steps", "cg_iters"),
    "epsilon.start": ("exploration_initial_eps",),
    "epsilon.end": ("exploration_final_eps",),
    "hindsight": ("goal_selection_strategy", "replay_strategy"),
}
# tfrl's name, the value from theirs, and how to convert where that needs more than the value.
_Conversion = tuple[str, Callable[[Any], Any], str]
_FRACTION: _Conversion = "hindsight.relabel_fraction", lambda k: k / (k + 1), ""
_PERIOD: _Conversion = "target_period", lambda n: f"{n} * updates_per_step", ", counted in updates"
_CONVERTED: dict[str, _Conversion] = {
    "n_sampled_goal": _FRACTION,
    "replay_k": _FRACTION,
    "polyak": ("tau", lambda kept: 1 - kept, ""),
    "hidden": ("hidden_units", lambda width: [width] * 3, ", one entry a layer"),
    "layers": ("hidden_units", lambda x: x if isinstance(x, list) else [256] * min(x, 9), ""),
    "policy_kwargs": ("hidden_units", lambda options: options["net_arch"], ""),
    "train_freq": ("collect_steps", int, ", with updates_per_step = gradient_steps / train_freq"),
    "gradient_steps": ("updates_per_step", lambda n: f"{n} / train_freq", ""),
    "n_batches": ("updates_per_step", lambda n: f"{n} / collect_steps", ""),
    "nminibatches": ("batch_size", lambda n: f"collect_steps / {n}", ""),
    "nsteps": ("collect_steps", lambda n: f"{n} * num_envs", ""),
    "exploration_fraction": ("epsilon.steps", lambda share: f"{share} * steps", ""),
    "target_update_interval": _PERIOD,
    "target_network_update_freq": _PERIOD,
}


def translation(name: str, value: Any, known: Collection[str]) -> str:
    """A sentence with tfrl's equivalent, or "". `known` tells names with two meanings apart."""
    same: Callable[[Any], Any] = lambda given: given  # noqa: E731
    table = {old: (new, same, "") for new, olds in _RENAMED.items() for old in olds} | _CONVERTED
    table["n_steps"] = ("n_step", same, "") if "buffer_size" in known else table["nsteps"]
    table["ent_coef"] = ("entropy_bonus", same, "")
    if "temperature" in known:
        table["ent_coef"] = ("temperature", lambda x: None if "auto" in str(x) else x, "")
    if name not in table:
        return ""
    ours, convert, remark = table[name]
    try:
        converted = convert(value)
    except (TypeError, ValueError, KeyError, ArithmeticError):
        return f" In tfrl that is {ours}{remark}."
    converted = round(converted, 10) if isinstance(converted, float) else converted
    text = converted if isinstance(converted, str) else json.dumps(converted, default=str)
    return f" In tfrl that is {ours}={text}{remark}."
