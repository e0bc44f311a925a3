"""MkDocs hooks: pages from files outside docs/, and reference tables from the source.

Links are written for the repository, and are rewritten here for the site.
"""

import html
import inspect
import posixpath
import re
import typing
from collections.abc import Iterable
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import tfrl
from tfrl.agents.core.signatures import Keyword, keywords
from tfrl.cli.parser import make_parser
from tfrl.registry import AGENTS

ROOT = Path(__file__).parents[2]
# From a path in the repository to its page in the site.
PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "savedmodels/README.md": "savedmodels.md",
    "examples/README.md": "examples.md",
    **{f"examples/{x.name}": f"examples/{x.stem}.md" for x in ROOT.glob("examples/*.py")},
}
SOURCES = {page: source for source, page in PAGES.items()}
RELATIVE_LINK = re.compile(r'(\]\(|<img src=")(?!\w+:)([^)#"]+)')


def on_files(files: Files, config: MkDocsConfig) -> None:
    for source, page in PAGES.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        if source.endswith(".py"):
            text = f"# {source}\n\n```python\n{text}```\n"
        files.append(File.generated(config, page, content=text))
    for path in ROOT.glob("examples/*.ipynb"):
        files.append(File.generated(config, f"examples/{path.name}", abs_src_path=str(path)))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    uri = page.file.src_uri
    source = SOURCES.get(uri, f"docs/{uri}")
    if source.endswith(".py"):
        return markdown

    def for_site(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[2]))
        if not (ROOT / target).exists():
            raise FileNotFoundError(f"{source} links to {link[2]}, which does not exist.")
        target = PAGES.get(target) or target.removeprefix("docs/")
        return link[1] + posixpath.relpath(target, posixpath.dirname(uri) or ".")

    markdown = RELATIVE_LINK.sub(for_site, markdown)
    return re.sub(r"<!-- generated: (\w+) -->", lambda mark: GENERATED[mark[1]](), markdown)


def _table(rows: Iterable[Keyword]) -> str:
    lines = ["| Setting and default | Meaning |", "|---|---|"]
    for row in rows:
        default = "" if row.default is ... else f" = `{row.default!r}`"
        meaning = re.sub(r"([*|\[])", r"\\\1", html.escape(row.description, quote=False))
        if choices := _choices(row.annotation):
            meaning += " Choices: " + ", ".join(f"`{choice!r}`" for choice in choices) + "."
        lines.append(f"| `{row.name}`{default} | {meaning} |")
    return "\n".join(lines)


def _choices(annotation: object) -> list[object]:
    """The values of each `Literal` in a type."""
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return list(arguments)
    return [choice for argument in arguments for choice in _choices(argument)]


def _agents() -> str:
    sections = []
    for name, entry in AGENTS.items():
        agent = getattr(tfrl.agents, name)
        summary = agent.__doc__.partition("\nArgs:")[0]
        sections += [
            f"## {name}",
            summary,
            f"`tfrl.agents.{name}`, or `--agent {name.lower()}`. Actions: {entry.actions}.",
            _table(keywords(agent.Hyperparameters, agent.network_names)),
        ]
    return "\n\n".join(sections)


def _settings_classes() -> str:
    sections = []
    for kind in (tfrl.Hindsight, tfrl.Linear, tfrl.Table):
        rows = (
            Keyword(name, x.annotation, ... if x.is_required() else x.default, x.description)
            for name, x in kind.model_fields.items()
        )
        sections += [f"## {kind.__name__}", inspect.cleandoc(kind.__doc__), _table(rows)]
    return "\n\n".join(sections)


def _commands() -> str:
    (commands,) = (action for action in make_parser()._actions if action.dest == "command")
    sections = []
    for name, parser in commands.choices.items():
        sections += [f"## tfrl {name}", f"```text\n{parser.format_help()}```"]
    return "\n\n".join(sections)


GENERATED = {"agents": _agents, "settings_classes": _settings_classes, "commands": _commands}
