"""This module names what a run records, and reads the references that it is compared with."""

from dataclasses import dataclass

import numpy as np

from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.expressions.scope import check_name
from testbench.problems.sph.formulas import FIELDS, Formulas
from testbench.problems.sph.gauges import Gauge, read_gauge
from testbench.problems.sph.geometry import Geometry
from testbench.problems.sph.schema import CaseFile, MeasuredTable, QuantityTable

MOTION = ("kinetic_energy", "centre_x", "centre_y", "front", "max_speed")
"""Every run records these measures of the fluid's motion."""
STORES = ("potential_energy", "elastic_energy")
"""Besides the kinetic energy, the fluid stores energy in these forms."""
_LOSSES_BEFORE_RESIDUAL = (
    "viscous_loss",
    "artificial_loss",
    "diffusion_loss",
    "wall_loss",
    "lost_energy",
)
_LOSSES_AFTER_RESIDUAL = ("shifting_loss", "venting_loss")
LOSSES = (*_LOSSES_BEFORE_RESIDUAL, *_LOSSES_AFTER_RESIDUAL)
"""The energy budget has these losses."""
BUDGET = (*STORES, "work", *_LOSSES_BEFORE_RESIDUAL, "residual", *_LOSSES_AFTER_RESIDUAL)
"""These are the budget's terms in the order of a run's columns, which scripts may count on."""
LOADS = ("torque", "power")
"""The driven solids give these to the fluid."""
_RESERVED_NAMES = (*MOTION, *BUDGET, *LOADS, *FIELDS, "penetration", "lost", "order", "impulse")


@dataclass(frozen=True)
class Quantity:
    """This is a user's own quantity: a formula in x, y, t, u, v and p, reduced over particles."""

    name: str
    reduction: str
    formula: str


@dataclass(frozen=True)
class Measured:
    """These are published figures: a quantity against `t`, or a final field at `points`."""

    source: str
    quantity: str
    values: tuple[float, ...]
    t: tuple[float, ...]
    points: tuple[complex, ...]
    unit: float
    align: float | None
    """The run's clock is shifted so that both pass this value at the same time."""
    tolerance: float | None


def read_quantities(
    file: CaseFile, formulas: Formulas, geometry: Geometry, until: float
) -> tuple[Quantity | Gauge, ...]:
    """Return the quantities and gauges under [quantities]."""
    quantities: list[Quantity | Gauge] = []
    for name, table in file.quantities.items():
        with prefix_errors(f"quantities.{name}"):
            quantities.append(_read_quantity(name, table, formulas, geometry, until))
    return tuple(quantities)


def _read_quantity(
    name: str, table: QuantityTable, formulas: Formulas, geometry: Geometry, until: float
) -> Quantity | Gauge:
    """Return a gauge or a reduction over the particles, whichever the entry's keys describe."""
    check_name(name)
    if name in _RESERVED_NAMES or name.endswith(("_error", "_deviation")):
        raise InputError("is the name of a built-in quantity. Rename it.")
    given = table.model_dump(exclude_none=True)
    if given and (given.keys() == {"level"} or given.keys() <= {"at", "of"}):
        return read_gauge(name, table, formulas, geometry, until)
    if len(given) != 1:
        raise InputError(
            'give one of total, mean, rms and max, as in { max = "y" }; or a gauge, as in '
            '{ level = 0.1 } or { at = [0.1, 0], of = "p" }.'
        )
    [(reduction, formula)] = given.items()
    formulas.read(formula, ["x", "y", "t", *FIELDS])
    return Quantity(name, reduction, formula)


def recorded_names(file: CaseFile, geometry: Geometry) -> list[str]:
    """Return the names of the quantities that a run records over time."""
    loads = LOADS if any(solid.driven for solid in geometry.solids) else ()
    walls = ("penetration",) if geometry.solids else ()
    return [*MOTION, *loads, *file.quantities, *walls, "lost", *BUDGET]


def check_references(file: CaseFile, formulas: Formulas, recorded: list[str]) -> None:
    """Refuse an entry of [exact], [targets], [study] or [units] that names nothing known."""
    for name, state in file.exact_states.items():
        with prefix_errors(f"exact_states.{name}.derivative"):
            formulas.read(state.derivative, ["t", *formulas.states])
    for name, text in file.exact.items():
        _require_known(f"exact.{name}", name, [*FIELDS, *recorded])
        with prefix_errors(f"exact.{name}"):
            coordinates = ["x", "y"] if name in FIELDS else []
            formulas.read(text, [*coordinates, "t", *formulas.states])
    if ("u" in file.exact) != ("v" in file.exact):
        raise InputError("exact: has only one of u and v. Give both, even if one is 0.")
    errors = dict.fromkeys(map(error_name, file.exact))
    for name in file.targets:
        _require_known(f"targets.{name}", name, ["order", "budget_error", *errors, *recorded])
    for name in file.study.averages:
        _require_known("study.averages", name, recorded)
    for name in file.units:
        _require_known("units", name, ["t", "x", "mass", *file.parameters, *file.quantities])


def error_name(name: str) -> str:
    """Return the name of the error against an entry of [exact]."""
    return {"u": "velocity", "v": "velocity", "p": "pressure"}.get(name, name) + "_error"


def read_measured(table: MeasuredTable, formulas: Formulas, recorded: list[str]) -> Measured:
    """Return one entry of [[measured]], with its figures converted to the case's units."""
    _require_known("quantity", table.quantity, [*FIELDS, *recorded])
    axes = ("x", "y") if table.quantity in FIELDS else ("t",)
    for axis in "txy":
        given = getattr(table, axis)
        if axis not in axes and given is not None:
            raise InputError(f"{axis}: does not go with '{table.quantity}'. Remove it.")
        if axis in axes and len(given or ()) != len(table.values):
            raise InputError(f"{axis}: give {len(table.values)} numbers, one for each value.")
    if table.t and np.diff(table.t).min() <= 0:
        raise InputError("t: is not in order. Put the earliest first.")
    if table.align is not None and not (
        table.t and table.values[0] < table.align <= max(table.values)
    ):
        raise InputError("align: give a value that the series rises through in time.")
    unit = formulas.positive("unit", table.unit)
    time_unit = formulas.positive("time_unit", table.time_unit)
    return Measured(
        table.source,
        table.quantity,
        tuple(value * unit for value in table.values),
        tuple(t * time_unit for t in table.t or ()),
        tuple(map(complex, table.x or (), table.y or ())),
        unit,
        None if table.align is None else table.align * unit,
        table.tolerance,
    )


def _require_known(key: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise InputError(f"{key}: unknown quantity '{name}'. {suggest(name, known)}")
