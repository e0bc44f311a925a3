"""Writes `agents/__init__.pyi`, through which editors and type checkers see the hyperparameters.

Run `make stubs` after changing one. A test fails while the file is out of date.
"""

import inspect
import re
import textwrap
from pathlib import Path

from tfrl import agents
from tfrl.agents.core.agent import Agent

PATH = Path(agents.__file__).with_suffix(".pyi")

_HEADER = '''\
# Generated from each agent's Hyperparameters by `make stubs`. Do not edit.
"""{summary}"""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, Self

from keras.layers import Layer

{imports}
from tfrl.data.sources import Data, InMemory
from tfrl.data.table import Table
from tfrl.envs.opening import EnvLike
from tfrl.envs.spaces import Space
from tfrl.memory.hindsight import Hindsight
from tfrl.settings import Linear

__all__ = {names}
'''
_CLASS = '''
class {name}(_{name}):
    """{doc}
    """
    def __init__(
        self, observation_space: Space, action_space: Space, *,
{constructor}
    ) -> None: ...
    @classmethod
    def for_env(  # type: ignore[override]
        cls, env: EnvLike, *,
{for_env}
    ) -> Self: ...
'''
_FOR_DATA = """\
    @classmethod
    def for_data(  # type: ignore[override]
        cls, data: Data, observation_space: Space | None = None,
        action_space: Space | None = None, *,
{keywords}
    ) -> Self: ...
"""


def _keywords(signature: inspect.Signature) -> str:
    """Several to a line, with the modules left out of the types."""
    named = [x for x in signature.parameters.values() if x.kind is x.KEYWORD_ONLY]
    lines = [""]
    for parameter in named:
        text = re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])", "", str(parameter)).replace("Ellipsis", "...")
        if len(lines[-1]) + len(text) > 90:
            lines.append("")
        lines[-1] += f"{text}, "
    return textwrap.indent("\n".join(line.rstrip() for line in lines if line), " " * 8)


def _class(agent: type[Agent]) -> str:
    overrides = _keywords(inspect.signature(agent.for_env))
    text = _CLASS.format(
        name=agent.__name__,
        doc=textwrap.indent(str(agent.__doc__), " " * 4).strip(),
        constructor=_keywords(inspect.signature(agent)),
        for_env=overrides,
    )
    return text + _FOR_DATA.format(keywords=overrides) * hasattr(agent, "for_data")


def stubs() -> str:
    classes = [getattr(agents, name) for name in agents.__all__]
    imports = (f"from {x.__module__} import {x.__name__} as _{x.__name__}" for x in classes)
    names = textwrap.fill(repr(agents.__all__), 88, subsequent_indent=" " * 11)
    header = _HEADER.format(summary=agents.__doc__, imports="\n".join(sorted(imports)), names=names)
    return header + "".join(map(_class, classes))


if __name__ == "__main__":
    PATH.write_text(stubs(), encoding="utf-8")
