"""Tells from its name and its values whether an array is a clock, bookkeeping or a quantity."""

import re
from collections.abc import Iterable

from testbench.base.arrays import Floats
from testbench.readers.roles import is_bookkeeping, name_key
from testbench.readers.tables.header import bare_name
from testbench.readers.tables.numbers import all_whole

_TIME = re.compile(r"t|(?:flow|cur|current|physical|phys|sim|simulation|solution)?time(?:value)?")
_COUNTER = re.compile(r".*iter(?:s|ations?)?|(?:time|n)?steps?(?:number|no)?|n|nt|row|unnamed:0")
_COST = re.compile(r"(?:cpu|wall|run|solver?|elapsed|execution|clock)+time|cpu|elapsed|memory")
_RESIDUAL = re.compile(
    r"(?:rel|avg)?(?:rms|max|bgs|cauchy)\[.*|.*resid.*|(?:.*[\W_])?res(?:[\W_].*)?"
    r"|.*_(?:initial|final|iters|converged)|.*(?:cfl|courant).*|lin(?:ear)?_?sol.*|time/iter",
    re.IGNORECASE,
)
_FLUENT_RESIDUAL = re.compile(r"continuity|[xyz]velocity|energy|k|epsilon|omega|nut")
_COEFFICIENT = re.compile(
    r"c(?:[dlms]|[fm][xyz]|m(?:pitch|roll|yaw))\d?|.*(?:drag|lift|nusselt).*|[cf][dl]rfile"
)
_MESH_DATA = re.compile(
    r"vol(?:ume)?|cellvolume|area|weights?|mass|m|solid|d[xyz]|arclength|vtk.*|.*(?:ids?|tags?)"
    r"|type|rank|material|subdomain|cells|connectivity|elements|triangles|gmsh:.*"
)


def is_time(name: str) -> bool:
    """Return whether a name is that of the time. T is a temperature."""
    return bool(_TIME.fullmatch(name_key(name))) and bare_name(name) != "T"


def is_counter(name: str, values: Floats) -> bool:
    """Return whether an array counts iterations, steps or rows."""
    is_so_named = not name or is_bookkeeping(name) or _COUNTER.fullmatch(name_key(name))
    return bool(is_so_named) and all_whole(values)


def is_cost(name: str) -> bool:
    """Return whether a name is that of what a run cost."""
    return bool(_COST.fullmatch(name_key(name)))


def residuals(names: Iterable[str]) -> list[str]:
    """Return the names of residuals, and of other figures that a solver gives of itself.

    Fluent names each residual after its equation, and always has one for continuity.
    """
    keys = {name: name_key(name) for name in names}
    is_fluent = "continuity" in keys.values()
    return [
        name
        for name, key in keys.items()
        if _RESIDUAL.fullmatch(name) or (is_fluent and _FLUENT_RESIDUAL.fullmatch(key))
    ]


def is_coefficient(name: str) -> bool:
    """Return whether a name is that of a force coefficient, such as flow solvers monitor."""
    return bool(_COEFFICIENT.fullmatch(name_key(name)))


def is_mesh_data(name: str) -> bool:
    """Return whether an array beside a field describes the mesh, and not the solution."""
    key = name_key(name)
    is_word = re.search(r"[a-z]ids?$", bare_name(name)) and key not in (
        "cellid",
        "patchid",
        "solid",
    )
    return bool(_MESH_DATA.fullmatch(key)) and not is_word and bare_name(name) != "M"
