"""The `tfrl` command. A command's module is imported only when it runs, so help is instant."""

import importlib
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

from tfrl.cli.output import guarded_streams
from tfrl.cli.parser import make_parser
from tfrl.distribute import launching
from tfrl.envs.credentials import register_argv_secrets
from tfrl.envs.modules import make_importable
from tfrl.errors import TfrlError, TfrlWarning, WorkerLost, is_from_environment

_NOISY_PACKAGES = {"tensorflow", "keras", "tf_keras", "gymnasium", "gymnasium_robotics", "pygame"}


def _show_warning(
    message: Warning | str, category: type[Warning], filename: str, *_: object, **__: object
) -> None:
    if issubclass(category, TfrlWarning) or not _NOISY_PACKAGES & set(Path(filename).parts):
        print(f"tfrl: warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    register_argv_secrets(words)
    with guarded_streams(), warnings.catch_warnings():
        warnings.showwarning = _show_warning
        if not sys.warnoptions:
            warnings.simplefilter("default", TfrlWarning)
        arguments = make_parser().parse_args(words)
        arguments.argv = words
        is_worker = launching.init_child()
        make_importable(getattr(arguments, "env", None) or "")
        try:
            return importlib.import_module(f"tfrl.cli.{arguments.module}").run(arguments) or 0
        except Exception as error:
            if is_worker and isinstance(error, WorkerLost):  # Its launcher names the cause.
                return launching.LOST
            return _report(error)
        except KeyboardInterrupt:
            print("tfrl: interrupted", file=sys.stderr)
            return 130


def _report(error: Exception) -> int:
    """Prints the error while secrets are still redacted, and returns the exit status."""
    if is_from_environment(error) or not isinstance(error, TfrlError | OSError):
        traceback.print_exception(error)
        return 1
    print(f"tfrl: error: {error}", file=sys.stderr)
    return 2 if isinstance(error, TfrlError) else 1
