"""A task for a trial's own process to import."""

from probes import Aim


class Rig(Aim):
    def __init__(self, api_token):
        assert api_token == "a-very-secret-word"

    def step(self, action):
        *result, _ = super().step(action)
        return *result, {"cost": 3.0}
