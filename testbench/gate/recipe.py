"""Reads a gate's recipe, which is a report's recipe with thresholds and the gate's options."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.base.toml import read_toml, validate
from testbench.contracts import Request
from testbench.gate.settings import Settings, SettingsKeys, Thresholds
from testbench.gate.stochastic import StochasticSolverOnBattery
from testbench.gate.subjects import GatedSolver, SolverOnBattery, SolverOnCase, SolverOnGrids
from testbench.problems.sde.case import SdeCase
from testbench.sentences.stochastic import cannot_be_gated
from testbench.studies import recipe as report
from testbench.studies.subjects import build_subject, check_claims


class _Entry(report.Entry):
    """An item of `cases`, which may have thresholds of its own."""

    thresholds: Thresholds = Field(default_factory=Thresholds)


_Entries = list[Annotated[_Entry, BeforeValidator(report.expand_entry)]]


class _File(report.RecipeFile, SettingsKeys):
    """The keys of a gate's recipe."""

    format: Literal[1] = 1
    cases: _Entries = Field(default_factory=list, max_length=500)  # type: ignore[assignment]


@dataclass(frozen=True)
class GateRecipe:
    """A recipe that has been read, with the path of its baseline."""

    name: str
    """The path or the built-in name, as the user gave it."""
    path: Path
    baseline: Path
    file: _File

    @property
    def settings(self) -> Settings:
        return self.file.settings(self.path.parent)

    def gated_solvers(self) -> list[tuple[str, GatedSolver]]:
        """Return each solver that is gated, with its name, which need not be unique.

        This imports the user's code, so build that first.
        """
        solvers: list[tuple[str, GatedSolver]] = []
        requests, subjects, entry_names = [], [], set()
        for number, entry in enumerate(self.file.cases, 1):
            with prefix_errors(f"{self.path}: cases[{number}]"):
                overrides = entry.thresholds.model_dump(exclude_none=True)
                thresholds = self.file.thresholds.model_copy(update=overrides)
                if entry.name and (entry.case, entry.name) in entry_names:
                    raise InputError(f"name: another entry is called '{entry.name}'. Change one.")
                entry_names.add((entry.case, entry.name))
                if not (entry.case or entry.stepper):
                    name, study = report.load_grid_study(self.file, entry, self.path.parent)
                    solvers.append((f"grids: {name}", SolverOnGrids(study, thresholds)))
                    continue
                if not entry.case:
                    loaded = report.load_stepper(entry, self.path.parent)
                    if noisy := report.load_stochastic_stepper(self.file, entry, loaded):
                        gated = StochasticSolverOnBattery(*noisy, thresholds)
                        solvers.append((f"battery: {gated.solver.name}", gated))
                        continue
                    method, choices = report.load_battery_stepper(
                        self.file, entry, self.path.parent, loaded
                    )
                    solver = SolverOnBattery(method, choices, thresholds)
                    solvers.append((f"battery: {method.name}", solver))
                    continue
                request = self._request(entry)
                if isinstance(request.case, SdeCase):
                    raise InputError(cannot_be_gated(request.case.name))
                subject = build_subject(request)
                if not subject.experiments:
                    raise InputError("none of the entry's methods suits the case. Choose others.")
                requests.append(request)
                subjects.append(subject)
            for index, experiment in enumerate(subject.experiments):
                labels = dict.fromkeys(filter(None, [entry.name, experiment.name]))
                name = ": ".join([request.case.name, *labels])
                solvers.append((name, SolverOnCase(request, index, thresholds)))
        with prefix_errors(self.path):
            check_claims(requests, subjects)
        return solvers

    def _request(self, entry: _Entry) -> Request:
        """Return an entry's request. The entry's name goes to its solver, if it has only one."""
        request = report.case_request(self.file, entry, self.path.parent)
        solver_count = len(request.choices.methods or [])
        if request.program:
            solver_count += 1
        return request if solver_count == 1 else replace(request, name="")


def load_gate_recipe(name: str) -> GateRecipe:
    """Read and validate a recipe, given its path or the name of a built-in one."""
    path = Path(name)
    baseline = path.parent / f"{path.stem}.baseline.json"
    if not path.suffix and len(path.parts) == 1 and not path.is_file():
        built_in = report.built_in_recipes()
        if name not in built_in:
            raise InputError(
                f"unknown recipe '{name}'. {suggest(name, built_in)} Or give a recipe's path."
            )
        path, baseline = built_in[name], "reports" / baseline
    table = read_toml(path)
    with prefix_errors(path):
        if {key.lower() for key in table}.isdisjoint(["cases", *SettingsKeys.model_fields]):
            raise InputError('cases: is missing. A recipe lists them, as in cases = ["ball.toml"].')
        file = validate(_File, table)
        for number, entry in enumerate(file.cases, 1):
            with prefix_errors(f"cases[{number}]"):
                report.require_one_subject(entry)
                if entry.tables or (entry.grids and not report.runs_code(entry)):
                    raise InputError(
                        "saved results don't change with the code, so they can't be gated. Give "
                        "the command that makes them."
                    )
                if not (entry.case or entry.stepper or entry.size):
                    raise InputError(
                        "size: is missing, and the gate must compare the same grids each time. "
                        "Give them, as in size = { n = [16, 32, 64] }, or give a case."
                    )
    return GateRecipe(name, path, baseline, file)
