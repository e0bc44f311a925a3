"""The settings of a recurrent policy, and the form of its state."""

from typing import Literal

from tfrl.settings import Count, Settings, setting

HIDDEN, CELL, PREVIOUS_ACTION = "hidden", "cell", "previous_action"


class RecurrenceSettings(Settings):
    recurrent: Literal["gru", "lstm"] | None = setting(
        None, "Give the policy a memory of the episode's observations and actions."
    )
    recurrent_units: Count = setting(64, "Width of the GRU or LSTM.")
    sequence_length: Count = setting(
        16, "With recurrent, the consecutive steps through which gradients flow."
    )

    def state_sizes(self, action_size: int) -> dict[str, int]:
        """The width of each part of the state. All are float32, and 0 at an episode's start."""
        parts = (HIDDEN, CELL) if self.recurrent == "lstm" else (HIDDEN,)
        return dict.fromkeys(parts, self.recurrent_units) | {PREVIOUS_ACTION: action_size}


def with_action[Array](state: dict[str, Array], action: Array) -> dict[str, Array]:
    """A recurrent `state`, once `action` [B, A] was taken in it. Any other state is unchanged."""
    return state | {PREVIOUS_ACTION: action} if HIDDEN in state else state
