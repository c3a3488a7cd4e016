"""A gate's recipe: a report's, with thresholds and the gate's options besides."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from testbench.base.errors import InputError, located, suggest
from testbench.base.toml import read_toml, validate
from testbench.contracts import Request
from testbench.gate.settings import Settings, SettingsKeys, Thresholds
from testbench.gate.subjects import Gated, OnBattery, OnCase
from testbench.studies import recipe as report
from testbench.studies.subjects import check_claims, subject_of


class _Entry(report.Entry):
    thresholds: Thresholds = Field(default_factory=Thresholds)


_Entries = list[Annotated[_Entry, BeforeValidator(report.as_entry)]]


class _File(report.RecipeFile, SettingsKeys):
    format: Literal[1] = 1
    cases: _Entries = Field(default_factory=list, max_length=500)  # type: ignore[assignment]


@dataclass(frozen=True)
class GateRecipe:
    name: str
    """As it was given."""
    path: Path
    baseline: Path
    file: _File

    @property
    def settings(self) -> Settings:
        return self.file.settings(self.path.parent)

    def gated(self) -> list[tuple[str, Gated]]:
        """By name, which need not be unique. This imports a user's code, so build that first."""
        found: list[tuple[str, Gated]] = []
        requests, subjects, names = [], [], set()
        for count, entry in enumerate(self.file.cases, 1):
            with located(f"{self.path}: cases[{count}]"):
                given = entry.thresholds.model_dump(exclude_none=True)
                limits = self.file.thresholds.model_copy(update=given)
                if entry.name and (entry.case, entry.name) in names:
                    raise InputError(f"name: another entry is called '{entry.name}'. Change one.")
                names.add((entry.case, entry.name))
                if not entry.case:
                    method, choices = report.for_the_battery(self.file, entry, self.path.parent)
                    found.append((f"battery: {method.name}", OnBattery(method, choices, limits)))
                    continue
                requests.append(request := self._request(entry))
                subjects.append(subject := subject_of(request))
                if not subject.experiments:
                    raise InputError("none of its methods suits the case. Choose others.")
            for i, each in enumerate(subject.experiments):
                parts = [request.case.name, *dict.fromkeys(filter(None, [entry.name, each.name]))]
                found.append((": ".join(parts), OnCase(request, i, limits)))
        with located(self.path):
            check_claims(requests, subjects)
        return found

    def _request(self, entry: _Entry) -> Request:
        """A name is its solver's, if the entry has only one, and else the entry's own."""
        request = report.on_a_case(self.file, entry, self.path.parent)
        solvers = len(request.choices.methods or []) + bool(request.program)
        return request if solvers == 1 else replace(request, name="")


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
        if {key.lower() for key in table}.isdisjoint(["cases", *SettingsKeys.model_fields]):
            raise InputError('cases: is missing. A recipe lists them, as in cases = ["ball.toml"].')
        file = validate(_File, table)
        for count, entry in enumerate(file.cases, 1):
            with located(f"cases[{count}]"):
                report.require_one_subject(entry)
                if entry.tables or entry.grids:
                    raise InputError(
                        "saved results don't change with the code, so they can't be gated. Give "
                        "the command that makes them."
                    )
    return GateRecipe(name, path, baseline, file)
