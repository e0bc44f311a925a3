"""Every command's flags. `run` in the module that a command names gets them as parsed."""

import argparse
from collections.abc import Callable
from pathlib import Path

from tfrl import __version__

_AddArgument = Callable[..., argparse.Action]
_AddCommand = Callable[[str, str, str], _AddArgument]  # From its name, its module and its help.
_PAIRS: dict[str, object] = {"action": "append", "default": [], "metavar": "KEY=VALUE"}


class _Once(argparse.Action):
    """Refuses a repeated flag, of which argparse would silently keep the last value."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        given = vars(namespace).setdefault("given_flags", set())
        if self.dest in given:
            parser.error(f"{option_string} is given twice. Keep one.")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tfrl", description="Train, score and export policies.")
    parser.add_argument("--version", action="version", version=f"tfrl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, text: str) -> _AddArgument:
        subparser = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        subparser.set_defaults(module=module)
        subparser.register("action", None, _Once)
        return subparser.add_argument

    for add_commands in (_training, _scoring, _serving, _setting_up):
        add_commands(command)
    return parser


def _training(command: _AddCommand) -> None:
    add = command("train", "train", "Train an agent, and export its best policy.")
    add("env", nargs="?", metavar="ENV", help="a Gymnasium id, module:Id or module:function")
    add("--agent", metavar="NAME", help="one of those in `tfrl list` (default: chosen for ENV)")
    add("--steps", metavar="N", help="environment steps, or updates on --data (default: preset)")
    _add_data(add, "learn from this data; ENV then gives the spaces, and validates")
    add("--seed", metavar="S", help="the random seed (default: 0)")
    add("--seeds", nargs="+", metavar="S", help="one run per seed, in parallel, in DIR/seedS")
    add("--out", type=Path, metavar="DIR", help="the run directory (default: a new one in runs/)")
    add("--config", type=Path, metavar="FILE", help="settings in YAML or JSON")
    add("--set", **_PAIRS, help="override a setting; `tfrl list AGENT` shows them")
    _add_env_arguments(add)
    _add_info_keys(add)
    _add_init(add)
    add("--track", choices=["mlflow", "wandb", "none"], help="send the settings and logs there")
    add("--resume", action="store_true", help="continue from the checkpoint in --out, if any")
    add("--workers", metavar="N", help="processes that average their gradients (default: 1)")
    add("--hosts", metavar="NAME:N,...", help="start the workers on these machines, through ssh")
    add(
        "--send",
        **_PAIRS | {"metavar": "VARIABLE"},
        help="an environment variable to pass to --hosts",
    )

    add = command("tune", "tune", "Search for better settings, and test them on fresh seeds.")
    add("env", nargs="?", metavar="ENV", help="a Gymnasium id, module:Id or module:function")
    add("--out", type=Path, required=True, metavar="DIR", help="the study's directory")
    add("--trials", metavar="N", help="the trials in all, also over restarts (default: 30)")
    add("--agent", metavar="NAME", help="one of those in `tfrl list` (default: chosen for ENV)")
    add("--steps", metavar="N", help="environment steps in a trial (default: the preset's)")
    add("--ranges", type=Path, metavar="FILE", help="what to search (default: the agent's ranges)")
    add("--range", **_PAIRS | {"metavar": "KEY=RANGE"}, help="the same: LOW..HIGH, or [A,B,C]")
    add("--config", type=Path, metavar="FILE", help="the defaults to start from, in YAML or JSON")
    add("--set", **_PAIRS, help="fix a setting in every trial")
    _add_env_arguments(add)
    _add_info_keys(add)
    _add_init(add)
    add("--metric", metavar="KEY", help="a validation score (default: success, or else return)")
    add("--minimize", action="store_true", help="lower values of --metric are better")
    add("--jobs", default=1, metavar="N", help="trials that run side by side (default: 1)")
    add("--seed", metavar="S", help="decides the trials and their seeds (default: 0)")
    add("--confirm-seeds", metavar="N", help="fresh seeds for testing the winner (default: 5)")
    add("--no-pruning", action="store_true", help="train every trial to its end")
    add("--resume", action="store_true", help="take what is not given from the study in --out")


def _scoring(command: _AddCommand) -> None:
    def policy_command(name: str, text: str, episodes: int) -> _AddArgument:
        add = command(name, name, text)
        kinds = "a run, a .keras file, an export, a server's URL, or module:function"
        if name == "evaluate":
            add("paths", nargs="+", metavar="PATH", help=f"{kinds}; several are compared")
        else:
            add("path", metavar="PATH", help=kinds)
        add("--env", metavar="ID", help="the environment (default: the one it was trained on)")
        _add_env_arguments(add)
        add(
            "--episodes",
            default=episodes,
            metavar="N",
            help=f"episodes to run (default: {episodes})",
        )
        add("--seed", default=0, metavar="S", help="the episodes' random seed (default: 0)")
        return add

    add = policy_command("evaluate", "Score or compare policies on held-out episodes.", 100)
    _add_scenario(add)
    _add_info_keys(add)
    add("--table", type=Path, metavar="FILE", help="write a row for each episode, as CSV")
    _add_data(add, "estimate the return from this data, in place of playing")
    add("--json", action="store_true", help="print one JSON object")

    add = policy_command("play", "Show a policy in a window, or record a video.", 3)
    _add_scenario(add)
    add("--video", type=Path, metavar="FILE", help="write an .mp4 or a .gif, with no window")

    add = policy_command("record", "Save a policy's episodes as a Minari dataset.", 100)
    add("--out", type=Path, required=True, metavar="DIR", help="a new directory")

    add = command("plot", "plot", "Draw learning curves across seeds, and print a table.")
    add("runs", nargs="+", metavar="[NAME=]RUN", help="a run, a folder of runs, or a CSV log")
    add("--out", type=Path, metavar="FILE", help="a .png, .svg or .pdf; without it, only the table")
    add("--metric", metavar="KEY", help="a log key (default: validation success, or else return)")
    add("--x", choices=["steps", "time"], default="steps", help="the x axis (default: steps)")
    add(
        "--statistic",
        choices=["median", "iqm"],
        default="median",
        help="across seeds: the median (default), or the interquartile mean",
    )


def _serving(command: _AddCommand) -> None:
    add = command(
        "export", "export", "Verify a policy, and write it for TF Serving, ONNX Runtime or LiteRT."
    )
    add("path", type=Path, metavar="PATH", help="a run, a .keras file, or a SavedModel to convert")
    add(
        "--format",
        metavar="NAME",
        help="tf_saved_model (the default), onnx or litert; --to X.onnx or X.tflite implies it",
    )
    add(
        "--to",
        type=Path,
        metavar="PATH",
        help="the folder of versions (default: savedmodel/), or the ONNX or LiteRT file",
    )
    add("--env", metavar="ID", help="where it must be no worse than the served version")
    _add_env_arguments(add)
    add("--episodes", metavar="N", help="episodes for that comparison (default: 50)")
    add("--force", action="store_true", help="publish even if it is worse, or has other spaces")

    def release_command(name: str, text: str) -> _AddArgument:
        add = command(name, "releases", text)
        add("directory", type=Path, metavar="DIR", help="a folder of published versions")
        return add

    release_command("versions", "List a model's published versions, their scores and labels.")

    add = release_command("label", "Point a label, such as stable or canary, at a version.")
    add("name", metavar="LABEL", help="clients reach it at /labels/LABEL")
    add("version", nargs="?", metavar="VERSION", help="a number (default: the served version)")
    add("--remove", action="store_true", help="remove the label")
    add("--force", action="store_true", help="even to a version with other spaces or inputs")

    add = release_command("rollback", "Serve an earlier version again.")
    add("--to", metavar="VERSION", help="a number (default: the one before the served version)")
    add("--force", action="store_true", help="even to a version with other spaces or inputs")

    add = release_command("prune", "Delete old versions, except labelled and pinned ones.")
    add("--keep", required=True, metavar="N", help="how many of the newest versions to keep")


def _setting_up(command: _AddCommand) -> None:
    add = command("check", "check", "Test an environment for faults that would prevent learning.")
    add("env", metavar="ENV", help="a Gymnasium id, module:Id or module:function")
    _add_env_arguments(add)

    add = command("install-horovod", "install_horovod", "Build Horovod, for several workers.")
    add("--no-mpi", action="store_true", help="build with Gloo only, even if MPI is installed")
    add("--rebuild", action="store_true", help="ignore the cached wheel")

    add = command("list", "listing", "List the agents and presets, or one agent's settings.")
    add("agent", nargs="?", metavar="AGENT", help="show this agent's settings")


def _add_env_arguments(add: _AddArgument) -> None:
    add("--env-arg", **_PAIRS, help="a keyword argument for the environment")
    secret = _PAIRS | {"metavar": "KEY=VARIABLE"}
    add(
        "--env-secret",
        **secret,
        help="the same, read from an environment variable and never stored",
    )
    add(
        "--wrapper",
        **_PAIRS | {"metavar": "NAME"},
        help="a gymnasium.Wrapper's dotted name, or 'NAME: {KEY: VALUE}'; innermost first",
    )


def _add_data(add: _AddArgument, text: str) -> None:
    add("--data", metavar="PATH", help=f"{text}: Minari, .npz, .hdf5, .csv or .parquet")
    add(
        "--column",
        **_PAIRS | {"metavar": "ROLE=NAME,..."},
        help="a table's columns of observations, actions, reward, episode or terminal",
    )


def _add_info_keys(add: _AddArgument) -> None:
    add(
        "--info-key",
        **_PAIRS | {"metavar": "KEY=HOW"},
        help="report info[KEY], reduced over each episode by sum, last or mean",
    )


def _add_init(add: _AddArgument) -> None:
    add("--init", metavar="PATH", help="fine-tune: start from this run or .keras file")
    add("--reset-reward-scale", action="store_true", help="with --init: rewards have new units")


def _add_scenario(add: _AddArgument) -> None:
    add("--seeds", nargs="+", metavar="S", help="each episode's own seed, in place of --seed")
    add("--option", **_PAIRS, help="an entry of the `options` that each `reset` gets")
