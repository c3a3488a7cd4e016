"""Recipes: which cases a report covers, with which methods, ladders and studies."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from testbench.base.errors import InputError, located, suggest
from testbench.base.orders import UNNAMED, orders_of
from testbench.base.progress import Progress
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.base.toml import Formula, Number, Positive, read_toml, validate
from testbench.contracts import Choices, Request
from testbench.methods.rules import Method
from testbench.problems.catalogue import AnyCase, built_in_cases, is_field, shipped
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.readers.grids import zones_in
from testbench.results.records import CaseResult
from testbench.studies.battery import verify_stepper
from testbench.studies.dossier import TITLE
from testbench.studies.grids import grid_result, names_in, study_grids
from testbench.usercode.cases import load
from testbench.usercode.loading import is_python
from testbench.usercode.program import Program
from testbench.usercode.steppers.methods import user_method


class CaseEntry(Choices):
    case: str
    until: Number | None = None
    parameters: dict[str, Number] = Field(default_factory=dict)
    command: str | None = None
    timeout: Positive = DEFAULT_TIMEOUT
    name: str = ""
    version: Formula = ""
    scenario: str = ""


class Entry(CaseEntry):
    """A report also takes what the gate can't run again, or run on a case."""

    case: str = ""
    tables: list[str] = Field(default_factory=list)
    stepper: str = ""
    grids: str = ""
    dimensions: Literal[1, 2, 3] | None = None
    column: dict[str, str] = Field(default_factory=dict)


def as_entry(value: Any) -> Any:
    return {"case": value} if isinstance(value, str) else value


class RecipeFile(Choices):
    title: str = ""
    author: str = ""
    cases: Annotated[
        list[Annotated[Entry, BeforeValidator(as_entry)]], Field(min_length=1, max_length=500)
    ]


@dataclass(frozen=True)
class Apart:
    """An entry that has no case: a stepper on the battery, or a grid study."""

    name: str
    version: str
    study: Callable[[Progress], list[CaseResult]]


@dataclass(frozen=True)
class Recipe:
    title: str
    requests: list[Request]
    apart: list[Apart] = field(default_factory=list)
    author: str = ""


@cache
def built_in_recipes() -> dict[str, Path]:
    files = sorted(shipped("reports").glob("*.toml"))
    return {path.stem: path for path in files if "cases" in read_toml(path)}


def gather(names: Sequence[str | os.PathLike[str] | AnyCase], full: bool) -> Recipe:
    """One recipe from any mix of cases and recipes. With none, the core or all built-in cases."""
    if not names and full:
        core = load_recipe(built_in_recipes()["core"]).requests
        rest = [name for name in built_in_cases() if name not in [each.case.name for each in core]]
        return Recipe(
            "Every built-in case", core + [Request(load(x)) for x in rest if not is_field(x)]
        )
    parts = [_case_or_recipe(name) for name in names or ["core"]]
    requests = [request for part in parts for request in part.requests]
    apart = [each for part in parts for each in part.apart]
    author = ", ".join(dict.fromkeys(part.author for part in parts if part.author))
    return Recipe(parts[0].title if len(parts) == 1 else TITLE, requests, apart, author)


def _case_or_recipe(name: str | os.PathLike[str] | AnyCase) -> Recipe:
    if isinstance(name, AnyCase):
        return Recipe(name.title, [Request(name.afresh() if isinstance(name, OdeCase) else name)])
    if not is_python(name) and (text := os.fspath(name)) not in built_in_cases():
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
        recipe = Recipe(file.title or path.stem, [], author=file.author)
        for count, entry in enumerate(file.cases, 1):
            with located(f"cases[{count}]"):
                require_one_subject(entry)
                if entry.case:
                    recipe.requests.append(on_a_case(file, entry, path.parent))
                else:
                    recipe.apart.append(_apart(file, entry, path.parent))
    return recipe


def require_one_subject(entry: Entry) -> None:
    given = [key for key in ("command", "tables", "stepper", "grids") if getattr(entry, key)]
    if len(given) > 1:
        raise InputError(f"has both {given[0]} and {given[1]}. Give each an entry of its own.")
    if entry.case and (entry.grids or entry.dimensions or entry.column):
        raise InputError("grids and dimensions take no case. Give them an entry of their own.")
    if not (entry.case or entry.stepper or entry.grids):
        raise InputError("case: is missing. Only a stepper or grids can do without one.")
    takes = {
        "name",
        "version",
        "order",
        *given,
        *["form", "within", "timeout", "skip"] * bool(entry.stepper),
        *["dimensions", "column"] * bool(entry.grids),
    }
    for key in sorted(entry.model_fields_set - takes) if not entry.case else ():
        raise InputError(f"{key}: is for an entry with a case. Remove it.")


def _file(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")


def on_a_case(file: RecipeFile, entry: Entry, folder: Path) -> Request:
    if entry.stepper:
        entry = entry.model_copy(update={"methods": [*(entry.methods or []), entry.stepper]})
    request = request_of(file, entry, folder)
    if not entry.tables:
        return request
    choices = request.choices.model_copy(
        update={"methods": entry.methods and request.choices.methods}
    )
    return replace(request, choices=choices, tables=[_file(folder, x) for x in entry.tables])


def _apart(file: RecipeFile, entry: Entry, folder: Path) -> Apart:
    """Its file is read now, so that a fault in it is found before anything runs."""
    if entry.grids:
        path = _file(folder, entry.grids)
        zones = zones_in(path, entry.dimensions, entry.column)
        found = study_grids(zones, entry.order or _shared(file, names_in(zones)))
        result = grid_result(found, entry.name or path.name)
        return Apart(result.name, entry.version, lambda progress: [result])
    method, choices = for_the_battery(file, entry, folder)
    return Apart(
        method.name, entry.version, partial(verify_stepper, method, choices, illustrated=True)
    )


def for_the_battery(file: RecipeFile, entry: Entry, folder: Path) -> tuple[Method, Choices]:
    """The stepper of an entry that has no case, and what is claimed for it."""
    method = user_method(beside(folder, entry.stepper), entry.form, entry.timeout)
    method = replace(method, name=entry.name or method.name)
    order = entry.order or _shared(file, [method.name])
    return method, Choices(
        studies=["convergence"], order=order, within=entry.within, skip=entry.skip
    )


def _shared(file: RecipeFile, names: Sequence[str]) -> dict[str, float]:
    return {key: x for key, x in orders_of(file.order).items() if key in (UNNAMED, *names)}


def beside(folder: Path, name: str) -> str:
    """A file that a recipe names is found from its folder; a built-in name is left alone."""
    is_file = name.lower().endswith(".toml") or ".py:" in name
    return str(_file(folder, name)) if is_file else name


def request_of(file: RecipeFile, entry: CaseEntry, folder: Path) -> Request:
    case = load(beside(folder, entry.case)).with_parameters(entry.parameters)
    if not isinstance(case, SphCase):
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
    labels: Any = {"name": entry.name, "version": entry.version, "scenario": entry.scenario}
    labels["timeout"] = entry.timeout
    if entry.command is None:
        return Request(case, Choices.model_validate(chosen), **labels)
    if entry.methods is None:  # the recipe's own methods are for its other entries
        chosen.pop("methods", None)
    program, choices = Program.of(entry.command, entry.timeout, folder), Choices(**chosen)
    return Request(case, choices, program=program, **labels)
