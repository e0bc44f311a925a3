"""Learning curves and videos from Python, as values that a notebook shows."""

import base64
import contextlib
import dataclasses
import importlib.util
import io
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np
from PIL import Image

from tfrl.envs.groups import Env, episode_seed
from tfrl.envs.making import EnvRecipe
from tfrl.envs.stepping import PolicyLike, step_episodes
from tfrl.envs.trust import check_recipe
from tfrl.errors import TfrlError, did_you_mean
from tfrl.export.exported import ExportedPolicy
from tfrl.files import PathLike
from tfrl.reports import plots, rendering, video
from tfrl.reports.curves import Run, find_runs
from tfrl.reports.grouping import label_groups, without_copies
from tfrl.reports.summaries import summarize
from tfrl.serving.client import Client
from tfrl.settings import check_integer, signature_of

if TYPE_CHECKING:
    from keras.callbacks import History

    from tfrl.agents.core.agent import Agent

type Plottable = Agent | History | PathLike

_MAX_INLINE_BYTES = 20_000_000  # More makes a notebook slow to save and open.
_HTML = {
    ".gif": '<img src="data:image/gif;base64,{}">',
    ".svg": '<img src="data:image/svg+xml;base64,{}">',
    ".mp4": '<video controls loop muted src="data:video/mp4;base64,{}"></video>',
}


@dataclasses.dataclass(frozen=True)
class Media:
    """The contents of a picture or a video. A notebook shows it as the last value of a cell."""

    suffix: str
    data: bytes

    def __repr__(self) -> str:
        return f"<{self.suffix[1:].upper()} of {len(self.data):,} bytes>"

    def _repr_png_(self) -> tuple[bytes, dict[str, int]] | None:
        """Plots are drawn at 200 dots an inch, which is about twice a notebook's."""
        if self.suffix != ".png":
            return None
        return self.data, {"width": Image.open(io.BytesIO(self.data)).width * 3 // 5}

    def _repr_html_(self) -> str | None:
        if self.suffix not in _HTML:
            return None
        if len(self.data) > _MAX_INLINE_BYTES:
            return "This is too large to show in a notebook. Pass filepath, and open that file."
        return _HTML[self.suffix].format(base64.b64encode(self.data).decode())


def _written(write: Callable[[Path], None], filepath: PathLike | None, suffix: str) -> Media:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"media{suffix}") if filepath is None else Path(filepath)
        write(path)
        return Media(path.suffix.lower(), path.read_bytes())


def plot(
    runs: "Plottable | Sequence[Plottable] | Mapping[str, Plottable | Sequence[Plottable]]",
    *,
    metric: str | None = None,
    filepath: PathLike | None = None,
) -> Media:
    """Draws learning curves against environment steps, as `tfrl plot` does.

    Args:
        runs: An agent, for all its calls of `fit` in this process; a `History`, for one of them;
            or a run directory or log. A list holds several, of which those that differ only in
            their seed are drawn as a median with its interval. A dictionary gives them names.
        metric: A log key. By default, validation success or else validation return.
        filepath: A .png, .svg or .pdf to write as well.

    Returns:
        A picture that a notebook shows. Its `data` are the file's bytes.

    Raises:
        TfrlError: If no epoch has ended, or none has logged `metric`.
    """
    if filepath is not None and Path(filepath).suffix.lower() not in plots.FORMATS:
        raise TfrlError(f"filepath must end in {', '.join(plots.FORMATS)}; got {filepath}.")
    found: list[Run] = []
    for name, given in runs.items() if isinstance(runs, Mapping) else [(None, runs)]:
        for one in given if isinstance(given, list | tuple) else [given]:
            found += [
                run if name is None else dataclasses.replace(run, agent=str(name))
                for run in _runs(one, metric, number=len(found) + 1)
            ]
    summaries = summarize(without_copies(label_groups(found)), "env_steps", metric, "median")
    return _written(lambda path: plots.draw(summaries, "env_steps", path), filepath, ".png")


def _runs(source: object, metric: str | None, number: int) -> Iterator[Run]:
    if isinstance(source, str | os.PathLike):
        yield from find_runs(Path(source).expanduser(), metric)
        return
    from tfrl.agents.core.agent import Agent  # Before Keras, so that TensorFlow loads quietly.

    # isort: split
    from keras.callbacks import History

    agent = source.model if isinstance(source, History) else source
    if not isinstance(agent, Agent):
        raise TfrlError(
            f"tfrl.plot takes agents, what their `fit` returned, and paths; got {source!r}."
        )
    rows = list(agent._run.epoch_logs.values())
    keys = dict.fromkeys(key for row in rows for key in row)
    logs = {key: [row.get(key, np.nan) for row in rows] for key in keys}
    logs = source.history if isinstance(source, History) else logs
    name = type(agent).__name__
    if not logs:
        raise TfrlError(
            f"This {name} has finished no epoch in this process, so it has no curve. Call `fit` "
            "with a smaller steps_per_epoch, or plot the directory of its run."
        )
    if metric is not None and metric not in logs:
        hint = did_you_mean(metric, logs) or f" It logs {', '.join(logs)}."
        raise TfrlError(f"This {name} has not logged {metric!r}.{hint}")
    wanted = [key for key, values in logs.items() if np.asarray(values[0]).dtype.kind in "biuf"]
    columns = {key: np.array(logs[key], float) for key in wanted if np.ndim(logs[key][0]) == 0}
    recipe = agent.provenance.env
    task = recipe.id if recipe else agent.provenance.env_id
    settings = agent.hyperparameters.model_dump(mode="json")
    settings |= {"env_args": {}, "wrappers": []}
    if recipe:
        stored = recipe.to_config()
        settings |= {"env_args": stored["args"], "wrappers": stored.get("wrappers", [])}
    yield Run(Path(f"{name} {number}"), task, name, columns, settings, agent.seed)


def play(
    policy: PolicyLike,
    env: str | Env | Callable[..., Env] | None = None,
    *,
    episodes: int = 1,
    seed: int = 0,
    filepath: PathLike | None = None,
) -> Media:
    """Films a policy's episodes, as `tfrl play --video` does.

    Args:
        policy: An agent, what `tfrl.load` returns, or a function from observation to action.
        env: An id, an environment with `render_mode="rgb_array"`, or a function that makes one.
            A function that has the parameter `render_mode` is given it. By default, the id that
            the policy was trained on, with its arguments and wrappers.
        episodes: How many to film.
        seed: The episodes' random seed.
        filepath: An .mp4 or a .gif to write as well.

    Returns:
        A video that a notebook shows: an MP4, or a GIF without the "video" extra. Its `data` are
        the file's bytes.

    Raises:
        TfrlError: If there is no environment to make, or it cannot render.
    """
    episodes, root = check_integer("episodes", episodes, 1), episode_seed(seed)
    if filepath is not None:
        video.check_format(Path(filepath))
    suffix = ".mp4" if importlib.util.find_spec("imageio_ffmpeg") else ".gif"
    with _opened(_trained_on(policy) if env is None else env) as one:
        moments = step_episodes(policy, one, episodes, root)
        return _written(lambda path: video.record(one, moments, path), filepath, suffix)


def _trained_on(policy: PolicyLike) -> EnvRecipe:
    provenance = getattr(policy, "provenance", None)
    recipe = policy._env if isinstance(policy, ExportedPolicy) else provenance and provenance.env
    if not isinstance(recipe, EnvRecipe):
        raise TfrlError("The policy was not trained on an environment id, so pass `env`.")
    try:
        check_recipe(recipe, "The policy", "--env", is_local=not isinstance(policy, Client))
    except TfrlError as error:
        error.add_note("In Python, pass env=lambda **k: tfrl.make_env(ID, wrappers=[...], **k).")
        raise
    return recipe


@contextlib.contextmanager
def _opened(env: str | Env | Callable[..., Env]) -> Iterator[Env]:
    """An instance belongs to the caller, and stays open."""
    with contextlib.ExitStack() as stack:
        if isinstance(env, str | EnvRecipe):
            yield stack.enter_context(
                rendering.renderable(EnvRecipe(env) if isinstance(env, str) else env)
            )
            return
        made = env
        if not isinstance(env, gym.Env) and callable(env):
            made = env(render_mode="rgb_array") if _takes_render_mode(env) else env()
            stack.callback(getattr(made, "close", lambda: None))
        if not isinstance(made, gym.Env):
            raise TfrlError(f"tfrl.play films one gymnasium.Env; got {made!r}.")
        rendering.prepare(made)
        yield made


def _takes_render_mode(function: Callable[..., object]) -> bool:
    try:
        signature_of(function).bind_partial(render_mode="rgb_array")
    except TypeError, ValueError:
        return False
    return True
