"""The scalars that training reports."""

from collections.abc import Iterable, Mapping, Sequence

import tensorflow as tf

Logs = dict[str, float]


def mean_logs(logs: Sequence[Logs]) -> Logs:
    if len(logs) == 1:
        return dict(logs[0])
    return {key: sum(one[key] for one in logs) / len(logs) for key in logs[0]} if logs else {}


class RecordedLogs:
    """Logs that a train step records rather than returns. Each holds until it is recorded again.

    They are variables, so they can be recorded inside a branch or a loop.
    """

    def __init__(self, keys: Iterable[str]) -> None:
        self.variables = {key: tf.Variable(0.0, trainable=False) for key in keys}
        self._recorded: set[str] = set()

    def record(self, logs: Mapping[str, tf.Tensor]) -> None:
        """Keys that have no variable are ignored."""
        for key, variable in self.variables.items():
            if key in logs:
                variable.assign(tf.cast(logs[key], tf.float32))
                self._recorded.add(key)

    def latest(self) -> dict[str, tf.Tensor]:
        return {key: self.variables[key].read_value() for key in sorted(self._recorded)}

    def get_state(self) -> Logs:
        return {key: float(variable) for key, variable in self.variables.items()}

    def set_state(self, state: Logs) -> None:
        for key in state.keys() & self.variables.keys():
            self.variables[key].assign(state[key])
