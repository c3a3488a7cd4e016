"""The unit of each quantity, from the case's units of time, length and mass."""

from testbench.problems.sph.case import SphCase
from testbench.problems.sph.quantities import BUDGET

_UNIT_TEMPLATES = {
    **dict.fromkeys(["x", "y", "spacing", "centre_x", "centre_y", "front", "penetration"], "{x}"),
    **dict.fromkeys(["u", "v", "speed", "max_speed"], "{x}/{t}"),
    **dict.fromkeys(["p", "pressure"], "{mass}/({x}·{t}²)"),
    **dict.fromkeys(["energy", "kinetic_energy", "torque", *BUDGET], "{mass}·{x}/{t}²"),
    "power": "{mass}·{x}/{t}³",
    "dt": "{t}",
}
"""Each unit in terms of the case's own. Energies, torques and powers are for a unit of depth."""
_SI_NAMES = {"kg/(m·s²)": "Pa", "kg·m/s²": "J/m", "kg·m/s³": "W/m"}


def unit_of(case: SphCase, name: str) -> str:
    """Return a quantity's unit, which is empty if the case does not give all that it is made of."""
    units = case.file.units
    gauge = case.file.quantities.get(name)
    if gauge and gauge.level:
        kind = "y"
    elif gauge and gauge.of:
        kind = gauge.of
    else:
        kind = name
    try:
        unit = units.get(name) or _UNIT_TEMPLATES[kind].format_map(units)
    except KeyError:
        return ""
    if name == "torque" and unit == "kg·m/s²":
        return "N·m/m"
    return _SI_NAMES.get(unit, unit)


def label_with_unit(case: SphCase, name: str, text: str = "") -> str:
    """Return the label of an axis or a column: `text`, or else the name, and then the unit."""
    text = text or name.replace("_", " ")
    unit = unit_of(case, name)
    return f"{text} ({unit})" if unit else text


def with_unit(case: SphCase, name: str, value: float, digits: int = 3) -> str:
    """Return a value of the named quantity with its unit, as in "0.5 s"."""
    return f"{value:.{digits}g} {unit_of(case, name)}".strip()
