"""An SPH case: a checked file, with its numbers worked out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.errors import InputError, located, suggest
from testbench.base.toml import validate
from testbench.problems.sph import evidence
from testbench.problems.sph.exact import Exact, check_exact
from testbench.problems.sph.fluid import Fluid, read_fluid
from testbench.problems.sph.formulas import Formulas, read_formulas
from testbench.problems.sph.gauges import Gauge
from testbench.problems.sph.geometry import Geometry, check_overlaps, read_geometry
from testbench.problems.sph.schema import CaseFile

MIN_LAYERS = 4
"""Of particles in a wall."""
_FLUID_SETTINGS = ("density", "viscosity", "sound_speed", "stiffness", "artificial_viscosity")


@dataclass(frozen=True, repr=False)
class SphCase:
    name: str
    file: CaseFile
    formulas: Formulas
    until: float
    spacing: float
    fluid: Fluid
    geometry: Geometry
    recorded: tuple[str, ...]
    """The names of all that a run records over time, the user's `quantities` among them."""
    quantities: tuple[evidence.Quantity | Gauge, ...]
    exact: Exact
    measured: tuple[evidence.Measured, ...]
    targets: dict[str, float]
    """The least order, and the most that each other named result may be."""
    horizon: float
    """How far runs are compared with each other: before the flow turns chaotic."""
    quick_spacings: tuple[float, ...]
    """For a scheme that a quick report sets beside the case's own."""

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def description(self) -> str:
        return self.file.description.strip()

    @property
    def scheme(self) -> str:
        return self.file.scheme

    @property
    def target_scheme(self) -> str:
        """The one that the targets and tolerances are for."""
        return self.file.study.scheme or self.scheme

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.formulas.parameters)

    @property
    def fingerprint(self) -> str:
        return digest(self.name, self.file.model_dump(exclude={"parameters"}), self.formulas)

    def __repr__(self) -> str:
        return f"<SPH case {self.name!r}>"

    def filled(self, name: str, values: Floats) -> Floats:
        """A quantity's `values`, with a number for each reading of a gauge that was dry."""
        dry = [
            each.dry for each in self.quantities if each.name == name and isinstance(each, Gauge)
        ]
        return np.where(np.isnan(values), dry[0], values) if dry else values

    def nudged(self, ulps: int) -> "SphCase":
        return self.with_parameters({"density": self.fluid.density * (1 + ulps * 2.0**-52)})

    def with_parameters(self, values: Mapping[str, float]) -> "SphCase":
        """The same case with other parameters. Keys of [fluid] and a body's rpm count as such."""
        if not values:
            return self
        table = self.file.model_dump(exclude_none=True)
        turning = [solid for solid in (table.get("tank", {}), *table["bodies"]) if "rpm" in solid]
        homes = {name: [table["fluid"]] for name in _FLUID_SETTINGS}
        homes |= {"rpm": turning} if turning else {}
        homes |= {name: [table["parameters"]] for name in table["parameters"]}
        derived = [name for name in self.file.parameters if name not in self.parameters]
        homes = {name: home for name, home in homes.items() if name not in derived}
        for name, value in values.items():
            if name in derived:
                raise InputError(
                    f"parameter '{name}' is worked out from others, as "
                    f"{self.file.parameters[name]}. Set one of those."
                )
            if name not in homes:
                raise InputError(f"unknown parameter '{name}'. {suggest(name, homes)}")
            for home in homes[name]:
                home[name] = _finite(name, value)
        return build_sph_case(self.name, table)


def build_sph_case(name: str, table: dict[str, Any]) -> SphCase:
    """Check a case file's content. Use it inside `located(path)`, so that errors name the file."""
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
    quick = {formulas.positive("study.quick_spacings", text) for text in file.study.quick_spacings}
    for key, spacings in (
        ("spacing", [spacing]),
        ("study.spacings", file.study.spacings),
        ("study.quick_spacings", quick),
    ):
        with located(key):
            for each in spacings:
                geometry.check_spacing(each, MIN_LAYERS)

    quantities = evidence.read_quantities(file, formulas, geometry, until)
    recorded = evidence.recorded_names(file, geometry)
    evidence.check_references(file, formulas, recorded)
    measured = []
    for i, entry in enumerate(file.measured, 1):
        with located(f"measured[{i}]"):
            measured.append(evidence.read_measured(entry, formulas, recorded))
    exact = _read_exact(file, formulas)
    fluid = read_fluid(file, formulas, geometry, until, exact.start)
    check_exact(exact, fluid, geometry, until)
    targets = {key: formulas.number(f"targets.{key}", text) for key, text in file.targets.items()}
    # With no reference, the time for the flow to cross the fluid once: chaos takes longer to grow.
    across = max(geometry.fluid_box.width, geometry.fluid_box.height)
    horizon = until if file.exact else across / fluid.speed
    if file.study.until:
        horizon = formulas.positive("study.until", file.study.until)
    return SphCase(
        name,
        file,
        formulas,
        until,
        spacing,
        fluid,
        geometry,
        tuple(recorded),
        quantities,
        exact,
        tuple(measured),
        targets,
        min(horizon, until),
        tuple(sorted(quick, reverse=True)),
    )


def _read_exact(file: CaseFile, formulas: Formulas) -> Exact:
    states = file.exact_states
    start = {n: formulas.number(f"exact_states.{n}.initial", s.initial) for n, s in states.items()}
    return Exact(formulas, dict(file.exact), start, {n: s.derivative for n, s in states.items()})


def _finite(name: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"parameter '{name}' is {value!r}; give a finite number.")
    return number
