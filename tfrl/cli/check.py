"""`tfrl check`."""

import argparse
import contextlib
import shlex
import shutil
import textwrap
from collections.abc import Iterator

import numpy as np

from tfrl import presets
from tfrl.cli.environments import given_arguments, given_wrappers
from tfrl.envs.actions import ActionLayout
from tfrl.envs.checking import MASKS_TOPIC, Finding, examine
from tfrl.envs.collector import Collector
from tfrl.envs.credentials import redact
from tfrl.envs.layout import ObservationLayout
from tfrl.envs.making import EnvRecipe
from tfrl.envs.masks import MASK
from tfrl.envs.opening import open_envs
from tfrl.envs.trust import trusted_wrappers
from tfrl.memory.replay import MemorySettings, Replay
from tfrl.memory.storage import free_memory
from tfrl.registry import AGENTS

_STEPS = 200


def run(arguments: argparse.Namespace) -> int:
    wrappers = trusted_wrappers(None, given_wrappers(arguments), arguments.env, "--wrapper")
    env = EnvRecipe(arguments.env, given_arguments(arguments), wrappers)
    open_envs(env, 1).close()  # An id that cannot be made is an error, not a finding.
    problems, is_masked = 0, False
    for finding in examine(env):
        problems += _show(finding)
        is_masked |= (finding.topic, finding.level) == (MASKS_TOPIC, "ok")
    if problems:
        print(f"\n{problems} to fix before training.")
        return 1
    for finding in _requirements(env, is_masked):
        _show(finding)
    flags = [part for pair in arguments.env_arg for part in ("--env-arg", redact(pair))]
    flags += [part for pair in arguments.env_secret for part in ("--env-secret", pair)]
    flags += [part for text in arguments.wrapper for part in ("--wrapper", redact(text))]
    flags += ["--set", "action_masks=true"] * is_masked
    print(f"\nReady for: {shlex.join(['tfrl', 'train', env.id, *flags])}")
    return 0


def _show(finding: Finding) -> bool:
    head, width = f"{finding.level:<9}{finding.topic:<20}", shutil.get_terminal_size((100, 0))[0]
    wrapper = textwrap.TextWrapper(max(width, 60), head, " " * len(head))
    print(wrapper.fill(redact(finding.text)))
    return finding.level == "problem"


def _requirements(env: EnvRecipe, is_masked: bool) -> Iterator[Finding]:
    with contextlib.closing(open_envs(env, 1)) as envs:
        actions, preset = ActionLayout(envs.action_space), presets.find(envs)
        mask_size = actions.counts if is_masked else None
        observations = ObservationLayout(envs.observation_space, mask_size=mask_size)
        rng = np.random.default_rng(0)
        collector = Collector(envs, observations, actions, [0])
        memory = Replay(observations, actions.size, MemorySettings(buffer_size=_STEPS), rng)
        for _ in range(_STEPS):
            action = actions.random(1, rng)
            if is_masked:
                action = actions.make_legal(action, collector.observation[MASK], rng)
            memory.add(collector.step(action))
    agent = "DQN" if "Discrete" in actions.kinds() else "SAC"
    tuned = {key: x for key, x in preset.hyperparameters(agent).items() if key == "buffer_size"}
    size, step = MemorySettings.of(tuned).buffer_size, memory.nbytes / len(memory)
    text = (
        f"A replay buffer of {size:,} steps takes about {size * step / 1e9:.2f} GB, at "
        f"{step:,.0f} bytes each, and {free_memory() / 1e9:.1f} GB is free."
    )
    if size * step > free_memory():
        yield Finding("note", "Memory", f"{text} Lower buffer_size, or set buffer_directory.")
    else:
        yield Finding("ok", "Memory", text)
    online = {name: entry for name, entry in AGENTS.items() if not entry.is_for_data}
    names = [name.lower() for name, entry in online.items() if entry.actions in actions.kinds()]
    text = f"{preset.run['agent']} by default. Compatible agents: {', '.join(names)}."
    yield Finding("ok", "Agents", text)
