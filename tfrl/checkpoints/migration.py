"""Reading checkpoints of format 1, in which one object both acted and learned."""

from typing import Any

import numpy as np

from tfrl.checkpoints.layout import RunState

Stored = dict[str, Any]

_BESIDE_SETTINGS = (
    *("agent", "workers", "env", "env_args", "seed", "optimizers", "weight_shapes"),
    *("validation_episodes", "steps_per_epoch", "initial_epoch"),
)
_CRITIC_LOGS = ("loss", "critic_loss", "q_value")


def from_format_1(old: Stored) -> RunState:
    terms, position = old["terms"], dict(old["position"])
    settings = {name: x for name, x in terms.items() if name not in _BESIDE_SETTINGS}
    position.setdefault("limit", {"steps": 1000, "cuts": False})
    epochs = position.pop("rows")
    return RunState(
        terms=terms,
        settings=old.get("settings", settings),
        overrides=old.get("overrides"),
        choices=old.get("choices", {}),
        env_args=old.get("env_args", terms["env_args"]),
        total_steps=old.get("steps"),
        env_steps=old["agent"]["counters"]["env_steps"],
        parts={
            "agent": _agent(old["agent"], position),
            "threads": list(map(_thread, old["workers"])),
        },
        position=position,
        epochs=epochs,
        callbacks=old["callbacks"],
    )


def _agent(old: Stored, position: Stored) -> Stored:
    # A delayed actor's last logs were one array, in the order of the logs but the critic's.
    keys = position["keys"] or next(iter(position["updates"]), ())
    actor_keys = [key for key in keys if key not in _CRITIC_LOGS]
    kept = ("variables", "optimizers", "counters", "schedules", "provenance")
    return {name: old[name] for name in kept} | {
        "logs": dict(zip(actor_keys, old.get("actor_logs", ()), strict=False)),
        "diagnostics": old["symptoms"],
        "acting_rng": old["acting"],
    }


def _thread(old: Stored) -> Stored:
    both = old["learner"]
    exploration = {"ages": np.ones(both["exploration"]["is_random"].shape)} | both["exploration"]
    return {
        "actor": {
            "rng": both["rng"],
            "exploration": exploration,
            "noise": {"seed": 0, "left": 0},
            "policy_state": both["state"],
            "behaviour": both["behaviour"],
        },
        "learner": _replay_learner(both) if "memory" in both else _rollout_learner(both),
        "collector": old["collector"],
        "pending": old["partial"],
        "pending_steps": old["partial_steps"],
    }


def _replay_learner(old: Stored) -> Stored:
    no_bonus = {"bonus": {"left": 0}}
    return {name: old[name] for name in ("round_steps", "importance_exponent")} | {
        "memory": old["memory"] | no_bonus,
        "demonstrations": old["demonstrations"] and old["demonstrations"] | no_bonus,
        "transitions": old["remembered"],
        "updates_due": old["owed"],
        "horizon": {"open": {}, "longest": 0, "deadline": None, "repeats": 0, "evidence": 0},
        "return_length": {"seen": 0, "last": {}, "pairs": np.empty((0, 2))}
        | {"time_limit": 0, "steps": np.inf},
    }


def _rollout_learner(old: Stored) -> Stored:
    return {name: old[name] for name in ("round_steps", "rng", "padded_size")} | {
        "pending": old["held"],
        "running_returns": old["running"],
        "open_episodes": old["open"],
    }
