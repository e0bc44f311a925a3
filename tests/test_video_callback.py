"""Filming during `fit` changes nothing in training."""

import numpy as np
from helpers import fit, small
from probes import Counter

import tfrl


class SeedsNumpy(Counter):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    render_mode = "rgb_array"

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            np.random.seed(seed)
        return super().reset(seed=seed)

    def step(self, action):
        self.reward = np.random.random()
        return super().step(action)

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


def test_an_environment_that_seeds_numpy_gives_the_same_rewards_with_a_video(tmp_path):
    plain, filmed = (
        fit(small(SeedsNumpy), SeedsNumpy, epochs=2, callbacks=callbacks)["episode_return"]
        for callbacks in ([], [tfrl.callbacks.Video(tmp_path / "a.gif", SeedsNumpy)])
    )
    assert plain == filmed
