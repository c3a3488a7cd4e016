"""Recipes: which cases a report covers, with which methods, ladders and studies."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from testbench.analysis.cost import DEFAULT_TARGET
from testbench.base.errors import InputError, located, suggest
from testbench.base.toml import Number, Positive, Section, read_toml, validate
from testbench.problems.catalogue import Case, built_in_cases, load, shipped
from testbench.problems.ode.case import OdeCase

Study = Literal["convergence", "stability", "energy", "cost"]
Ladder = Annotated[list[Positive], Field(min_length=3, max_length=40)]


class Choices(Section):
    """What may be chosen for all of a recipe's cases, and again for one of them."""

    methods: list[str] | None = None
    schemes: list[str] | None = None
    studies: list[Study] | None = None
    steps: Ladder | None = None
    tolerances: Ladder | None = None
    spacings: Ladder | None = None
    energy_dt: Positive | None = None
    energy_until: Number | None = None
    target_error: Positive = DEFAULT_TARGET
    full: bool = False


class CaseEntry(Choices):
    case: str
    until: Number | None = None
    parameters: dict[str, Number] = Field(default_factory=dict)


def as_entry(value: Any) -> Any:
    return {"case": value} if isinstance(value, str) else value


class RecipeFile(Choices):
    title: str = ""
    cases: Annotated[
        list[Annotated[CaseEntry, BeforeValidator(as_entry)]], Field(min_length=1, max_length=500)
    ]


@dataclass(frozen=True)
class Subject:
    case: Case
    choices: Choices = field(default_factory=Choices)


@dataclass(frozen=True)
class Recipe:
    title: str
    subjects: list[Subject]


@cache
def built_in_recipes() -> dict[str, Path]:
    files = sorted(shipped("reports").glob("*.toml"))
    return {path.stem: path for path in files if "cases" in read_toml(path)}


def gather(names: Sequence[str | os.PathLike[str] | Case], full: bool) -> Recipe:
    """One recipe from any mix of cases and recipes. With none, the core or all built-in cases."""
    if not names and full:
        core = load_recipe(built_in_recipes()["core"]).subjects
        rest = [name for name in built_in_cases() if name not in [each.case.name for each in core]]
        return Recipe("Every built-in case", core + [Subject(load(name)) for name in rest])
    parts = [_case_or_recipe(name) for name in names or ["core"]]
    subjects = [subject for part in parts for subject in part.subjects]
    title = parts[0].title if len(parts) == 1 else "Convergence report"
    return Recipe(title, _named_apart(subjects))


def _case_or_recipe(name: str | os.PathLike[str] | Case) -> Recipe:
    if not isinstance(name, str | os.PathLike):
        return Recipe(name.title, [Subject(name)])
    text = os.fspath(name)
    if text not in built_in_cases():
        path = built_in_recipes().get(text, Path(text))
        if not path.suffix and len(path.parts) < 2 and not os.path.isfile(path):  # noqa: PTH113
            known = [*built_in_cases(), *built_in_recipes()]
            raise InputError(f"unknown case or recipe '{text}'. {suggest(text, known)}")
        if any(key.lower() == "cases" for key in read_toml(path)):
            return load_recipe(path)
    return _case_or_recipe(load(name))


def load_recipe(path: Path) -> Recipe:
    table = read_toml(path)
    with located(path):
        file = validate(RecipeFile, table)
        subjects = []
        for count, entry in enumerate(file.cases, 1):
            with located(f"cases[{count}]"):
                subjects.append(subject_of(file, entry, path.parent))
    return Recipe(file.title or path.stem, subjects)


def beside(folder: Path, name: str) -> str:
    """A file that a recipe names is found from its folder; a built-in name is left alone."""
    is_file = name.lower().endswith(".toml") or ".py:" in name
    return str(folder / name.replace("\\", "/")) if is_file else name


def subject_of(file: RecipeFile, entry: CaseEntry, folder: Path) -> Subject:
    case = load(beside(folder, entry.case)).with_parameters(entry.parameters)
    if isinstance(case, OdeCase):
        case = case.ending_at(entry.until)
    elif entry.until is not None:
        raise InputError("until: is for ODE cases. Change the span in the SPH case's own file.")
    chosen = {
        key: getattr(source, key)
        for source in (file, entry)
        for key in source.model_fields_set & Choices.model_fields.keys()
    }
    if "methods" in chosen:
        chosen["methods"] = [beside(folder, name) for name in chosen["methods"]]
    return Subject(case, Choices.model_validate(chosen))


def _named_apart(subjects: list[Subject]) -> list[Subject]:
    """Results are filed by name, so a second case of the same name gets a number."""
    named: dict[str, Subject] = {}
    for subject in subjects:
        name, count = subject.case.name, 1
        while name in named:
            count += 1
            name = f"{subject.case.name}-{count}"
        named[name] = (
            subject if count == 1 else replace(subject, case=replace(subject.case, name=name))
        )
    return list(named.values())
