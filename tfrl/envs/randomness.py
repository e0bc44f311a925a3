"""The global random generators, which many environments seed in `reset` and draw from."""

import contextlib
import random
from collections.abc import Iterator, Sequence

import numpy as np


@contextlib.contextmanager
def own_randomness(seed: Sequence[int]) -> Iterator[None]:
    """Within, `np.random` and `random` follow `seed`. After, they go on as if never used."""
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
    number = int(np.random.SeedSequence(seed).generate_state(1)[0])
    np.random.seed(number)
    random.seed(number)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
