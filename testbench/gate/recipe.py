"""A gate's recipe: a report's, with thresholds and a benchmark suite besides."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from testbench.adapters.request import Request
from testbench.base.errors import InputError, located, suggest
from testbench.base.toml import Number, Positive, Section, read_toml, validate
from testbench.studies import recipe as report

Allowance = Annotated[Number, Field(ge=0)]


class Thresholds(Section):
    """How much worse each may get, as a fraction; `order` as a difference. None is the default."""

    error: Allowance | None = None
    order: Allowance | None = None
    drift: Allowance | None = None
    stability: Allowance | None = None
    work: Allowance | None = None


class _AllThresholds(Thresholds):
    time: Positive | None = None


class _Entry(report.CaseEntry):
    thresholds: Thresholds = Field(default_factory=Thresholds)


class _File(report.RecipeFile):
    format: Literal[1] = 1
    cases: Annotated[  # type: ignore[assignment]
        list[Annotated[_Entry, BeforeValidator(report.as_entry)]],
        Field(min_length=1, max_length=500),
    ]
    benchmarks: str | None = None
    thresholds: _AllThresholds = Field(default_factory=_AllThresholds)


@dataclass(frozen=True)
class GateRecipe:
    name: str
    """As it was given."""
    path: Path
    baseline: Path
    entries: list[tuple[Request, Thresholds]]
    benchmarks: Path | None
    slowdown: float | None


def load_gate_recipe(name: str) -> GateRecipe:
    path = Path(name)
    baseline = path.parent / f"{path.stem}.baseline.json"
    if not path.suffix and len(path.parts) == 1 and not path.is_file():
        known = report.built_in_recipes()
        if name not in known:
            raise InputError(
                f"unknown recipe '{name}'. {suggest(name, known)} Or give a recipe's path."
            )
        path, baseline = known[name], "reports" / baseline
    table = read_toml(path)
    with located(path):
        if not any(key.lower() == "cases" for key in table):
            raise InputError('cases: is missing. A recipe lists them, as in cases = ["ball.toml"].')
        file = validate(_File, table)
        entries = []
        for count, entry in enumerate(file.cases, 1):
            with located(f"cases[{count}]"):
                entries.append(_entry(file, entry, path.parent))
    suite = path.parent / file.benchmarks.replace("\\", "/") if file.benchmarks else None
    return GateRecipe(name, path, baseline, entries, suite, file.thresholds.time)


def _entry(file: _File, entry: _Entry, folder: Path) -> tuple[Request, Thresholds]:
    thresholds = file.thresholds.model_copy(update=entry.thresholds.model_dump(exclude_none=True))
    return report.request_of(file, entry, folder), thresholds
