"""Which environment ids a file or a server may name, given that an id can import a module."""

import shlex

from tfrl.envs import modules
from tfrl.errors import TfrlError


def check_env_id(id: str, source: object, flag: str, *, is_local: bool = True) -> None:
    """Refuses an id from `source` that would import a module which the user has not chosen.

    `flag` is what precedes the id in the command with which the user can choose it.
    """
    module = modules.module_of(id)
    if not module or module in modules.KNOWN_PACKAGES:
        return
    if not (is_local and modules.is_remembered(id)):
        reason = ", which is not one that you have trained with here" if is_local else ""
        raise TfrlError(
            f"{source} names the environment {id!r}. Making it would run the Python module "
            f"{module!r}{reason}. If you trust it, name it yourself: {flag} {shlex.quote(id)}"
        )
    modules.make_importable(id)
