"""The unit of each quantity, from the case's units of time, length and mass."""

from testbench.problems.sph.case import SphCase
from testbench.problems.sph.evidence import BUDGET

_FORMS = {
    **dict.fromkeys(["x", "y", "spacing", "centre_x", "centre_y", "front", "penetration"], "{x}"),
    **dict.fromkeys(["u", "v", "speed", "max_speed"], "{x}/{t}"),
    **dict.fromkeys(["p", "pressure"], "{mass}/({x}·{t}²)"),
    **dict.fromkeys(["energy", "kinetic_energy", "torque", *BUDGET], "{mass}·{x}/{t}²"),
    "power": "{mass}·{x}/{t}³",
    "dt": "{t}",
}
"""Energies, torques and powers are for a unit of depth."""
_SI = {"kg/(m·s²)": "Pa", "kg·m/s²": "J/m", "kg·m/s³": "W/m"}


def unit_of(case: SphCase, name: str) -> str:
    """Empty if the case does not give all that it takes."""
    given = case.file.units
    gauge = case.file.quantities.get(name)
    like = "y" if gauge and gauge.level else (gauge and gauge.of) or name
    try:
        unit = given.get(name) or _FORMS[like].format_map(given)
    except KeyError:
        return ""
    return "N·m/m" if (name, unit) == ("torque", "kg·m/s²") else _SI.get(unit, unit)


def labelled(case: SphCase, name: str, text: str = "") -> str:
    """For an axis or a column: the name, or else `text`, and the unit."""
    text, unit = text or name.replace("_", " "), unit_of(case, name)
    return f"{text} ({unit})" if unit else text


def amount(case: SphCase, name: str, value: float, digits: int = 3) -> str:
    return f"{value:.{digits}g} {unit_of(case, name)}".strip()
