"""This module defines an SPH case, which is a checked file with its numbers worked out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.base.toml import validate
from testbench.problems.description import qualified
from testbench.problems.sph.exact import Exact, check_exact
from testbench.problems.sph.fluid import Fluid, read_fluid
from testbench.problems.sph.formulas import Formulas, read_formulas
from testbench.problems.sph.gauges import Gauge
from testbench.problems.sph.geometry import Geometry, check_overlaps, read_geometry
from testbench.problems.sph.quantities import (
    Measured,
    Quantity,
    check_references,
    read_measured,
    read_quantities,
    recorded_names,
)
from testbench.problems.sph.schema import CaseFile

MIN_LAYERS = 4
"""A wall has at least this many layers of particles."""
_SETTABLE_FLUID_KEYS = ("density", "viscosity", "sound_speed", "stiffness", "artificial_viscosity")
"""These keys of [fluid] can be set as if they were parameters."""


@dataclass(frozen=True, repr=False)
class SphCase:
    """An SPH case is a fluid, the solids round it, and what its runs are compared with."""

    name: str
    file: CaseFile
    formulas: Formulas
    until: float
    spacing: float
    fluid: Fluid
    geometry: Geometry
    recorded: tuple[str, ...]
    """A run records these quantities over time. The user's `quantities` are among them."""
    quantities: tuple[Quantity | Gauge, ...]
    exact: Exact
    measured: tuple[Measured, ...]
    targets: dict[str, float]
    """A lower bound on the order, and an upper bound on each other named result."""
    horizon: float
    """Runs are compared with each other up to this time, before the flow turns chaotic."""
    quick_spacings: tuple[float, ...]
    """A quick report uses these spacings for a scheme that is only shown for comparison."""
    changes: Mapping[str, float] = field(default_factory=dict, compare=False)
    """These parameters were set after the case was written. `file` has their new values."""

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def description(self) -> str:
        return qualified(self.file.description.strip(), self.changes)

    @property
    def scheme(self) -> str:
        return self.file.scheme

    @property
    def target_scheme(self) -> str:
        """Return the scheme that the targets and tolerances are for."""
        return self.file.study.scheme or self.scheme

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.formulas.parameters)

    @property
    def fingerprint(self) -> str:
        return digest(self.name, self.file.model_dump(exclude={"parameters"}), self.formulas)

    def __repr__(self) -> str:
        return f"<SPH case {self.name!r}>"

    def fill_dry_readings(self, name: str, values: Floats) -> Floats:
        """Return a quantity's `values`, with a number for each reading of a gauge that was dry."""
        for quantity in self.quantities:
            if quantity.name == name and isinstance(quantity, Gauge):
                return np.where(np.isnan(values), quantity.dry, values)
        return values

    def nudged(self, ulps: int) -> "SphCase":
        """Return the case with its density moved by about `ulps` units in the last place."""
        return self.with_parameters({"density": self.fluid.density * (1 + ulps * 2.0**-52)})

    def with_parameters(self, values: Mapping[str, float]) -> "SphCase":
        """Return the case with other parameters. Keys of [fluid] and a body's rpm count as such."""
        if not values:
            return self
        table = self.file.model_dump(exclude_none=True)
        turning = [solid for solid in (table.get("tank", {}), *table["bodies"]) if "rpm" in solid]
        # For each name that can be set, these are the sections in which it is a key.
        sections = {name: [table["fluid"]] for name in _SETTABLE_FLUID_KEYS}
        if turning:
            sections["rpm"] = turning
        sections |= {name: [table["parameters"]] for name in table["parameters"]}
        derived = [name for name in self.file.parameters if name not in self.parameters]
        for name in derived:
            del sections[name]
        for name, value in values.items():
            if name in derived:
                raise InputError(
                    f"parameter '{name}' is worked out from others, as "
                    f"{self.file.parameters[name]}. Set one of those."
                )
            if name not in sections:
                raise InputError(f"unknown parameter '{name}'. {suggest(name, sections)}")
            for section in sections[name]:
                section[name] = _finite_parameter(name, value)
        changes = {**self.changes, **{name: float(value) for name, value in values.items()}}
        return replace(build_sph_case(self.name, table), changes=changes)


def build_sph_case(name: str, table: dict[str, Any]) -> SphCase:
    """Return the case in a file's content. Call it inside `prefix_errors(path)`."""
    file = validate(CaseFile, table)
    formulas = read_formulas(file)
    start, until = formulas.interval("span", file.span)
    if start != 0:
        raise InputError(f"span: starts at {start:g}; an SPH case starts at 0.")
    spacing = formulas.positive("spacing", file.spacing)
    if file.dt:
        formulas.positive("dt", file.dt, {"dx": spacing})
    geometry = read_geometry(file, formulas)
    check_overlaps(geometry, until)
    quick_spacings = {
        formulas.positive("study.quick_spacings", text) for text in file.study.quick_spacings
    }
    for key, spacings in (
        ("spacing", [spacing]),
        ("study.spacings", file.study.spacings),
        ("study.quick_spacings", quick_spacings),
    ):
        with prefix_errors(key):
            for candidate in spacings:
                geometry.check_spacing(candidate, MIN_LAYERS)

    quantities = read_quantities(file, formulas, geometry, until)
    recorded = recorded_names(file, geometry)
    check_references(file, formulas, recorded)
    measured = []
    for i, entry in enumerate(file.measured, 1):
        with prefix_errors(f"measured[{i}]"):
            measured.append(read_measured(entry, formulas, recorded))
    exact = _read_exact(file, formulas)
    fluid = read_fluid(file, formulas, geometry, until, exact.start)
    check_exact(exact, fluid, geometry, until)
    targets = {key: formulas.number(f"targets.{key}", text) for key, text in file.targets.items()}
    # With no exact solution, runs are compared after one crossing time, before chaos can grow.
    extent = max(geometry.fluid_box.width, geometry.fluid_box.height)
    horizon = until if file.exact else extent / fluid.speed
    if file.study.until:
        horizon = formulas.positive("study.until", file.study.until)
    return SphCase(
        name=name,
        file=file,
        formulas=formulas,
        until=until,
        spacing=spacing,
        fluid=fluid,
        geometry=geometry,
        recorded=tuple(recorded),
        quantities=quantities,
        exact=exact,
        measured=tuple(measured),
        targets=targets,
        horizon=min(horizon, until),
        quick_spacings=tuple(sorted(quick_spacings, reverse=True)),
    )


def _read_exact(file: CaseFile, formulas: Formulas) -> Exact:
    start, derivatives = {}, {}
    for name, state in file.exact_states.items():
        start[name] = formulas.number(f"exact_states.{name}.initial", state.initial)
        derivatives[name] = state.derivative
    return Exact(formulas, dict(file.exact), start, derivatives)


def _finite_parameter(name: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"parameter '{name}' is {value!r}; give a finite number.")
    return number
