"""Isolating the global random number generators, which many environments seed and sample from."""

import contextlib
import random
from collections.abc import Iterator, Sequence

import numpy as np


@contextlib.contextmanager
def seeded_global_rngs(seed: Sequence[int]) -> Iterator[None]:
    """Seeds `np.random` and `random` inside the block, and restores their states afterwards."""
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
    number = int(np.random.SeedSequence(seed).generate_state(1)[0])
    np.random.seed(number)
    random.seed(number)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
