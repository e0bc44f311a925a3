"""The conversions, as Stable-Baselines3 2.9 and its Zoo use each setting."""

import math
import re
from collections.abc import Mapping, Sequence

from tfrl.foreign_names import pacing
from tfrl.foreign_names.translation import Rule, Translation

_RENAMED = {
    "steps": pacing.STEPS,
    "num_envs": pacing.NUM_ENVS,
    "env_args": ("env_kwargs",),
    "learning_rate": ("lr",),
    "warmup_steps": ("learning_starts",),
    "update_epochs": ("n_epochs", "noptepochs"),
    "critic_epochs": ("n_critic_updates",),
    "gae_lambda": ("lam",),
    "clip_range": ("cliprange",),
    "critic_weight": ("vf_coef",),
    "normalize_advantages": ("normalize_advantage",),
    "normalize_observations": ("norm_obs",),
    "normalize_rewards": ("norm_reward",),
    "observation_clip": ("norm_clip", "clip_obs"),
    "observation_min_std": ("norm_eps",),
    "action_penalty": ("action_l2",),
    "random_actions": ("random_eps", "random_exploration"),
    "target_noise_std": ("target_policy_noise",),
    "num_critics": ("n_critics",),
    "num_quantiles": ("n_quantiles",),
    "dropped_quantiles": ("top_quantiles_to_drop_per_net",),
    "prioritized": ("prioritized_replay",),
    "priority_exponent": ("prioritized_replay_alpha",),
    "double": ("double_q",),
    "max_kl": ("target_kl",),
    "cg_steps": ("cg_max_steps", "cg_iters"),
    "line_search_steps": ("line_search_max_iter",),
    "line_search_shrink": ("line_search_shrinking_factor",),
}
ARGUMENTS = {
    **dict.fromkeys(pacing.STEPS, ("steps",)),
    **dict.fromkeys(pacing.NUM_ENVS, ("num_envs",)),
    "callback": ("callbacks",),
    "eval_env": ("validation_env",),
    "n_eval_episodes": ("validation_episodes", "episodes"),
}
_LEFT_OUT = {
    ("use_sde", "sde_sample_freq", "use_sde_at_warmup", "use_expln"): (
        "Leave out {}: tfrl has no state-dependent exploration (gSDE)."
    ),
    ("vec_env_wrapper", "frame_stack"): (
        "Leave out {}: wrap each environment, with `wrappers` such as "
        "gymnasium.wrappers.FrameStackObservation. Atari games come preprocessed and stacked."
    ),
    ("device", "optimize_memory_usage", "stats_window_size", "online_sampling"): (
        "Leave out {}, which tfrl does not need."
    ),
    ("clip_range_vf", "ortho_init", "sub_sampling_factor", "rms_prop_eps", "tensorboard_log"): (
        "Leave out {}, for which tfrl has no setting."
    ),
}
_ACTIVATIONS = ("relu", "tanh", "elu", "gelu", "silu", "leaky_relu")
_Wrapper = str | Mapping[str, object]  # A dotted name, alone or with its keywords.
_Widths = Mapping[str, Sequence[int]]  # A `net_arch` by network: "pi", and "vf" or "qf".


def _policy(t: Translation, name: str, value: object) -> None:
    if "lstm" in str(value).lower():
        t.note(name, f"Leave out {name}. Unlike {value}, tfrl's policy is not recurrent.")
    else:
        t.note(name, f"Leave out {name}: the observations decide the network.")


def _net_arch(t: Translation, name: str, value: _Widths | Sequence[int | _Widths]) -> None:
    """Stable-Baselines3 before 1.8 had shared layers first, and then the two networks' own."""
    shared = [] if isinstance(value, Mapping) else list(value)
    own = value if isinstance(value, Mapping) else {}
    if shared and isinstance(last := shared[-1], Mapping):
        shared, own = shared[:-1], last
    actor = [*shared, *own.get("pi", [])]
    critic = [*shared, *own.get("vf", own.get("qf", []))]
    t.convert(name, "hidden_units", actor)
    if "critic_units" in t.known:
        t.convert(name, "critic_units", critic)
    elif critic != actor:
        activation = t.settings.get("activation", "relu" if "buffer_size" in t.known else "tanh")
        layers = f"[keras.layers.Dense(n, {activation!r}) for n in {critic}]"
        t.note(
            name,
            "The critic has those widths too, unless you pass, from Python, "
            f"critic_network=keras.Sequential({layers}).",
        )


def _layers(t: Translation, name: str, value: object) -> None:
    layers = t.given.get("layers", 3)
    widths = layers if isinstance(layers, list) else [t.given.get("hidden", 256)] * min(layers, 100)
    t.convert(name, "hidden_units", widths)


def _activation(t: Translation, name: str, value: object) -> None:
    kind = str(getattr(value, "__name__", value)).rpartition(".")[2].lower()
    t.convert(name, "activation", {x.replace("_", ""): x for x in _ACTIVATIONS}[kind])


def _log_std(t: Translation, name: str, value: float) -> None:
    if t.given.get("use_sde") or "initial_std" not in t.known:
        t.note(name, f"Leave out {name}, which is for gSDE.")
        return
    t.convert(name, "initial_std", math.exp(value))
    t.note(name, "For actions that do not span -1 to 1, divide initial_std by half their range.")


def _one_rate(t: Translation, name: str, value: object) -> None:
    t.convert(name, "learning_rate", value)
    rates = [t.given[x] for x in _RATES if x in t.given]
    if len(rates) == 1 or any(rate != value for rate in rates):
        t.note(
            name,
            "That rate is for every network. For two, call compile(actor_optimizer=..., "
            "critic_optimizer=...) with an optimizer each.",
        )


def _entropy(t: Translation, name: str, value: float | str) -> None:
    if "temperature" not in t.known:
        t.convert(name, "entropy_bonus", float(value))
    elif not str(value).startswith("auto"):
        t.convert(name, "temperature", float(value))
    else:
        t.convert(name, "temperature", None)
        if start := str(value).partition("_")[2]:
            t.convert(name, "initial_temperature", float(start))


def _normalize(t: Translation, name: str, value: object) -> None:
    """As `VecNormalize`, which does both unless told otherwise."""
    options = value if isinstance(value, Mapping) else {"norm_obs": value, "norm_reward": value}
    if not isinstance(options.get("norm_obs", True), bool):
        raise ValueError(value)
    t.convert(name, "normalize_observations", options.get("norm_obs", True))
    if "normalize_rewards" in t.known:
        t.convert(name, "normalize_rewards", options.get("norm_reward", True))
    elif options.get("norm_reward", True):
        t.note(name, "This agent does not normalise rewards; scale_rewards is the nearest.")


def _noise(t: Translation, name: str, kind: str, std: float, theta: float, dt: float) -> None:
    """Their Ornstein-Uhlenbeck process advances by `dt` a step, and tfrl's by 1."""
    is_ou = "ornstein" in kind.lower()
    t.convert(name, "noise", "ornstein_uhlenbeck" if is_ou else "gaussian")
    t.convert(name, "noise_std", std * math.sqrt(dt) if is_ou else std)
    if is_ou:
        t.convert(name, "noise_theta", theta * dt)


def _action_noise(t: Translation, name: str, value: object) -> None:
    if value is None or "noise_std" not in t.known:
        t.convert(name, "noise_std", 0.0)
        return
    value = getattr(value, "base_noise", value)  # Of a VectorizedActionNoise.
    sigma = getattr(value, "_sigma", None)
    sigmas = {float(x) for x in getattr(sigma, "flat", [] if sigma is None else [sigma])}
    if len(sigmas) == 1:
        theta, dt = getattr(value, "_theta", 0.15), getattr(value, "_dt", 0.01)
        _noise(t, name, type(value).__name__, sigmas.pop(), theta, dt)
        return
    t.note(
        name,
        f'For {name}, set noise to "gaussian" and noise_std to its sigma, one for all actions; or '
        'noise to "ornstein_uhlenbeck", noise_std to sigma * sqrt(dt), noise_theta to theta * dt.',
    )


def _noise_type(t: Translation, name: str, value: str) -> None:
    _noise(t, name, value, t.given["noise_std"], 0.15, 0.01)
    t.handled.add("noise_std")


def _strategy(t: Translation, name: str, value: object) -> None:
    strategy = str(getattr(value, "name", value)).lower()  # Theirs may be an enum.
    t.convert(
        name, *(("hindsight", None) if strategy == "none" else ("hindsight.strategy", strategy))
    )


def _buffer_class(t: Translation, name: str, value: object) -> None:
    if "HerReplayBuffer" not in str(value):
        raise ValueError(value)
    _strategy(t, name, t.given.get("goal_selection_strategy", "future"))


def _relabel(t: Translation, name: str, value: object) -> None:
    if isinstance(value, int | float):
        t.convert(name, "hindsight.relabel_fraction", value / (value + 1))
    else:
        t.note(name, "In tfrl that is hindsight.relabel_fraction.")


def _polyak(t: Translation, name: str, value: float) -> None:
    """Baselines' HER updates its target networks once in `n_batches` updates."""
    t.convert(name, "tau", 1 - value ** (1 / t.given.get("n_batches", 1)))
    if "n_batches" in t.given and "tau" in t.known:
        t.convert(name, "policy_delay", 1)


def _env_wrapper(t: Translation, name: str, value: _Wrapper | list[_Wrapper]) -> None:
    kept: list[_Wrapper] = []
    for entry in value if isinstance(value, list) else [value]:
        (theirs,) = [entry] if isinstance(entry, str) else entry
        ours = re.sub(r"^gym\.", "gymnasium.", theirs).replace("gym_minigrid.", "minigrid.")
        if theirs.endswith((".AtariWrapper", ".Monitor")):
            t.note(name, f"Leave out {theirs}, whose work tfrl does itself.")
            continue
        kept.append(ours if isinstance(entry, str) else {ours: entry[theirs]})
        if (package := theirs.partition(".")[0]) in _WITH_TORCH:
            t.note(name, f"{theirs} needs the package {package}, which imports PyTorch.")
    if kept and "wrappers" in t.known:
        t.convert(name, "wrappers", kept)
    elif kept:
        t.note(name, f"In tfrl, {name} is called `wrappers`, in a config and in tfrl.make_env.")
    t.handled.add(name)


_WITH_TORCH = ("rl_zoo3", "sb3_contrib", "stable_baselines3")
_RATES = ("pi_lr", "actor_lr", "Q_lr", "critic_lr")
_RULES: dict[str, Rule] = {
    "policy": _policy,
    "activation_fn": _activation,
    "net_arch": _net_arch,
    **dict.fromkeys(("hidden", "layers"), _layers),
    "log_std_init": _log_std,
    **dict.fromkeys(_RATES, _one_rate),
    "use_rms_prop": lambda t, name, x: t.convert(name, "optimizer", "rmsprop" if x else "adam"),
    "ent_coef": _entropy,
    "normalize": _normalize,
    "action_noise": _action_noise,
    "noise_type": _noise_type,
    "noise_eps": lambda t, name, x: _noise(t, name, "normal", x, 0, 0),
    **dict.fromkeys(("goal_selection_strategy", "replay_strategy"), _strategy),
    "replay_buffer_class": _buffer_class,
    **dict.fromkeys(("n_sampled_goal", "replay_k"), _relabel),
    "polyak": _polyak,
    "env_wrapper": _env_wrapper,
    **pacing.RULES,
}


def apply_rules(t: Translation) -> None:
    for ours, names in _RENAMED.items():
        for name in filter(t.has, names):
            t.convert(name, ours, t.given[name])
    for name in filter(t.has, _RULES):
        try:
            _RULES[name](t, name, t.given[name])
        except TypeError, ValueError, LookupError, AttributeError, ArithmeticError:
            t.note(name, f"tfrl has no equivalent of that value of {name}.")
    _convert_values(t)
    for names, text in _LEFT_OUT.items():
        for name in (given := list(filter(t.has, names))):
            t.note(name, text.format(", ".join(given)))
    for name, group in t.group_of.items():
        if name not in t.handled:
            t.note(name, f"Leave out {name} of {group}, for which tfrl has no equivalent.")


def _convert_values(t: Translation) -> None:
    """Converts the values of settings that have the same name in tfrl."""
    if str(t.given.get("target_entropy")) == "auto":
        t.convert("target_entropy", "target_entropy", None)
    for name in ("learning_rate", "clip_range"):
        if found := re.fullmatch(r"lin_(\d*\.?\d+([eE]-?\d+)?)", str(t.given.get(name))):
            steps = pacing.fraction_of_steps(t, 1.0)
            for field, value in {"start": float(found[1]), "end": 0.0, "steps": steps}.items():
                t.convert(name, f"{name}.{field}", value)
