"""The losses that Keras layers bring with them: regularisers, and whatever they give `add_loss`.

A layer's own `losses` will not do. They are those of its last call, which in a train step may
have been for a target, or for another network's update.
"""

import collections
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

import keras
import tensorflow as tf

from tfrl.ops import internals

type Layer = keras.layers.Layer
_CALLS_KEPT = 16  # Of each layer. More than a train step makes between a tape and its descent.


class _History(threading.local):
    def __init__(self) -> None:
        # Each outermost call that reached the layer, with the losses that it added.
        self.calls = collections.deque[tuple[object, list[tf.Tensor]]](maxlen=_CALLS_KEPT)
        # For each reading of its `losses`, a tensor that the tapes then open have recorded.
        self.readings = collections.deque[tf.Tensor](maxlen=_CALLS_KEPT)


class _Recorder:
    """Stands in for one layer's `add_loss`."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.history = layer, _History()
        internals.on_reading_losses(layer, self._note_reading)

    @classmethod
    def of(cls, layer: Layer) -> _Recorder:
        if not isinstance(recorder := vars(layer).get("add_loss"), cls):
            recorder = vars(layer)["add_loss"] = cls(layer)
        return recorder

    def __call__(self, loss: object) -> None:
        type(self.layer).add_loss(self.layer, loss)
        calls, call = self.history.calls, internals.outermost_call()
        if not calls or call is None or calls[-1][0] is not call:
            calls.append((call, []))
        calls[-1][1].extend(tf.nest.flatten(loss))

    def _note_reading(self) -> None:
        self.history.readings.extend(tf.identity(x.value) for x in self.layer.trainable_weights[:1])

    def losses(self, is_recorded: Callable[[tf.Tensor], bool]) -> list[tf.Tensor]:
        """Those of its last call under the tape; all, if they were added outside any call."""
        found: list[tf.Tensor] = []
        for call, losses in reversed(self.history.calls):
            found += filter(is_recorded, losses)
            if found and call is not None:
                break
        return found


class LayerLosses:
    """Finds the layer losses of an agent that belong to one step of its optimizers."""

    def __init__(self, agent: Layer, names: Iterable[str]) -> None:
        """`names` are those under which losses can be logged."""
        self._agent = agent
        self._recorders = [_Recorder.of(layer) for layer in internals.all_layers(agent)]
        # Variables, as a step may be taken within a loop or a branch.
        self._latest = {name: tf.Variable(0.0, trainable=False) for name in names}
        self._logged: set[str] = set()

    def added_to(
        self,
        loss: tf.Tensor,
        tape: tf.GradientTape,
        variables: Sequence[keras.Variable],
        log_as: str | None = None,
    ) -> tf.Tensor:
        """`loss`, with those of the layers that `variables` belong to added on `tape`."""
        regularized = {id(x): x for x in variables if getattr(x, "regularizer", None)}
        active = [recorder for recorder in self._recorders if recorder.history.calls]
        if not regularized and not active:
            return loss
        with internals.recording(tape) as is_recorded:
            # A train step that reads a layer's `losses` under the tape counts them itself.
            read = [x.layer for x in self._recorders if any(map(is_recorded, x.history.readings))]
            counted = {id(x) for layer in read for x in internals.all_layers(layer) + layer.weights}
            trained = {id(x) for x in _trained_layers(self._agent, set(map(id, variables)))}
            found = [x.regularizer(x) for key, x in regularized.items() if key not in counted]
            for recorder in active:
                if id(recorder.layer) in trained - counted:
                    found += recorder.losses(is_recorded)
            if not found:
                return loss
            total = tf.add_n([tf.reduce_sum(tf.cast(x, tf.float32)) for x in found])
            loss = tf.reduce_sum(loss) + total
        if log_as is not None:
            self._logged.add(log_as)
            self._latest[log_as].assign(total)
        return loss

    def logged_with(self, loss: tf.Tensor) -> tf.Tensor:
        """At the end of a train step: its `loss`, plus the layer losses that it descended."""
        for name in sorted(self._logged):
            loss += self._latest[name]
            self._latest[name].assign(0.0)
        return loss


def _trained_layers(agent: Layer, variable_ids: set[int]) -> Iterator[Layer]:
    """A layer with no trainable weights goes with the network around it; a target, with none."""

    def within(layer: Layer, is_trained: bool) -> Iterator[Layer]:
        for inner in internals.sublayers(layer):
            own = {id(variable) for variable in inner.trainable_weights}
            is_inner_trained = bool(own & variable_ids) if own else is_trained
            if is_inner_trained:
                yield inner
            yield from within(inner, is_inner_trained)

    yield agent
    yield from within(agent, False)
