"""The progress bar, and the line that closes each epoch."""

import collections
import contextlib
import importlib.util
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Never

import keras
from tqdm import tqdm

from tfrl.errors import TfrlError
from tfrl.training.logs import Logs

_BAR = "{desc} {percentage:3.0f}%|{bar}| {rate_noinv_fmt}, {remaining} left{postfix}"
_WIDGET = _BAR.replace("|{bar}|", "{bar}")
_RECENT_ROUNDS = 10


def progress_callbacks(verbose: int | str) -> list[keras.callbacks.Callback]:
    """As in Keras: 0 is silent, 1 has a bar, 2 has a line an epoch; "auto" suits the output."""
    if verbose not in ("auto", 0, 1, 2):
        raise TfrlError(f'verbose must be "auto", 0, 1 or 2; got {verbose!r}.')
    if verbose == "auto":
        verbose = 1 if sys.stdout.isatty() or _in_notebook() else 2
    return [Progress(show_bar=verbose == 1)] if verbose else []


@contextlib.contextmanager
def closing_bars(callbacks: Sequence[keras.callbacks.Callback]) -> Iterator[None]:
    """After an error or an interrupt, no `on_train_end` does that."""
    try:
        yield
    finally:
        for callback in callbacks:
            if isinstance(callback, Progress):
                callback.on_train_end()


def _in_notebook() -> bool:
    """Whether a Jupyter kernel runs this. Importing ipykernel, as some packages do, starts none."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _new_bar(total: int, is_shown: bool) -> tqdm[Never]:
    """The whole run's speed, validation included, predicts its end best, hence no smoothing."""
    if is_shown and _in_notebook() and importlib.util.find_spec("ipywidgets"):
        from tqdm.notebook import tqdm_notebook

        return tqdm_notebook(
            total=total, unit=" steps", bar_format=_WIDGET, mininterval=0.25, smoothing=0
        )
    return tqdm(
        total=total,
        unit=" steps",
        bar_format=_BAR,
        file=sys.stdout,
        leave=False,
        dynamic_ncols=True,
        mininterval=0.25,
        smoothing=0,
        delay=0 if is_shown else math.inf,
    )


class Progress(keras.callbacks.Callback):
    rank_zero_only = True

    def __init__(self, show_bar: bool) -> None:
        super().__init__()
        self._show_bar, self._has_bar = show_bar, False
        self._recent: collections.deque[dict[str, float]] = collections.deque(maxlen=_RECENT_ROUNDS)

    def on_train_begin(self, logs: object = None) -> None:
        self._has_bar = False

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        if not self._has_bar:  # Only now is it known how many steps a resumed run has left.
            self._has_bar, self._clock = True, self.params["clock"]
            self._total: int = self.params["total_steps"]
            self._first_step = getattr(self.model, self._clock)
            self._bar = _new_bar(self._total, self._show_bar)
        self._epoch = f"Epoch {epoch + 1}/{self.params['epochs']}"
        self._bar.set_description_str(self._epoch, refresh=False)

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        if "episode_return" in logs:
            self._recent.append(logs)
            keys = [key for key in ("episode_return", "success_rate") if key in self._recent[0]]
            means: dict[str, float] = {
                k: sum(one[k] for one in self._recent) / len(self._recent) for k in keys
            }
            self._bar.set_postfix_str(f"training {_scores(means, '')}", refresh=False)
        self._bar.update(min(logs[self._clock] - self._first_step, self._total) - self._bar.n)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        bar = self._bar
        left = bar.format_dict["elapsed"] * (self._total - bar.n) / max(bar.n, 1)
        parts = [
            f"{self._epoch}: {logs[self._clock]:,.0f} steps",
            f"{logs['steps_per_second']:,.0f} steps/s, {tqdm.format_interval(left)} left",
        ]
        if "episode_return" in logs:
            parts.append(f"training {_scores(logs, '')}")
        else:
            held_out = f", held out {logs['val_loss']:.4g}" if "val_loss" in logs else ""
            parts.append(f"loss {logs['loss']:.4g}{held_out}")
        if "val_episode_return" in logs:
            parts.append(f"validation {_scores(logs, 'val_')}")
        if self._show_bar:
            bar.clear()
        with contextlib.suppress(BrokenPipeError):  # No run is worth ending for lack of a reader.
            print(" | ".join(parts), flush=True)

    def on_train_end(self, logs: object = None) -> None:
        if self._has_bar:
            self._has_bar = False
            self._bar.close()


def _scores(logs: dict[str, float], prefix: str) -> str:
    if math.isnan(logs[f"{prefix}episode_return"]):
        return "has no finished episode"
    text = f"return {logs[f'{prefix}episode_return']:.4g}"
    success = logs.get(f"{prefix}success_rate")
    return text if success is None else f"{text}, success {success:.2f}"
