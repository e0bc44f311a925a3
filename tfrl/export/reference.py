"""Calls to try an export with, and the live policy's answers to them."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import Arrays, concatenate, select_rows
from tfrl.errors import TfrlError
from tfrl.export.exported import named_state
from tfrl.export.graph import Graph

_BATCHES = (3, 32, 1)  # In an order that makes a runtime both grow and shrink its buffers.
_STEPS = 4  # For a policy with state. The first step, from zeros, misses recurrent weights.
_TOLERANCE, _MOST_TOLERANCE = 1e-5, 1e-3
_ROUNDING = 1e-6  # Relative. It stands for another order of summation.
_ROWS_PER_TIE = 32  # In so many rows, rounding may flip one argmax.


class Reference:
    """Each call has the state that the live policy reached, so that one tie spoils only one row."""

    def __init__(self, graph: Graph) -> None:
        self._graph, rows = graph, sum(_BATCHES)
        state = named_state(graph.initial_state(rows))
        steps = _STEPS if state else 1
        examples, inputs, outputs = self._graph.example_inputs(steps * rows), [], []
        for first in range(0, steps * rows, rows):
            inputs.append(select_rows(examples, slice(first, first + rows)) | state)
            outputs.append(self._live(inputs[-1]))
            state = {name: outputs[-1][name] for name in state}
        self._inputs, self._expected = concatenate(inputs), concatenate(outputs)
        ends = itertools.pairwise(itertools.accumulate(_BATCHES * steps, initial=0))
        self._rows = [slice(*pair) for pair in ends]
        self.calls = [select_rows(self._inputs, rows) for rows in self._rows]
        radii = {part.leaf.name: np.maximum(1, part.radius) for part in graph.actions.parts}
        self._units = {
            name: np.maximum(radii.get(name, 1), np.abs(live))
            for name, live in self._expected.items()
            if live.dtype.kind == "f"
        }
        for name, array in (graph.weights() | self._expected).items():
            if not np.isfinite(array).all():
                raise TfrlError(
                    f"The policy's {name!r} holds NaN or infinity, so nothing was written. "
                    "Training has diverged: export an earlier policy, such as a run's best."
                )

    def _live(self, inputs: Arrays) -> Arrays:
        with tf.device("/CPU:0"):  # A GPU multiplies in TF32, which is off by 1e-3.
            outputs = self._graph({name: tf.constant(array) for name, array in inputs.items()})
        return {name: np.asarray(tensor) for name, tensor in outputs.items()}

    def check(self, replies: Sequence[Arrays], runtime: str) -> None:
        """Raises unless `replies`, one for each of `calls`, are the live policy's."""
        for reply, rows in zip(replies, self._rows, strict=True):
            served, live = _forms(reply), _forms(select_rows(self._expected, rows))
            if served != live:
                raise _mismatch(served, live, runtime)
        outputs = concatenate(replies)
        errors, is_flipped = self._errors(outputs)
        if is_flipped.sum() > len(is_flipped) // _ROWS_PER_TIE:
            wrong = is_flipped
        else:
            wrong = ~(errors <= _TOLERANCE) & ~is_flipped
            if wrong.any():
                wrong &= ~(errors <= min(_TOLERANCE + self._rounding_error(), _MOST_TOLERANCE))
        if wrong.any():
            row = int(np.argmax(np.where(wrong, np.nan_to_num(errors, nan=np.inf), -1)))
            names = [k for k, x in outputs.items() if (x[row] != self._expected[k][row]).any()]
            served, live = (
                ", ".join(
                    f"{name}={np.array2string(one[name][row], threshold=8)}" for name in names
                )
                for one in (outputs, self._expected)
            )
            raise _mismatch(served, live, runtime)

    def _errors(self, outputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the largest error of a float, and whether an integer differs."""
        count = self._rows[-1].stop
        errors, is_flipped = np.zeros(count), np.zeros(count, bool)
        for name, live in self._expected.items():
            if name in self._units:
                error = np.abs(outputs[name] - live) / self._units[name]
                errors = np.maximum(errors, error.reshape(count, -1).max(axis=1, initial=0))
            else:
                is_flipped |= (outputs[name] != live).reshape(count, -1).any(axis=1)
        return errors, is_flipped

    def _rounding_error(self) -> float:
        """How far rounding moves the outputs. Large inputs that are not normalised amplify it."""
        rng = np.random.default_rng(0)

        def nudged(weight: np.ndarray) -> np.ndarray:
            factors = rng.uniform(1 - _ROUNDING, 1 + _ROUNDING, weight.shape)
            return np.asarray(weight * factors, weight.dtype)

        with self._graph.fixed_weights(nudged):
            errors, is_flipped = self._errors(self._live(self._inputs))
        return 4 * float(errors[~is_flipped].max(initial=0))


def _forms(arrays: Arrays) -> str:
    return ", ".join(f"{name}: {x.dtype}{list(x.shape)}" for name, x in sorted(arrays.items()))


def _mismatch(served: str, live: str, runtime: str) -> TfrlError:
    return TfrlError(
        f"The export gives {served} in {runtime}, and the live agent {live}, so it was not "
        "written. A network of the policy is random, keeps state outside its weights, or has an "
        "operation that this runtime computes differently."
    )
