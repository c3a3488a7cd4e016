"""What each parameter of a stochastic solver is for, going by its name."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from testbench.base.errors import InputError
from testbench.usercode.steppers.roles import roles_for

NOISE_ROLES = ("dW", "W", "normal")
"""A solver with none of these draws its own noise."""
_ROLES_BY_PATTERN = {
    r"(?:d|delta|[δΔ])[wb](?:[stnki]|all|array)?|\w*increments|brownian\w*|(?:w|noise)inc\w*": "dW",
    r"(?:d|delta|[δΔ])zs?|i10": "dZ",
    r"\w*rng|gen|generator|randomstate": "rng",
    r"seed": "seed",
    r"(?:levy)?areas?": "area",
    r"d(?:g|sigma|diffusion)(?:d?[xy])?|dbd[xy]|(?:g|b|sigma|diffusion)"
    r"(?:p|prime|d?[xy]|deriv\w*|jac\w*|grad\w*)|(?:jac|grad)g": "dg",
    r"(?:g|sigma|diff|diffusion|vol|volatility|noise(?=f))(?:f|fn|fun|func|function)?": "g",
    r"(?:f|mu|drift)(?:fn|fun|func|function)?": "f",
}
_ROLES_BY_NAME = {"I": "I", "J": "J", "W": "W", "T": "t1", "a": "f", "b": "g", "noise": "dW"}
_ROLES_BY_NAME |= dict.fromkeys(("xi", "z", "Z", "eta", "normal", "normals"), "normal")
_ORDINARY_ROLES = ("f", "y", "t0", "h", "times", "t1", "span", "n")
_OPTIONAL_ROLES = ("dW", "dZ", "I", "J", "area", "rng", "seed", "t0", "t1", "h", "n", "span")
"""A parameter that has a default is given a value only if it has one of these roles."""
_SETTING_NAME = re.compile(r"iter|its?$|max|min|^m$|^dx$|^delta$|sub")
"""A parameter with such a name and a default is the solver's own, and no step or count of steps."""
_DIFFUSION_NAME = re.compile(r"diffusion|sigma|vol|volatility", re.IGNORECASE)
_DRIFT_NAME = re.compile(r"drift|mu", re.IGNORECASE)


def _parameters(solver: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(solver).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _candidates(name: str) -> Sequence[str]:
    """Return the roles that a name suggests, the likeliest first."""
    if name in _ROLES_BY_NAME:
        return [_ROLES_BY_NAME[name], *(["y"] if name.lower() == "z" else [])]
    if name == "db":  # The increment is written dB.
        return ["dg"]
    plain_name = name.replace("_", "").lower()
    for pattern, role in _ROLES_BY_PATTERN.items():
        if re.fullmatch(pattern, plain_name):
            return [role]
    return [role for role in roles_for(name) if role in _ORDINARY_ROLES]


def _names_in(form: str) -> list[str]:
    return [name.strip() for name in form.split(",")]


def _is_input(parameter: inspect.Parameter) -> bool:
    """Return whether a parameter has no default, or is a source of noise that may be left out."""
    roles = _candidates(parameter.name)
    is_source = "rng" in roles or "seed" in roles or ("dW" in roles and parameter.default is None)
    return parameter.default is parameter.empty or is_source


def needs_noise(solver: Callable[..., Any]) -> bool:
    """Return whether a solver can't be called without a diffusion and a source of noise."""
    names = [each.name for each in _parameters(solver) if each.default is each.empty]
    roles = {role for name in names for role in _candidates(name)[:1]}
    return "g" in roles and bool(roles & {"dW", "rng"})


def looks_stochastic(solver: Callable[..., Any], form: str | None) -> bool:
    """Return whether the names show a solver to be stochastic.

    A second function alone does not, and nor does a setting such as `mu=1` or `increments=4`.
    """
    names = _names_in(form) if form else [x.name for x in _parameters(solver) if _is_input(x)]
    roles = {role for name in names for role in _candidates(name)[:1]}
    is_named = any(map(_DIFFUSION_NAME.match, names)) and any(map(_DRIFT_NAME.match, names))
    return "g" in roles and (is_named or bool(roles & {"dW", "rng", "seed"}))


def read_roles(
    name: str, solver: Callable[..., Any], form: str | None
) -> dict[str, inspect.Parameter]:
    """Return the parameter for each role. `form` has names to use in place of the solver's own."""
    parameters = _parameters(solver)
    names = _names_in(form) if form else []
    if len(names) > len(parameters):
        raise InputError(f"form: has {len(names)} names, and {name} takes {len(parameters)}.")
    roles: dict[str, inspect.Parameter] = {}
    for position, parameter in enumerate(parameters):
        in_form = position < len(names)
        label = names[position] if in_form else parameter.name
        candidates = [role for role in _candidates(label) if role not in roles]
        if roles.keys() & {*NOISE_ROLES}:
            candidates = [role for role in candidates if role not in NOISE_ROLES]
            if label in ("z", "Z") and "y" in roles:
                candidates = ["dZ"]
        if parameter.default is not parameter.empty and not in_form:
            is_setting = bool(_SETTING_NAME.search(label))
            candidates = [x for x in candidates[:1] if x in _OPTIONAL_ROLES and not is_setting]
        elif not candidates:
            raise InputError(
                f"{name}: what to pass for '{label}' is not known. Give it a default, or name the "
                'parameters in order, as in form="f, g, t, y, h, dW".'
            )
        if candidates:
            roles[candidates[0]] = parameter
    about_time = roles.keys() & {"t0", "h", "n", "times", "t1", "span"}
    if about_time in ({"t0"}, {"span"}):  # With nothing else to set the step, it holds every time.
        roles["times"] = roles.pop(about_time.pop())
    if not {"f", "g", "y"} <= roles.keys() or not roles.keys() & {"h", "n", "times", "t1", "span"}:
        raise InputError(
            f"{name}: a stochastic solver takes a drift, a diffusion, the state and its step or "
            "times, as in step(f, g, t, y, h, dW) or solve(f, g, y0, times, dW)."
        )
    return roles
