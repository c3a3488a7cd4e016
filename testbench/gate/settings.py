"""The gate's options, each of which a recipe may also give as a key."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from testbench.base.toml import Number, Positive, Section
from testbench.gate.timing.git import find_checkout

DEFAULT_TIME_THRESHOLD = 0.05
"""A benchmark fails if it is slower by more than this fraction."""
DEFAULT_MEMORY_THRESHOLD = 0.2
"""A benchmark fails if its peak memory rises by more than this fraction."""
DEFAULT_TIMEOUT_SECONDS = 900.0
"""The time limit on a benchmark is generous, since its first call may compile."""

Allowance = Annotated[Number, Field(ge=0)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@dataclass(frozen=True)
class Command:
    """A command line that is timed, or that builds the project."""

    text: str
    folder: Path
    """Where it is run. Each side of a comparison runs it in its own copy of this folder."""


@dataclass(frozen=True)
class Settings:
    """The options from the command line, from a recipe, or from both together."""

    against: Sequence[str] = ()
    benchmarks: Path | None = None
    commands: Mapping[str, Command] = field(default_factory=dict)
    build: Command | None = None
    threshold: float | None = None
    timeout: float | None = None
    accept: Sequence[str] = ()
    memory_threshold: float | None = None

    @property
    def command_lines(self) -> list[str]:
        """The text of each timed command, and of the build."""
        return [command.text for command in (*self.commands.values(), self.build) if command]

    def with_defaults(self, recipe: "Settings") -> "Settings":
        """Return these options with the recipe's for any not given, and with both's `accept`."""
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        overrides = {name: value for name, value in values.items() if value}
        return replace(replace(recipe, **overrides), accept=[*self.accept, *recipe.accept])


class Thresholds(Section):
    """How much worse each value may get: `order` as a difference, and the others as a fraction.

    None selects the default.
    """

    error: Allowance | None = None
    order: Allowance | None = None
    drift: Allowance | None = None
    stability: Allowance | None = None
    work: Allowance | None = None


class _AllThresholds(Thresholds):
    """A recipe's thresholds, which unlike an entry's include those on time and memory."""

    time: Positive | None = None
    memory: Allowance | None = None


def _string_to_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _name_commands(value: object) -> object:
    """Turn one command, or a list of them, into a table in which each is named by its text."""
    value = _string_to_list(value)
    return {str(text): text for text in value} if isinstance(value, list) else value


_TextList = Annotated[list[Text], BeforeValidator(_string_to_list)]
_CommandTable = Annotated[dict[Text, Text], BeforeValidator(_name_commands)]


class SettingsKeys(Section):
    """The keys by which a recipe gives the gate's options."""

    against: _TextList = Field(default_factory=list)
    benchmarks: str | None = None
    commands: _CommandTable = Field(default_factory=dict)
    build: Text | None = None
    timeout: Positive | None = None
    accept: _TextList = Field(default_factory=list)
    thresholds: _AllThresholds = Field(default_factory=_AllThresholds)

    def settings(self, folder: Path) -> Settings:
        """Return the options, with their paths taken from `folder`, which is the recipe's."""
        return Settings(
            against=self.against,
            benchmarks=folder / self.benchmarks.replace("\\", "/") if self.benchmarks else None,
            commands={name: _recipe_command(text, folder) for name, text in self.commands.items()},
            build=_recipe_command(self.build, folder) if self.build else None,
            threshold=self.thresholds.time,
            timeout=self.timeout,
            accept=self.accept,
            memory_threshold=self.thresholds.memory,
        )


def _recipe_command(text: str, recipe_folder: Path) -> Command:
    """Return a command that runs from the repository's root.

    If a `..` would take it out of the repository from there, it runs from the recipe's folder.
    """
    before_first_cd = re.split(r"\bcd\s+(?!\.\.)", text)[0]
    goes_up = re.search(r"(^|[\s=])\.\.([/\s]|$)", before_first_cd)
    root = None if goes_up else find_checkout(recipe_folder)
    return Command(text, root or recipe_folder.resolve())
