"""Recipes: which cases a report covers, with which methods, ladders and studies."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from testbench.analysis.extrapolation import Extrapolation
from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.base.orders import UNNAMED, orders_by_name
from testbench.base.progress import Progress, no_progress
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.base.toml import Formula, Number, Positive, read_toml, validate
from testbench.contracts import Choices, Request
from testbench.exhibits.grids.report import grid_result
from testbench.methods.rules import Method
from testbench.problems.catalogue import AnyCase, built_in_cases, data_folder, is_field
from testbench.problems.ode.case import OdeCase
from testbench.problems.sph.case import SphCase
from testbench.results.records import CaseResult
from testbench.studies.battery import verify_stepper
from testbench.studies.grids.code import study_code
from testbench.studies.grids.options import GridOptions, ReadAs, parse_along, parse_size
from testbench.studies.grids.request import name_of_runs, study_saved
from testbench.studies.stochastic_battery import read_if_stochastic, verify_stochastic
from testbench.usercode.cases import load
from testbench.usercode.loading import Loaded, is_python, load_object
from testbench.usercode.program import Program
from testbench.usercode.refined import refined_function, refined_program
from testbench.usercode.steppers.methods import user_method
from testbench.usercode.stochastic.solver import UserSolver


class CaseEntry(Choices):
    """The keys of a recipe's entry that runs solvers on a case."""

    case: str
    until: Number | None = None
    parameters: dict[str, Number] = Field(default_factory=dict)
    command: str | None = None
    timeout: Positive = DEFAULT_TIMEOUT
    name: str = ""
    version: Formula = ""
    scenario: str = ""


class Entry(CaseEntry):
    """The keys of any entry: also saved tables, a stepper on the battery, or a grid study."""

    case: str = ""
    tables: list[str] = Field(default_factory=list)
    stepper: str = ""
    grids: str | list[str] = ""
    dimensions: Literal[1, 2, 3] | None = None
    column: dict[str, str] = Field(default_factory=dict)
    size: dict[str, list[Positive]] = Field(default_factory=dict)
    along: str | None = None
    kind: ReadAs | None = None
    target: Positive | None = None


_GRID_KEYS = ("dimensions", "column", "size", "along", "kind", "target")
"""The keys that only a grid study takes."""


def expand_entry(value: object) -> object:
    """Expand an entry that is only the name of a case into a table."""
    return {"case": value} if isinstance(value, str) else value


class RecipeFile(Choices):
    """The keys of a recipe's file. Its choices hold for every entry that does not make its own."""

    title: str = ""
    author: str = ""
    cases: Annotated[
        list[Annotated[Entry, BeforeValidator(expand_entry)]], Field(min_length=1, max_length=500)
    ]


@dataclass(frozen=True)
class StandaloneEntry:
    """An entry that has no case: a stepper on the battery, or a grid study."""

    name: str
    version: str
    study: Callable[[Progress], list[CaseResult]]
    """Runs the entry, and returns its results."""


@dataclass(frozen=True)
class Recipe:
    """A recipe that has been read and checked, and is ready to run."""

    title: str
    requests: list[Request]
    """The entries that have a case."""
    standalone: list[StandaloneEntry] = field(default_factory=list)
    """The entries that have no case."""
    author: str = ""


@cache
def built_in_recipes() -> dict[str, Path]:
    """Return the path of each recipe that comes with the testbench, by name."""
    files = sorted(data_folder("reports").glob("*.toml"))
    return {path.stem: path for path in files if "cases" in read_toml(path)}


def gather_recipe(names: Sequence[str | os.PathLike[str] | AnyCase], full: bool) -> Recipe:
    """Make one recipe from any mix of cases and recipes.

    With none, it is the core recipe or, if `full`, every built-in case.
    """
    if not names and full:
        return _every_built_in_case()
    parts = [_load_case_or_recipe(name) for name in names or ["core"]]
    title = parts[0].title if len(parts) == 1 else ""
    requests = [request for part in parts for request in part.requests]
    standalone_entries = [entry for part in parts for entry in part.standalone]
    author = ", ".join(dict.fromkeys(part.author for part in parts if part.author))
    return Recipe(title, requests, standalone_entries, author)


def _every_built_in_case() -> Recipe:
    """Return the core recipe, followed by every other built-in case that is not a field."""
    core = load_recipe(built_in_recipes()["core"]).requests
    in_core = {request.case.name for request in core}
    others = [name for name in built_in_cases() if name not in in_core and not is_field(name)]
    return Recipe("Every built-in case", core + [Request(load(name)) for name in others])


def _load_case_or_recipe(name: str | os.PathLike[str] | AnyCase) -> Recipe:
    """Load a recipe, or make one of a single case. A TOML file with `cases` is a recipe."""
    if isinstance(name, AnyCase):
        return Recipe(
            name.title, [Request(name.without_cache() if isinstance(name, OdeCase) else name)]
        )
    if not is_python(name) and (text := os.fspath(name)) not in built_in_cases():
        path = built_in_recipes().get(text, Path(text))
        if not path.suffix and len(path.parts) < 2 and not os.path.isfile(path):  # noqa: PTH113
            known = [*built_in_cases(), *built_in_recipes()]
            raise InputError(f"unknown case or recipe '{text}'. {suggest(text, known)}")
        if any(key.lower() == "cases" for key in read_toml(path)):
            return load_recipe(path)
    return _load_case_or_recipe(load(name))


def load_recipe(path: Path) -> Recipe:
    """Read and check a recipe's file, and load the cases and solvers that it names."""
    table = read_toml(path)
    with prefix_errors(path):
        file = validate(RecipeFile, table)
        recipe = Recipe(file.title or path.stem, [], author=file.author)
        for count, entry in enumerate(file.cases, 1):
            with prefix_errors(f"cases[{count}]"):
                require_one_subject(entry)
                if entry.case:
                    recipe.requests.append(case_request(file, entry, path.parent))
                else:
                    recipe.standalone.append(_standalone_entry(file, entry, path.parent))
    return recipe


def require_one_subject(entry: Entry) -> None:
    """Refuse an entry that names two things to study, or none, or has keys that can't apply."""
    given = [key for key in ("command", "tables", "stepper", "grids") if getattr(entry, key)]
    if len(given) > 1:
        raise InputError(f"has both {given[0]} and {given[1]}. Give each an entry of its own.")
    if entry.case and (keys := [key for key in ("grids", *_GRID_KEYS) if getattr(entry, key)]):
        raise InputError(f"{keys[0]}: is for a grid study, which takes no case. Remove one.")
    if not (entry.case or entry.stepper or entry.grids or entry.command):
        raise InputError("case: is missing. Only a stepper or a grid study can do without one.")
    if entry.case:
        return
    allowed = {"name", "version", "order", "thresholds", *given}
    if entry.stepper:
        allowed |= {"form", "within", "timeout", "skip", "seed", "calculus"}
    else:
        allowed |= {*_GRID_KEYS, "averages", "timeout"}
    if misplaced := entry.model_fields_set - allowed:
        raise InputError(f"{min(misplaced)}: is for an entry with a case. Remove it.")


def _path_in(folder: Path, name: str) -> Path:
    """Return the path of a file that a recipe names, with either kind of slash."""
    return folder / name.replace("\\", "/")


def case_request(file: RecipeFile, entry: Entry, folder: Path) -> Request:
    """Return the request of an entry that has a case. `folder` is that of the recipe."""
    if entry.stepper:
        entry = entry.model_copy(update={"methods": [*(entry.methods or []), entry.stepper]})
    request = _build_request(file, entry, folder)
    if not entry.tables:
        return request
    # Tables get only the entry's own methods. The recipe's are for its other entries.
    methods = request.choices.methods if entry.methods else entry.methods
    choices = request.choices.model_copy(update={"methods": methods})
    tables = [_path_in(folder, name) for name in entry.tables]
    return replace(request, choices=choices, tables=tables)


def _standalone_entry(file: RecipeFile, entry: Entry, folder: Path) -> StandaloneEntry:
    """Prepare an entry that has no case.

    Its files are read now, so that a fault in them is found before anything runs.
    """
    if not entry.stepper:
        name, study = load_grid_study(file, entry, folder)
        if not runs_code(entry):
            findings = study(no_progress)
            study = lambda progress: findings  # noqa: E731
        return StandaloneEntry(
            name, entry.version, lambda progress: [grid_result(study(progress), name)]
        )
    solver = load_stepper(entry, folder)
    if noisy := load_stochastic_stepper(file, entry, solver):
        battery = partial(verify_stochastic, *noisy, illustrated=True)
        return StandaloneEntry(noisy[0].name, entry.version, battery)
    method, choices = load_battery_stepper(file, entry, folder, solver)
    return StandaloneEntry(
        method.name, entry.version, partial(verify_stepper, method, choices, illustrated=True)
    )


def load_stochastic_stepper(
    file: RecipeFile, entry: Entry, loaded: Loaded
) -> tuple[UserSolver, Choices] | None:
    """Return an entry's stepper and what is claimed of it, if it is a stochastic one."""
    name = entry.name or loaded.name
    if solver := read_if_stochastic((name, loaded.target), entry.form, entry, entry.timeout):
        order = entry.order or _recipe_wide_orders(file, [name, "strong", "weak"])
        return solver, entry.model_copy(update={"order": order})
    return None


def load_stepper(entry: Entry, folder: Path) -> Loaded:
    """Return the object that an entry's `stepper` names."""
    return Loaded(*load_object(_resolve_name(folder, entry.stepper), entry.timeout))


def runs_code(entry: Entry) -> bool:
    """Return whether a grid study makes its runs, and does not read saved ones."""
    return bool(entry.command) or is_python(entry.grids)


def load_grid_study(
    file: RecipeFile, entry: Entry, folder: Path
) -> tuple[str, Callable[[Progress], list[Extrapolation]]]:
    """Return the name of an entry's grid study, and the function that makes its findings."""
    options = GridOptions(
        orders_by_name(entry.order or file.order),
        entry.dimensions,
        entry.column,
        parse_size(entry.size),
        parse_along(entry.along),
        entry.averages,
        entry.kind,
        entry.target,
        shares_orders=not entry.order,
    )
    names = [entry.grids] if isinstance(entry.grids, str) else entry.grids
    paths = [_path_in(folder, name) for name in names]
    if not runs_code(entry):
        return entry.name or name_of_runs(paths), partial(study_saved, paths, options)
    if entry.command:
        code = refined_program(Program.from_command(entry.command, entry.timeout, folder))
    else:
        code = refined_function(paths[0], entry.timeout)
    return entry.name or code.name, partial(study_code, code, options)


def load_battery_stepper(
    file: RecipeFile, entry: Entry, folder: Path, loaded: Loaded | None = None
) -> tuple[Method, Choices]:
    """Return the stepper of an entry that has no case, and what is claimed for it."""
    method = user_method(loaded or _resolve_name(folder, entry.stepper), entry.form, entry.timeout)
    method = replace(method, name=entry.name or method.name)
    order = entry.order or _recipe_wide_orders(file, [method.name])
    return method, Choices(
        studies=["convergence"], order=order, within=entry.within, skip=entry.skip
    )


def _recipe_wide_orders(file: RecipeFile, names: Sequence[str]) -> dict[str, float]:
    """Return the orders that the recipe claims for any of these names, or with no name."""
    return {
        key: order for key, order in orders_by_name(file.order).items() if key in (UNNAMED, *names)
    }


def _resolve_name(folder: Path, name: str) -> str:
    """Return the path of a file in the recipe's folder, or a built-in name as it is."""
    is_file = name.lower().endswith(".toml") or ".py:" in name
    return str(_path_in(folder, name)) if is_file else name


def _build_request(file: RecipeFile, entry: CaseEntry, folder: Path) -> Request:
    """Load an entry's case, and lay the entry's choices over those of the recipe."""
    case = load(_resolve_name(folder, entry.case)).with_parameters(entry.parameters)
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
        chosen["methods"] = [_resolve_name(folder, name) for name in chosen["methods"]]
    program = None
    if entry.command is not None:
        program = Program.from_command(entry.command, entry.timeout, folder)
        if entry.methods is None:  # The recipe's own methods are for its other entries.
            chosen.pop("methods", None)
    return Request(
        case,
        Choices.model_validate(chosen),
        program=program,
        name=entry.name,
        version=entry.version,
        scenario=entry.scenario,
        timeout=entry.timeout,
    )
