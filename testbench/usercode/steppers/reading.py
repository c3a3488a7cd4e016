"""Working out how a solver is to be called: its names propose, and trial runs decide.

A reading under which it solves an easy problem is right. If there is none, the solver may be at
fault, but that is said only where its names leave no doubt about the reading.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from testbench.base.errors import InputError
from testbench.usercode.steppers.entry import USUAL, Entry, entries
from testbench.usercode.steppers.form import CONTAINERS, EXAMPLE, Form, Statement
from testbench.usercode.steppers.functions import PLAIN
from testbench.usercode.steppers.results import Layout, Pick
from testbench.usercode.steppers.roles import (
    ENDS,
    ESSENTIAL,
    FUNCTIONS,
    STEPPING,
    TOLERANCES,
    assignments,
    lacking,
    roles_for,
)
from testbench.usercode.steppers.state import Checkpoint
from testbench.usercode.steppers.trial import COUNT, Trial, adapts, attempt, obeys_step

MOST_UNKNOWN = 6
"""Of names that say nothing. With more there are too many readings to try."""
MOST_ASKED = 3
_PLAIN = ("f", "t0", "y", "h")
_ALWAYS = (*FUNCTIONS, "y", "x", "v", "t0", *ENDS, *TOLERANCES, "mass")
"""What is passed even if the solver has a default for it."""


def read_solver(name: str, given: Any, stated: Statement | None, checkpoint: Checkpoint) -> Trial:
    tried: list[Trial] = []
    fallback, first = None, None
    for entry in entries(name, given):
        first = first or entry
        for forms in _tiers(entry, stated):
            trials: list[Trial] = []
            for form in forms:  # an n is the state's size only if it can't be a count
                if stated or not (form.has("size") and _counts_with_n([*tried, *trials])):
                    trials.append(_in_its_container(entry, form, checkpoint))
            tried += trials
            if not (sound := _distinct([x for x in trials if x.sound])):
                continue
            if len(sound) > 1:
                sound = [x for x in sound if obeys_step(x, checkpoint)] or sound
            if len(sound) > 1 or not (stated or _natural(sound[0])):
                raise _question(sound)
            found = _counting(sound[0], checkpoint)
            # Its tolerance may be for an iteration, and its step may have a default.
            if (
                found.form.has(*STEPPING)
                or not found.form.has(*TOLERANCES)
                or adapts(found, checkpoint)
            ):
                return found
            fallback = fallback or found
    if fallback:
        return fallback
    return _counting(_unsound(name, first, tried, stated), checkpoint)


def _counts_with_n(trials: Sequence[Trial]) -> bool:
    return any(x.ran and x.form.roles.get("n", x.form.roles.get("N")) == "n" for x in trials)


def _tiers(entry: Entry, stated: Statement | None) -> Iterator[list[Form]]:
    """Readings, in groups of which the first that has a sound one counts."""
    if stated:
        yield from _as_stated(entry, stated)
        return
    required = {name: roles_for(name) for name in entry.required}
    if _is_plain(entry):
        yield [Form(dict(zip(required, _PLAIN, strict=True)))]
    if sum(not roles for roles in required.values()) > MOST_UNKNOWN:
        return
    optional = {name: roles_for(name) for name in entry.parameters if name not in required}
    options = [*assignments({name: roles or ESSENTIAL for name, roles in required.items()})]
    steps_to_an_end = []
    for wanted in [(), ("h",), ("n",), ("h", "n"), ("times",)]:
        forms = []
        for roles in options:
            roles = _with_defaults(roles, optional, (*_ALWAYS, *wanted), entry)
            if {*wanted} <= {*map(roles.get, optional)} and not lacking(roles.values()):
                forms.append(Form(roles))
        steps_to_an_end += [x for x in forms if not x.has(*STEPPING, *TOLERANCES)]
        yield [x for x in forms if x.has(*STEPPING, *TOLERANCES)]
    yield steps_to_an_end


def _as_stated(entry: Entry, stated: Statement) -> Iterator[list[Form]]:
    """A form that does not fit this way in may fit another."""
    if len(stated.entries) <= len(entry.parameters):
        form = stated.form(list(entry.parameters))
        given = {*form.roles, *form.constants}
        if given >= {*entry.required} and (entry.last.open or given <= entry.parameters.keys()):
            yield [form]


def _is_plain(entry: Entry) -> bool:
    """Whether it may be `step(f, t, y, h)`."""
    names = entry.required
    if len(names) != len(USUAL) or any(x.name in names for x in entry.early) or entry.outside:
        return False
    return not entry.yields and all(
        role in (roles_for(name) or ESSENTIAL) for name, role in zip(names, _PLAIN, strict=True)
    )


def _with_defaults(
    roles: dict[str, str], optional: dict[str, tuple[str, ...]], wanted: Sequence[str], entry: Entry
) -> dict[str, str]:
    roles = dict(roles)
    for name, candidates in optional.items():
        for role in (x for x in candidates if x in wanted and x not in roles.values()):
            if _compatible([*roles.values(), role]) and (candidates[0], role) != ("times", "span"):
                roles[name] = role
                break
    # As `solve_ivp` takes its tolerances.
    if (
        entry.last.open
        and "span" in roles.values()
        and not {*roles.values()} & {*STEPPING, *TOLERANCES}
    ):
        roles |= {"rtol": "rtol", "atol": "atol"}
    return roles


def _compatible(roles: Sequence[str]) -> bool:
    has = set(roles)
    rivals = [
        FUNCTIONS,
        ENDS,
        ("y", "x"),
        ("y", "v"),
        ("t0", "span"),
        ("times", "t0"),
        ("times", "t1", "duration"),
    ]
    return ("x" in has or "mass" not in has) and all(
        len(has.intersection(each)) < 2 for each in rivals
    )


def _in_its_container(entry: Entry, form: Form, checkpoint: Checkpoint) -> Trial:
    """Code for numbers or lists may run on arrays and go wrong, since += and [:] make no copies."""
    if form.container:
        return attempt(entry, form, checkpoint)
    array, listed, number = (
        attempt(entry, replace(form, container=kind), checkpoint) for kind in CONTAINERS
    )
    number = array if form.has("size") else number  # a count of steps would pass for a size of 1
    if not array.ran:
        return next(
            (x for x in (listed, number) if x.sound),
            next((x for x in (listed, number) if x.ran), array),
        )
    if listed.sound and not listed.same_as(array):
        return _either(array, listed)
    plain = _is_plain(entry) and tuple(form.roles.values()) == _PLAIN
    if number.sound and number is not array and not plain:
        short = attempt(entry, array.form, checkpoint, scalar=True)
        mixes_parts = not array.sound and array.miss > 10 * number.miss
        if mixes_parts or (short.ran and not number.same_as(short)):
            return _either(array, number)
    return array


def _either(array: Trial, other: Trial) -> Trial:
    entry, form = array.entry, array.form
    state = next(name for name, role in form.roles.items() if role in ("y", "x"))
    annotation = str(entry.parameters[state].annotation).lower()
    numpy = sys.modules["numpy"]
    with_numpy = any(x is numpy or x is numpy.array for x in entry.namespace.values())
    if "array" in annotation:
        return array
    if other.form.container in annotation or not with_numpy:
        return other
    kind = {"list": "lists", "float": "plain numbers"}[other.form.container]
    stated = [x.form.written(entry.required, True) for x in (array, other)]
    raise InputError(
        f"{entry} gives other results for arrays than for {kind}: on an array `y += …` and `y[:]` "
        f"make no copy. If it is meant for arrays that is its fault, and to see it give the form "
        f"'{stated[0]}'. If not, give '{stated[1]}'."
    )


def _distinct(trials: Sequence[Trial]) -> list[Trial]:
    def alike(one: Trial, other: Trial) -> bool:
        differ = {*one.form.roles.values()} ^ {*other.form.roles.values()}
        return one.same_as(other) or differ == {"span", "times"}

    return [x for i, x in enumerate(trials) if not any(alike(x, y) for y in trials[:i])]


def _natural(trial: Trial) -> bool:
    """Whether the reading could not just as well be a slip: a lost y, or a wrong sign."""
    form = trial.form
    signed = [name for name, role in form.roles.items() if role == "gradient"]
    return not (form.layout and form.layout.change) and all(
        roles_for(name)[:1] == ("gradient",) for name in signed
    )


def _question(trials: Sequence[Trial]) -> InputError:
    entry = trials[0].entry
    forms = [x.form for x in trials]
    if len(forms) == 1 and (layout := forms[0].layout):
        roles = {x: "force" if role == "gradient" else role for x, role in forms[0].roles.items()}
        forms.append(replace(forms[0], roles=roles, layout=replace(layout, change=False)))
    listed = " or ".join(f"'{x.written(entry.required)}'" for x in forms[:MOST_ASKED])
    return InputError(f"{entry} can be read in more than one way. Say which with form: {listed}.")


def _counting(trial: Trial, checkpoint: Checkpoint) -> Trial:
    """Its n may count points, and not steps."""
    form, states = trial.form, trial.states
    if not form.has("n") or form.points is not None or states is None or len(states) != COUNT:
        return trial
    other = attempt(trial.entry, replace(form, points=True, layout=None), checkpoint)
    fills = other.states is not None and len(other.states) == COUNT + 1 and other.ends
    return other if fills and other.miss <= 2 * trial.miss + 1e-9 else trial


def _unsound(
    name: str, entry: Entry | None, tried: Sequence[Trial], stated: Statement | None
) -> Trial:
    """The one reading that its names allow, under which it is then at fault."""
    if entry is None:
        raise InputError(f"{name} has no method that steps or solves. Give a function.")

    def certain(trial: Trial) -> bool:
        named = all(map(roles_for, trial.form.roles))
        plain = _is_plain(trial.entry) and tuple(trial.form.roles.values()) == _PLAIN
        return bool(stated or ((named or plain) and _natural(trial) and not trial.entry.outside))

    ran = [x for x in tried if x.ran and _natural(x)] if not stated else [x for x in tried if x.ran]
    # An array that was passed for the time looks like one to write to.
    ran = [x for x in ran if not (x.astray or x.form.gives_f("out"))] or ran
    ran = _distinct([x for x in ran if x.entry is ran[0].entry])
    if ran and certain(ran[0]) and (len(ran) == 1 or _is_plain(ran[0].entry)):
        return ran[0]
    if len(ran) > 1 and certain(ran[0]):
        raise _question(ran)
    if not (ran or stated) and _is_plain(entry):  # it may be written for states of another size
        roles = dict(zip(entry.required, _PLAIN, strict=True))
        return Trial(
            entry, Form(roles, {}, PLAIN, "array", layout=Layout("whole", (Pick(0, "y"),)))
        )
    if failed := [x for x in tried if not x.ran and certain(x) and not ran]:
        complaint = min(failed, key=lambda trial: trial.astray).complaint
        raise InputError(
            complaint + " If that is not how it is called, give its form." * (not stated)
        )
    takes = f"{name} takes {str(entry).removeprefix(name)}"
    if stated:
        raise InputError(f"form: must give each parameter a role or a value, and {takes}.")
    unknown = [x for x in entry.required if not roles_for(x)]
    cause = (
        f"Nothing tells what {', '.join(unknown)} stands for" if unknown else "That is no solver"
    )
    if not unknown:
        options = islice(assignments({x: roles_for(x) for x in entry.required}), 1)
        cause = f"It needs {next((lacking(x.values()) for x in options), '') or 'other arguments'}"
    raise InputError(
        f"{takes}. {cause}. Give its form, with a role or a value for each parameter, as in "
        f"'{EXAMPLE}'."
    )
