"""Recipes: which cases a report covers, with which methods, ladders and studies."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from testbench.adapters.program import DEFAULT_TIMEOUT, Program
from testbench.adapters.request import Choices, Request
from testbench.base.errors import InputError, located, suggest
from testbench.base.toml import Formula, Number, Positive, read_toml, validate
from testbench.problems.catalogue import Case, built_in_cases, load, shipped
from testbench.problems.ode.case import OdeCase


class CaseEntry(Choices):
    case: str
    until: Number | None = None
    parameters: dict[str, Number] = Field(default_factory=dict)
    command: str | None = None
    timeout: Positive = DEFAULT_TIMEOUT
    name: str = ""
    version: Formula = ""


def as_entry(value: Any) -> Any:
    return {"case": value} if isinstance(value, str) else value


class RecipeFile(Choices):
    title: str = ""
    cases: Annotated[
        list[Annotated[CaseEntry, BeforeValidator(as_entry)]], Field(min_length=1, max_length=500)
    ]


@dataclass(frozen=True)
class Recipe:
    title: str
    requests: list[Request]


@cache
def built_in_recipes() -> dict[str, Path]:
    files = sorted(shipped("reports").glob("*.toml"))
    return {path.stem: path for path in files if "cases" in read_toml(path)}


def gather(names: Sequence[str | os.PathLike[str] | Case], full: bool) -> Recipe:
    """One recipe from any mix of cases and recipes. With none, the core or all built-in cases."""
    if not names and full:
        core = load_recipe(built_in_recipes()["core"]).requests
        rest = [name for name in built_in_cases() if name not in [each.case.name for each in core]]
        return Recipe("Every built-in case", core + [Request(load(name)) for name in rest])
    parts = [_case_or_recipe(name) for name in names or ["core"]]
    requests = [request for part in parts for request in part.requests]
    title = parts[0].title if len(parts) == 1 else "Convergence report"
    return Recipe(title, requests)


def _case_or_recipe(name: str | os.PathLike[str] | Case) -> Recipe:
    if not isinstance(name, str | os.PathLike):
        return Recipe(name.title, [Request(name)])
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
        requests = []
        for count, entry in enumerate(file.cases, 1):
            with located(f"cases[{count}]"):
                requests.append(request_of(file, entry, path.parent))
    return Recipe(file.title or path.stem, requests)


def beside(folder: Path, name: str) -> str:
    """A file that a recipe names is found from its folder; a built-in name is left alone."""
    is_file = name.lower().endswith(".toml") or ".py:" in name
    return str(folder / name.replace("\\", "/")) if is_file else name


def request_of(file: RecipeFile, entry: CaseEntry, folder: Path) -> Request:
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
    if entry.command is None:
        return Request(case, Choices.model_validate(chosen), name=entry.name, version=entry.version)
    if entry.methods is None:  # the recipe's own methods are for its other entries
        chosen.pop("methods", None)
    program, choices = Program.of(entry.command, entry.timeout, folder), Choices(**chosen)
    return Request(case, choices, program=program, name=entry.name, version=entry.version)
