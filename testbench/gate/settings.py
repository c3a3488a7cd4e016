"""The gate's options, each of which a recipe may also give as a key."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from testbench.base.toml import Number, Positive, Section
from testbench.gate.timing.git import root_of

DEFAULT_THRESHOLD = 0.05
DEFAULT_TIMEOUT = 900.0
"""Generous, since a first call may compile."""

Allowance = Annotated[Number, Field(ge=0)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@dataclass(frozen=True)
class Command:
    text: str
    folder: Path
    """Where it is run. For a side, that is its own copy of this folder."""


@dataclass(frozen=True)
class Settings:
    against: Sequence[str] = ()
    benchmarks: Path | None = None
    commands: Mapping[str, Command] = field(default_factory=dict)
    build: Command | None = None
    threshold: float | None = None
    timeout: float | None = None
    accept: Sequence[str] = ()

    def over(self, recipe: "Settings") -> "Settings":
        """What is given here replaces the recipe's, but for what is accepted, which adds to it."""
        given = {each.name: value for each in fields(self) if (value := getattr(self, each.name))}
        return replace(replace(recipe, **given), accept=[*self.accept, *recipe.accept])


class Thresholds(Section):
    """How much worse each may get, as a fraction; `order` as a difference. None is the default."""

    error: Allowance | None = None
    order: Allowance | None = None
    drift: Allowance | None = None
    stability: Allowance | None = None
    work: Allowance | None = None


class _AllThresholds(Thresholds):
    time: Positive | None = None


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _by_name(value: Any) -> Any:
    """A command that has no name is known by its text."""
    value = _listed(value)
    return {str(each): each for each in value} if isinstance(value, list) else value


class SettingsKeys(Section):
    against: Annotated[list[Text], BeforeValidator(_listed)] = Field(default_factory=list)
    benchmarks: str | None = None
    commands: Annotated[dict[Text, Text], BeforeValidator(_by_name)] = Field(default_factory=dict)
    build: Text | None = None
    timeout: Positive | None = None
    accept: Annotated[list[Text], BeforeValidator(_listed)] = Field(default_factory=list)
    thresholds: _AllThresholds = Field(default_factory=_AllThresholds)

    def settings(self, folder: Path) -> Settings:
        """`folder` is the recipe's."""
        return Settings(
            self.against,
            folder / self.benchmarks.replace("\\", "/") if self.benchmarks else None,
            {name: _command(text, folder) for name, text in self.commands.items()},
            _command(self.build, folder) if self.build else None,
            self.thresholds.time,
            self.timeout,
            self.accept,
        )


def _command(text: str, folder: Path) -> Command:
    """It is run from the repository's root, unless a `..` would take it out from there."""
    before_moving = re.split(r"\bcd\s+(?!\.\.)", text)[0]
    climbs = re.search(r"(^|[\s=])\.\.([/\s]|$)", before_moving)
    return Command(text, (None if climbs else root_of(folder)) or folder.resolve())
