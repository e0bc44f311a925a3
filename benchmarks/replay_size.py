"""The memory that a replay of a million Atari steps takes, filled past its capacity.

    python benchmarks/replay_size.py

Frames are synthetic, so that it takes minutes, and no two are alike, which is the worst case.
"""

import numpy as np
import psutil
from gymnasium import spaces

from tfrl.envs.collector import Transitions
from tfrl.envs.layout import ObservationLayout
from tfrl.memory.replay import MemorySettings, Replay

CAPACITY, EPISODE = 1_000_000, 500

layout = ObservationLayout(spaces.Box(0, 255, (4, 84, 84), np.uint8))
settings = MemorySettings(buffer_size=CAPACITY, n_step=3, prioritized=True)
rng, zeros = np.random.default_rng(0), np.zeros(EPISODE)
before = psutil.Process().memory_info().rss
memory = Replay(layout, 1, settings, rng)
frames = np.zeros((EPISODE + 1, 84, 84), np.uint8)
stack_rows = np.maximum(np.arange(EPISODE + 1)[:, None] + np.arange(-3, 1), 0)
for _ in range(int(1.1 * CAPACITY) // EPISODE):
    frames[:, 0] = rng.integers(256, size=(EPISODE + 1, 84))
    stacks, is_last = frames[stack_rows], np.arange(EPISODE) == EPISODE - 1
    now, after = {"observation": stacks[:-1]}, {"observation": stacks[1:]}
    memory.add(
        Transitions(zeros.astype(int), now, zeros[:, None], zeros, after, is_last, is_last, zeros)
    )
print(f"{len(memory):,} steps: {(psutil.Process().memory_info().rss - before) / 1e9:.2f} GB")
