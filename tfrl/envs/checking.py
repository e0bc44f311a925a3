"""The checks behind `tfrl check`: faults in an environment that keep agents from learning."""

import contextlib
import copy
import re
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium.utils.env_checker import check_env, data_equivalence

from tfrl.envs.actions import ActionLayout
from tfrl.envs.goals import GoalRules, same_reward
from tfrl.envs.groups import Env, Info, snapshot, succeeded, wrapper_stack
from tfrl.envs.info_keys import number_names
from tfrl.envs.layout import ObservationLayout, has_mask_key
from tfrl.envs.mask_reading import MaskReader, mask_method
from tfrl.envs.masks import MASK, MASK_METHOD, MaskError
from tfrl.envs.pitfalls import find_pitfalls
from tfrl.envs.spaces import GOAL_KEYS, Leaf, is_goal_space, leaves
from tfrl.envs.watchdog import call_with_watchdog
from tfrl.errors import TfrlError

_STEPS, _SECONDS, _REPEATED_STEPS = 2000, 10, 100
_RESET, _STEP = "`reset` of the environment", "`step` of the environment"
_MAX_NAMES = 20
MASKS_TOPIC = "Action masks"
_HARMLESS = re.compile("infinity|symmetric and normalized|render")  # tfrl handles these.


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    topic: str
    text: str


class _Step(NamedTuple):
    start: Any  # The episode's first observation.
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Info
    is_reused: bool
    seconds: float


class _LegalActions:
    """Draws random actions that the environment's mask allows."""

    def __init__(self, env: Env, seed: int) -> None:
        self._actions, self._rng = ActionLayout(env.action_space), np.random.default_rng(seed)
        layout = ObservationLayout(env.observation_space, mask_size=self._actions.counts)
        self.masks, self.ask = MaskReader(layout, self._actions, 1), mask_method(env)

    def sample(self) -> object:
        actions, rng = self._actions, self._rng
        legal = actions.make_legal(actions.random(1, rng), self.masks.latest, rng)
        return actions.split(actions.scale(legal))[0]


def _random_steps(env: Env, seed: int, steps: int, is_masked: bool = False) -> list[_Step]:
    """Takes random actions for `steps` steps or `_SECONDS`, whichever ends first."""
    actions = copy.deepcopy(env.action_space)  # `reset` may replace the environment's own.
    actions.seed(seed)
    legal = _LegalActions(env, seed) if is_masked else None
    parts, trajectory = leaves(env.observation_space, "observation"), list[_Step]()
    deadline, is_over = time.monotonic() + _SECONDS, True
    while len(trajectory) < steps and (not trajectory or time.monotonic() < deadline):
        started = time.perf_counter()
        if is_over:
            before, info = call_with_watchdog(_RESET, env.reset, seed=seed + len(trajectory))
            start = copy.deepcopy(before)
            if legal:
                legal.masks.after_reset(0, before, info, legal.ask)
        drawing = time.perf_counter()
        action = (legal or actions).sample()
        started += time.perf_counter() - drawing
        now, reward, terminated, truncated, info = call_with_watchdog(_STEP, env.step, action)
        seconds, is_over = time.perf_counter() - started, terminated or truncated
        if legal:
            legal.masks.after_step(0, now, info, legal.ask, terminated, truncated)
        is_reused = any(np.shares_memory(x.pick(before), x.pick(now)) for x in parts)
        outcome = np.asarray(reward, float).item(), bool(terminated), bool(truncated)
        trajectory.append(
            _Step(start, copy.deepcopy(now), *outcome, snapshot(info), is_reused, seconds)
        )
        before = now
    return trajectory


def examine(make: Callable[[], Env]) -> Iterator[Finding]:
    """Runs every check, with only one environment open at a time."""
    with contextlib.closing(make()) as env:
        yield from _gymnasium(env)
    try:
        with contextlib.closing(make()) as env:
            yield from (
                Finding("note", "Wrappers", text) for text in find_pitfalls(wrapper_stack(env))
            )
            if masks := _masks(env):
                yield masks
            is_masked = masks is not None and masks.level == "ok"
            trajectory = _random_steps(env, 0, _STEPS, is_masked)
            yield from _values(env, trajectory)
            yield from _info_numbers(trajectory)
            yield _time_limit(env, trajectory)
            if is_goal_space(env.observation_space):
                try:
                    yield from _goals(env, trajectory)
                except TfrlError as error:
                    yield Finding("problem", "Goals", str(error))
            when_used = _random_steps(env, 7, _REPEATED_STEPS, is_masked)
        with contextlib.closing(make()) as env:
            yield _seeding(when_used, _random_steps(env, 7, _REPEATED_STEPS, is_masked))
    except Exception as error:  # The user's code can fail in any way.
        yield Finding("problem", "Stepping", f"It raised {type(error).__name__}: {error}")
        return
    speed = len(trajectory) / sum(step.seconds for step in trajectory)
    text = f"{speed:,.0f} steps a second, so 100,000 take {1e5 / speed / 60:.1f} minutes."
    if speed < 500:
        yield Finding("note", "Speed", f'{text} Try num_envs with vectorization="processes".')
    else:
        yield Finding("ok", "Speed", text)


def _gymnasium(env: Env) -> Iterator[Finding]:
    topic = "Gymnasium's checks"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            check_env(env.unwrapped, skip_render_check=True)
            yield Finding("ok", topic, "Passed.")
        except Exception as error:
            yield Finding("note", topic, f"Failed with {type(error).__name__}: {error}")
    texts = (str(one.message) for one in caught if one.category is UserWarning)
    for text in dict.fromkeys(re.sub(r"\x1b\[\d+m|WARN: ", "", text) for text in texts):
        if not _HARMLESS.search(text):
            yield Finding("note", topic, text)


def _masks(env: Env) -> Finding | None:
    """A faulty mask is only a note where a run would have to ask for it."""
    is_observed = has_mask_key(env.observation_space)
    if not ActionLayout(env.action_space).choices:
        return None
    info = call_with_watchdog(_RESET, env.reset, seed=0)[1]
    if not (is_observed or MASK in info or env.has_wrapper_attr(MASK_METHOD)):
        return None
    try:
        steps = len(_random_steps(env, 0, _STEPS, is_masked=True))
    except MaskError as error:
        return Finding("problem" if is_observed else "note", MASKS_TOPIC, str(error))
    advice = "" if is_observed else " To use them, train with --set action_masks=true."
    return Finding("ok", MASKS_TOPIC, f"All are valid, in {steps} steps.{advice}")


def _info_numbers(trajectory: list[_Step]) -> Iterator[Finding]:
    names = dict.fromkeys(name for step in trajectory for name in number_names(step.info))
    if names:
        shown = ", ".join(list(names)[:_MAX_NAMES]) + ", ..." * (len(names) > _MAX_NAMES)
        yield Finding("ok", "Info", f"These numbers can be logged with info_keys: {shown}.")


def _values(env: Env, trajectory: list[_Step]) -> Iterator[Finding]:
    starts = {id(step.start): step.start for step in trajectory}
    seen = [*starts.values(), *(step.observation for step in trajectory)]
    problems = []
    for leaf in leaves(env.observation_space, "observation"):
        values = [np.asarray(leaf.pick(one)) for one in seen]
        if wrong := [x.shape for x in values if x.shape != leaf.shape]:
            problems.append(f"{leaf.name!r} has shape {wrong[0]}; its space says {leaf.shape}.")
        elif not all(np.isfinite(x).all() for x in values):
            problems.append(f"{leaf.name!r} holds NaN or infinity, which ends a run.")
        elif not leaf.is_float and (parts := [x[x % 1 != 0] for x in values if np.any(x % 1)]):
            problems.append(
                f"{leaf.name!r} holds fractions, such as {parts[0].flat[0]:g}, but {leaf.space} is "
                "for whole numbers. Declare a Box with dtype=np.float32."
            )
        elif outside := [x for x in values if not _contains(leaf, x)]:
            problems.append(
                f"{leaf.name!r} is outside {leaf.space} in {len(outside)} of {len(values)} "
                f"steps, with values from {np.min(outside):g} to {np.max(outside):g}. Widen "
                "the space's bounds."
            )
    if not np.isfinite([step.reward for step in trajectory]).all():
        problems.append("A reward is NaN or infinite, which ends a run.")
    try:
        for step in trajectory:
            if step.terminated or step.truncated:
                succeeded(step.info)
    except TfrlError as error:
        problems.append(str(error))
    yield from (Finding("problem", "Values", text) for text in problems)
    if not problems:
        yield Finding(
            "ok", "Values", f"All are finite and in their spaces, in {len(trajectory)} steps."
        )
    if any(step.is_reused for step in trajectory):
        text = "Steps share one array. tfrl copies it, but other code may see its history change."
        yield Finding("note", "Arrays", text)
    else:
        yield Finding("ok", "Arrays", "Each step returns new arrays.")


def _contains(leaf: Leaf, value: np.ndarray) -> bool:
    cast = value.astype(leaf.space.dtype)  # As a uint8, 300 would pass for 44.
    return bool(leaf.space.contains(cast)) and (leaf.is_float or np.array_equal(cast, value))


def _seeding(a: list[_Step], b: list[_Step]) -> Finding:
    if all(data_equivalence(x[:3], y[:3], exact=True) for x, y in zip(a, b, strict=False)):
        return Finding("ok", "Seeding", "The same seed and actions give the same episode.")
    return Finding(
        "problem",
        "Seeding",
        "The same seed and actions give a different episode, so runs can neither be reproduced "
        "nor resumed exactly. Call super().reset(seed=seed), sample only from self.np_random, and "
        "let `reset` clear all state.",
    )


def _time_limit(env: Env, trajectory: list[_Step]) -> Finding:
    if limit := getattr(env.spec, "max_episode_steps", None):
        return Finding("ok", "Time limit", f"{limit:,} steps.")
    if any(step.truncated for step in trajectory):
        return Finding("ok", "Time limit", "It truncates its episodes itself.")
    remedy = "Register it with max_episode_steps, or wrap it in gymnasium.wrappers.TimeLimit."
    if any(step.terminated for step in trajectory):
        text = f"None found. Episodes terminate, but a good policy's might not. {remedy}"
        return Finding("note", "Time limit", text)
    return Finding(
        "problem", "Time limit", f"No episode ended in {len(trajectory)} steps. {remedy}"
    )


def _goals(env: Env, trajectory: list[_Step]) -> Iterator[Finding]:
    rules = GoalRules.of(env)
    achieved, desired = (
        np.array([step.observation[key] for step in trajectory]) for key in GOAL_KEYS
    )
    infos = np.fromiter((step.info for step in trajectory), object, len(trajectory))
    computed, real = (
        rules.reward(achieved, desired, infos),
        np.array([x.reward for x in trajectory]),
    )
    for i in np.flatnonzero(~same_reward(computed, real))[:1]:
        text = f"`step` gave the reward {real[i]:g}, and compute_reward {computed[i]:g}."
        yield Finding("problem", "Goals", f"{text} Let `step` call compute_reward.")
        return
    yield Finding("ok", "Goals", "compute_reward agrees with `step`.")
    starts = np.array([step.start[GOAL_KEYS[0]] for step in trajectory])
    if np.all(rules.reward(achieved, starts, infos) == rules.reward(achieved, achieved, infos)):
        text = "Random actions never moved achieved_goal enough to change the reward."
        yield Finding("note", "Goals", f"{text} Hindsight needs episodes in which it moves.")
    goals = np.where(np.arange(len(trajectory)) % 2, desired.T, np.roll(achieved, 1, 0).T).T
    if not rules.reward.try_batches(achieved, goals, infos):
        text = "compute_reward is wrong or fails on a batch, so it is called row by row: slower."
        yield Finding("note", "Goals", f"{text} Reduce over the last axis, with axis=-1.")
