"""The pages that are generated from the docstrings and from the commands' help.

This is also a Sphinx extension, which links the types that a docstring names to their pages.
"""

import inspect
import re
from collections.abc import Callable, Iterable

import click
from sphinx.application import Sphinx

import testbench
from testbench.cli.main import main
from testbench.results.records import Jump, Level

PYTHON = "reference/python"
COMMANDS = "reference/commands"
PARTS_OF_FINDINGS = (Level, Jump)
"""These types are not exported, but a finding's fields hold them."""

_FULL_NAMES = {name: f"testbench.{name}" for name in testbench.__all__ if name[0].isupper()} | {
    part.__name__: f"{part.__module__}.{part.__name__}" for part in PARTS_OF_FINDINGS
}


def page_named(link_text: str) -> str | None:
    """Return the page for a link whose text is `tb.NAME` or `testbench COMMAND`, or else None."""
    if (name := re.fullmatch(r"`tb\.(\w+)`", link_text)) and name[1] in testbench.__all__:
        return _python_page(name[1])
    if (name := re.fullmatch(r"`testbench (\w+)`", link_text)) and name[1] in main.commands:
        return f"{COMMANDS}/{name[1]}.md"
    return None


def python_pages() -> dict[str, str]:
    """Return the text of a page for each public name, and of their index, by path."""
    public = {name: getattr(testbench, name) for name in sorted(testbench.__all__, key=str.lower)}
    functions = {name: each for name, each in public.items() if not inspect.isclass(each)}
    types = {name: each for name, each in public.items() if inspect.isclass(each)}

    pages = {}
    for name in functions:
        pages[_python_page(name)] = _page(f"tb.{name}", f".. autofunction:: testbench.{name}")
    for name, each in types.items():
        # The empty brackets hide the constructor, which users don't call.
        directive = f".. autoclass:: testbench.{name}()"
        for method in ("require", "to_frame"):
            if hasattr(each, method):
                directive += f"\n\n   .. automethod:: {method}"
        pages[_python_page(name)] = _page(f"tb.{name}", directive)
    parts = f"{PYTHON}/parts-of-findings.rst"
    pages[parts] = _page(
        "Parts of findings",
        "The fields of findings hold these types. They are for reading, and are not exported.",
        *(
            f".. autoclass:: {_FULL_NAMES[part.__name__]}()\n   :members:"
            for part in PARTS_OF_FINDINGS
        ),
    )

    def table(things: dict[str, object]) -> str:
        return _table((_python_page(name), inspect.getdoc(each)) for name, each in things.items())

    pages[f"{PYTHON}/index.md"] = "\n\n".join(
        [
            "# Python functions and types",
            "These pages are made from the docstrings, which `help()` also shows. "
            "They assume `import testbench as tb`.",
            f"## Functions\n{table(functions)}",
            f"## Types\n{table(types)}",
            f"The fields of findings hold [some smaller types](/{parts}).",
            toctree(pages),
        ]
    )
    return pages


def command_pages() -> dict[str, str]:
    """Return the text of a page for each command, and of their index, by path."""
    commands = {f"{COMMANDS}/{name}.md": command for name, command in main.commands.items()}
    pages = {page: _command_page(command) for page, command in commands.items()}
    pages[f"{COMMANDS}/index.md"] = "\n\n".join(
        [
            "# Commands and their options",
            "These pages are made from the help, which `testbench COMMAND --help` also prints. "
            "`testbench --version` prints the version.",
            inspect.cleandoc(main.help or "").partition("\n\n")[2],
            _table((page, command.help) for page, command in commands.items()),
            toctree(pages),
        ]
    )
    return pages


GENERATORS: dict[str, Callable[[], dict[str, str]]] = {
    f"{PYTHON}/index.md": python_pages,
    f"{COMMANDS}/index.md": command_pages,
}
"""The function that makes each generated index, with the pages under it."""


def toctree(pages: Iterable[str], caption: str | None = None) -> str:
    """Return the directive that puts these pages in the sidebar, under the page that holds it."""
    options = [":hidden:"] if caption is None else [":hidden:", f":caption: {caption}"]
    return "\n".join(["```{toctree}", *options, *(f"/{page}" for page in pages), "```"])


def _python_page(name: str) -> str:
    # Some file systems would take `Report` and `report` for one name.
    folder = "types" if inspect.isclass(getattr(testbench, name)) else "functions"
    return f"{PYTHON}/{folder}/{name}.rst"


def _page(title: str, *blocks: str) -> str:
    return "\n\n".join([f"{title}\n{'=' * len(title)}", *blocks, ""])


def _command_page(command: click.Command) -> str:
    context = click.Context(command, info_name=f"testbench {command.name}")
    rows = ["| option | meaning |", "|---|---|"]
    for parameter in command.params:
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
            cells = f"`{record[0]}`", _help_as_markdown(record[1])
            rows.append(" | ".join(["", *(cell.replace("|", r"\|") for cell in cells), ""]).strip())
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    description = _help_as_markdown(inspect.cleandoc(command.help or ""))
    return "\n\n".join(
        [f"# {context.command_path}", f"```\n{usage}\n```", description, "\n".join(rows)]
    )


def _help_as_markdown(text: str) -> str:
    """Set options and placeholders as code, and escape whatever else Markdown would act on."""

    def convert(found: re.Match[str]) -> str:
        return f"\\{found[0]}" if found["mark"] else f"`{found[0].strip('`')}`"

    return re.sub(r"`[^`]+`|--\w[\w-]*|\{\w+\}|FILE\.py:\w+|(?P<mark>[][*_<$\\])", convert, text)


def _table(descriptions: Iterable[tuple[str, str | None]]) -> str:
    """Return a table of links to pages, each beside the first paragraph of its description."""
    rows = ["| name | summary |", "|---|---|"]
    for page, description in descriptions:
        summary = " ".join((description or "").partition("\n\n")[0].split())
        rows.append(f"| [](/{page}) | {summary} |")
    return "\n".join(rows)


def _link_types(
    app: Sphinx, what: str, name: str, thing: object, options: object, lines: list[str]
) -> None:
    """Link each type that a docstring names in backquotes, or as the type of an attribute."""

    def link(found: re.Match[str]) -> str:
        return f":py:obj:`~{_FULL_NAMES[found[1]]}`" if found[1] in _FULL_NAMES else found[0]

    for index, line in enumerate(lines):
        names_a_type = re.match(r"\w[\w, ]* : ", line)
        lines[index] = re.sub(r"(\w+)" if names_a_type else r"(?<!`)`(\w+)`(?!`)", link, line)


def _set_dashes(
    app: Sphinx, what: str, name: str, thing: object, options: object, lines: list[str]
) -> None:
    """Napoleon puts two hyphens before each description, and counts on smart quotes."""
    lines[:] = [line.replace(" -- ", " – ") for line in lines]


def setup(app: Sphinx) -> None:
    # Napoleon, which reads NumPy's sections, has the priority 500.
    app.connect("autodoc-process-docstring", _link_types, priority=400)
    app.connect("autodoc-process-docstring", _set_dashes, priority=600)
