"""Which environments and wrappers a file or a server may name, given that both import modules."""

import shlex
import sys
from collections.abc import Sequence

from tfrl.envs import modules
from tfrl.envs.making import EnvRecipe, find_function
from tfrl.envs.wrappers import NO_WRAPPERS, WrapperEntry, merge_wrappers, wrapper_names
from tfrl.errors import TfrlError

_UNKNOWN = ", which is not one that you have trained with here"


def check_recipe(recipe: EnvRecipe, source: object, flag: str, *, is_local: bool = True) -> None:
    """Refuses a recipe from `source` whose id or wrappers the user has not chosen."""
    check_env_id(recipe.id, source, flag, is_local=is_local)
    trusted_wrappers(recipe.wrappers, (), recipe.id, source, is_local=is_local)


def check_env_id(id: str, source: object, flag: str, *, is_local: bool = True) -> None:
    """Refuses an id from `source` that would import a module which the user has not chosen.

    `flag` is what precedes the id in the command with which the user can choose it.
    """
    module, name = modules.module_of(id), id.rpartition(":")[2]
    if not module:
        return
    if module not in modules.KNOWN_PACKAGES:
        if not (is_local and modules.is_remembered(module)):
            raise _refusal(source, id, f"Python module {module!r}", flag, is_local)
        modules.make_importable(id)
    is_function = name.isidentifier() and find_function(id)
    if is_function and not (is_local and modules.is_remembered(module, name)):
        raise _refusal(source, id, f"function {name!r}", flag, is_local)


def _refusal(source: object, id: str, code: str, flag: str, is_local: bool) -> TfrlError:
    return TfrlError(
        f"{source} names the environment {id!r}. Making it would run the {code}"
        f"{_UNKNOWN * is_local}. If you trust it, name it yourself: {flag} {shlex.quote(id)}"
    )


def trusted_wrappers(
    stored: object, given: Sequence[WrapperEntry], id: str, source: object, *, is_local: bool = True
) -> list[WrapperEntry]:
    """The wrappers `stored` in `source`, merged with those that the user has `given`.

    Refuses any that would import a module which the user has not chosen. `id` is the environment,
    which the user has named or `check_env_id` has passed.
    """
    wrappers = merge_wrappers(stored, given)
    named = {_module(name) for name in wrapper_names([x for x in given if x != NO_WRAPPERS])}
    refused = [
        name
        for name in dict.fromkeys(wrapper_names(wrappers))
        if _module(name) not in named
        and _package(name) not in modules.KNOWN_PACKAGES
        and not (is_local and modules.is_remembered(_module(name)))
        and not _comes_with(id, _module(name))
    ]
    if refused:
        flags = shlex.join(word for name in refused for word in ("--wrapper", name))
        raise TfrlError(
            f"{source} names the wrapper {refused[0]}. Applying it would run the Python module "
            f"{_module(refused[0])!r}{_UNKNOWN * is_local}. If you trust it, name it yourself, "
            f"which keeps its keywords: {flags}"
        )
    modules.make_importable(id, wrapper_names(wrappers))
    return wrappers


def _comes_with(id: str, module: str) -> bool:
    """Whether `module` is part of the environment's package, and is imported with it anyway."""
    if _package(module) != _package(modules.module_of(id)):
        return False
    modules.make_importable(id)
    find_function(id)
    return module in sys.modules


def _module(name: str) -> str:
    return name.rpartition(".")[0]


def _package(name: str) -> str:
    return name.partition(".")[0]
