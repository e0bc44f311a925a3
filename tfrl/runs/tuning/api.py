"""`tfrl.tune`, and what it shares with `tfrl tune`: the checks, and the order of the work."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pydantic_core

from tfrl.configs import read_mapping, to_yaml
from tfrl.distribute.place import place
from tfrl.envs.modules import make_importable
from tfrl.errors import TfrlError
from tfrl.files import PathLike
from tfrl.runs import config as configs
from tfrl.runs.planning import Plan, Request, make_plan
from tfrl.runs.tuning.result import Tuning
from tfrl.runs.values import parse_number
from tfrl.settings import Config, differences

if TYPE_CHECKING:
    from tfrl.runs.tuning.space import Space

_DEFAULTS: Config = {"trials": 30, "confirm_seeds": 5, "metric": None, "minimize": False}
_FEWEST_EPOCHS = 5  # A trial can be pruned only after an epoch.
_MOST_JOBS = 1024


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """As `tune` describes them. Numbers may be text. None is the stored value, or the default."""

    trials: int | str | None = None
    ranges: Mapping[str, object] | None = None
    metric: str | None = None
    minimize: bool | None = None
    jobs: int | str = 1
    confirm_seeds: int | str | None = None
    prune: bool = True
    verbose: bool = True


def tune(
    env: str,
    *,
    out: PathLike,
    trials: int = 30,
    agent: str | None = None,
    steps: int | None = None,
    ranges: Mapping[str, object] | PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    config: PathLike | None = None,
    metric: str | None = None,
    minimize: bool = False,
    jobs: int = 1,
    seed: int | None = None,
    confirm_seeds: int = 5,
    prune: bool = True,
    verbose: bool = True,
) -> Tuning:
    """Searches for better settings with Optuna, and tests the winner on fresh seeds.

    It writes `best.yaml` into `out`, for `tfrl train --config`. Called again with the same `out`,
    it continues the study. It needs the `tune` extra.

    Args:
        env: A Gymnasium id, `"module:Id"` or `"module:function"`.
        out: The study's directory.
        trials: How many the study has in all, those of earlier calls included.
        agent: A name from `tfrl list`. By default, the one that `tfrl train` chooses.
        steps: Environment steps in each trial. By default, those of `tfrl train`.
        ranges: For each setting, `"LOW..HIGH"`, `{"low": 1e-4, "high": 1e-2, "log": True}` or a
            list of choices; or a file that holds them. They replace the agent's own ranges.
        settings: What is fixed in every trial: any key of a config, such as `gamma`, `env_args`,
            `wrappers`, `info_keys`, or `init` to tune a fine-tuning.
        config: A config file, whose settings are the defaults that the search starts from.
        metric: A validation score, without `val_`. By default `success_rate` where the environment
            reports success, and otherwise `episode_return`.
        minimize: Whether lower values of `metric` are better.
        jobs: How many trials run side by side, each in a process of its own.
        seed: Decides the trials and all their seeds. By default, 0.
        confirm_seeds: On how many fresh seeds the winner and the defaults are trained.
        prune: Whether to stop a trial that falls behind the median of the finished ones.
        verbose: Whether to print a line for each trial, and the result.
    """
    if not isinstance(env, str):
        raise TfrlError(
            f"`tune` needs a name that best.yaml can hold; got {env!r}. Give an id from "
            "`gymnasium.register`, or 'module:function'."
        )
    make_importable(env)
    fixed = {k: x if k == "env_args" else _plain(k, x) for k, x in (settings or {}).items()}
    file = None if config is None else Path(config)
    request = Request(env=env, agent=agent, steps=steps, seed=seed, settings=fixed, config=file)
    if isinstance(ranges, Mapping):
        written: Config | None = {name: _plain(name, one) for name, one in ranges.items()}
    else:
        written = None if ranges is None else read_ranges(Path(ranges))
    options = Options(
        trials=trials,
        ranges=written,
        metric=metric,
        minimize=minimize,
        jobs=jobs,
        confirm_seeds=confirm_seeds,
        prune=prune,
        verbose=verbose,
    )
    return run_study(request, Path(out), options)


def _plain(name: str, value: object) -> object:
    """As a config would hold it: tuples and arrays become lists, and a `Linear` a mapping."""

    def as_list(item: object) -> object:
        if not hasattr(item, "tolist"):
            raise TfrlError(f"{name} must be what a config file can hold; got {item!r}.")
        return item.tolist()

    return pydantic_core.to_jsonable_python(value, fallback=as_list)


def read_ranges(path: Path) -> Config:
    if not path.is_file():
        raise TfrlError(f"There is no file of ranges at {path}.")
    return read_mapping(path)


def run_study(request: Request, folder: Path, options: Options) -> Tuning:
    """With `request.resume`, what is not given is that of the study in `folder`."""
    try:
        from tfrl.runs.tuning import files
    except ImportError as error:
        raise TfrlError(
            f"Tuning needs Optuna: {error}. In tfrl's clone, run: pip install '.[tune]'"
        ) from None
    files.check_usable(folder)
    stored = files.stored_terms(folder)
    terms = _DEFAULTS | {key: stored[key] for key in _DEFAULTS if request.resume and stored}
    terms |= {key: value for key in _DEFAULTS if (value := getattr(options, key)) is not None}
    terms["trials"] = parse_number("trials", terms["trials"], 1)
    terms["confirm_seeds"] = parse_number("confirm_seeds", terms["confirm_seeds"], 2)
    if (jobs := parse_number("jobs", options.jobs, 1)) > _MOST_JOBS:
        raise TfrlError(f"jobs must be at most {_MOST_JOBS:,}; got {jobs:,}.")
    ranges = options.ranges
    if request.resume and stored:
        seed = stored["seed"] if request.seed is None else request.seed
        config = request.config or folder / files.DEFAULTS
        request = dataclasses.replace(request, config=config, seed=seed)
        ranges = stored["ranges"] if ranges is None else ranges
    plan = _plan(request)
    terms["metric"] = _checked_metric(terms["metric"], terms["minimize"], plan)

    from tfrl.runs.tuning.jobs import runner
    from tfrl.runs.tuning.space import Space
    from tfrl.runs.tuning.study import Study

    space = Space(plan, ranges, list(_dotted(request.settings)))
    terms |= files.shared_run(plan) | {"seed": plan.run["seed"], "defaults": space.defaults}
    terms["ranges"] = {name: one.to_config() for name, one in space.ranges.items()}
    to_yaml(terms)  # What best.yaml could not hold is refused now.
    terms = json.loads(json.dumps(terms))
    _refuse_other_terms(stored, terms, folder)

    def say(text: str) -> None:
        if options.verbose:
            print(text, flush=True)

    with files.open_study(folder, terms) as database, runner(jobs) as run:
        files.write_config(folder / files.DEFAULTS, plan, "What the study compares with.")
        files.write_yaml(folder / files.RANGES, terms["ranges"], "What the study searches.")
        say(_introduction(space, terms["trials"], folder))
        study = Study(database, space, folder, run, say)
        study.search(terms["trials"], options.prune)
        result = study.confirm(study.choose_winner(), terms["confirm_seeds"])
        best = space.plan_with(result.winner if result.keeps_winner else {})
        kept = "These are its settings." if result.keeps_winner else "These are the defaults."
        files.write_config(result.config, best, f"{result.verdict()} {kept}")
    say(f"\n{result}")
    return result


def _plan(request: Request) -> Plan:
    plan = make_plan(dataclasses.replace(request, folder=None, resume=False))
    run = plan.run
    if run["workers"] > 1 or place().size > 1:
        raise TfrlError(
            "A trial has one worker. To use more cores, run trials at once with --jobs."
        )
    if plan.env is None:
        raise TfrlError("Trials are scored by playing, so name an environment beside the data.")
    if not run["validation_episodes"]:
        raise TfrlError("Trials are scored by validation, so validation_episodes cannot be 0.")
    from_file = configs.read(request.config).settings if request.config else {}
    if "steps_per_epoch" not in {*request.settings, *from_file}:
        shorter = math.ceil(run["steps"] / _FEWEST_EPOCHS)
        run["steps_per_epoch"] = min(run["steps_per_epoch"], shorter)
    return plan


def _checked_metric(metric: str | None, minimize: bool, plan: Plan) -> str | None:
    known = ["episode_return", "episode_return_std", "episode_length", "success_rate"]
    known += [f"info_{key}" for key in plan.run["info_keys"]]
    if metric is None and minimize:
        raise TfrlError("Name the metric that is to be minimised, such as episode_length.")
    if metric is not None and metric.removeprefix("val_") not in known:
        raise TfrlError(
            f"Unknown metric {metric!r}. Choose one of {', '.join(known)}. For info_KEY, add KEY "
            "to info_keys."
        )
    return metric and metric.removeprefix("val_")


def _dotted(settings: Mapping[str, object]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from (f"{name}.{inner}" for inner in _dotted(value))
        else:
            yield name


def _refuse_other_terms(stored: Config, terms: Config, folder: Path) -> None:
    if not stored:
        return
    free = ("trials", "confirm_seeds", "track", "defaults", "ranges")
    absent = dict.fromkeys(stored | terms)
    changes = differences(absent | stored, absent | terms, free)
    changes += differences(stored["defaults"], terms["defaults"], ("vectorization",))
    if not changes and stored["ranges"] != terms["ranges"]:
        old, new = stored["ranges"], terms["ranges"]
        changes = [f"the range of {name}" for name in old | new if old.get(name) != new.get(name)]
    if changes:
        raise TfrlError(
            f"{folder} holds a study whose trials could not be compared with these. It differs in "
            f"{'; '.join(changes)}. Continue it with --resume alone, or choose another --out."
        )


def _introduction(space: "Space", trials: int, folder: Path) -> str:
    run, width = space.plan.run, max(map(len, space.ranges))
    head = f"Tuning {run['agent']} on {run['env']}: {trials} trials of {run['steps']:,} steps"
    lines = (f"  {name:<{width}}  {one}" for name, one in space.ranges.items())
    return "\n".join([f"{head}, into {folder}", *lines])
