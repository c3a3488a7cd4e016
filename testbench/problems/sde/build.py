"""This module builds a checked `SdeCase` from a case file that has [noise]."""

from typing import Any

from testbench.base.errors import InputError, prefix_errors, suggest
from testbench.base.toml import Formula, Section, validate
from testbench.expressions.graph import ZERO, Expr, nodes
from testbench.expressions.operations import OPERATIONS
from testbench.expressions.parser import start_value
from testbench.expressions.scope import check_name, read_parameters
from testbench.problems.ode.build import build_ode_case
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.inputs import TableScope
from testbench.problems.sde.case import AREA, Calculus, SdeCase

MAX_NOISES = 16
"""A case may have this many Brownian motions, since Milstein's step has a term for each pair."""
_ONLY_WITHOUT_NOISE = (
    "events", "tables", "bodies", "invariants", "constraints", "break_points", "rtol", "atol",
    "max_step", "compare", "published",
)  # fmt: skip


class NoiseKeys(Section):
    """These are the keys that a stochastic case adds to an ODE case, or reads in its own way."""

    noise: dict[str, Formula | dict[str, Formula]]
    calculus: Calculus = "ito"
    exact: dict[str, Formula] | None = None


def build_sde_case(name: str, table: dict[str, Any]) -> SdeCase:
    """Return the case in a parsed TOML file, after checking any exact solution."""
    for key in _ONLY_WITHOUT_NOISE:
        if key in table:
            raise InputError(f"{key}: can't be used with [noise]. Remove one of them.")
    own = {key: value for key, value in table.items() if key.lower() in NoiseKeys.model_fields}
    keys = validate(NoiseKeys, own)
    ode = build_ode_case(name, {key: table[key] for key in table if key not in own}, None)
    if ode.span[1] < ode.span[0]:
        raise InputError("span: ends before it starts. Noise runs only forwards.")
    for section, names in (("noise", keys.noise), ("exact", keys.exact or {})):
        for state in names:
            if state not in ode.states:
                raise InputError(f"{section}.{state}: is not a state. {suggest(state, ode.states)}")
    rows = {
        state: row if isinstance(row, dict) else {f"W_{state}" if len(keys.noise) > 1 else "W": row}
        for state, row in keys.noise.items()
    }
    noises = tuple(dict.fromkeys(noise for row in rows.values() for noise in row))
    if not 0 < len(noises) <= MAX_NOISES:
        raise InputError(f"noise: has {len(noises)} Brownian motions. Give 1 to {MAX_NOISES}.")

    entries = {
        (state, noise): _read(ode, f"noise.{state}", text, list(ode.states))
        for state, row in rows.items()
        for noise, text in row.items()
    }
    for node in nodes(list(entries.values())):
        if node.op in OPERATIONS and not OPERATIONS[node.op].compiled:
            raise InputError(f"noise: {node.op}() is for [exact] and [initial]. Use a number here.")
    texts = {f"{state}, {noise}": rows[state][noise] for state, noise in entries}
    case = SdeCase(
        name=name,
        deterministic=ode,
        calculus=keys.calculus,
        noises=noises,
        columns=tuple(tuple(entries.get((x, noise), ZERO) for x in ode.states) for noise in noises),
        exact=_read_exact(ode, noises, keys.exact) if keys.exact else (),
        texts={"noise": texts, "exact": keys.exact or {}},
    )
    if fault := case.why_not_exact():
        raise InputError(
            f"{fault}. Correct the formula or `calculus`, or remove [exact] to get a numerical "
            "reference."
        )
    return case


def _read_exact(
    ode: FormulaCase, noises: tuple[str, ...], texts: dict[str, str]
) -> tuple[Expr, ...]:
    """Read the exact solution, which may use the noises by name."""
    names = [*noises, AREA] if len(noises) == 2 else list(noises)
    for name in names:
        with prefix_errors(f"noise: {name}"):
            check_name(name)
            if name in (*ode.states, *ode.file.parameters, *ode.file.definitions):
                raise InputError("is needed by [exact], and is defined too. Rename one of them.")
    for state in ode.states:
        if state not in texts:
            raise InputError(f"exact.{state}: is missing. Add {state} = ... under [exact].")
    names += map(start_value, ode.states)
    return tuple(_read(ode, f"exact.{state}", texts[state], names) for state in ode.states)


def _read(ode: FormulaCase, key: str, text: str, names: list[str]) -> Expr:
    """Read a formula in the time, the parameters and these other names."""
    parameters, derived = read_parameters(ode.file.parameters)
    allowed = [*names, *parameters, "t", "t0"]
    known = list(dict.fromkeys([*allowed, *ode.states, *map(start_value, ode.states)]))
    with prefix_errors(key):
        return TableScope({}, known, derived | ode.file.definitions, ode.states).read(text, allowed)
