"""Working out how a solver is to be called: its names propose forms, and probes decide.

A form under which it solves an easy problem is right. If there is none, the solver may be at
fault, but that is said only where its names leave no doubt about the form.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from testbench.base.errors import InputError
from testbench.usercode.steppers.checkpoint import Checkpoint
from testbench.usercode.steppers.entry import EntryPoint, entry_points
from testbench.usercode.steppers.form import CONTAINERS, EXAMPLE_FORM, Form, StatedForm
from testbench.usercode.steppers.form_probe import (
    PROBE_STEPS,
    FormProbe,
    chooses_own_steps,
    obeys_step,
    probe_form,
)
from testbench.usercode.steppers.functions import PLAIN_RHS_ARGUMENTS
from testbench.usercode.steppers.other_parts import refuse_flows, refuse_matrices
from testbench.usercode.steppers.results import Block, Layout
from testbench.usercode.steppers.roles import (
    END_ROLES,
    GUESSABLE_ROLES,
    RHS_ROLES,
    STEP_ROLES,
    TOLERANCE_ROLES,
    role_assignments,
    roles_for,
    unmet_requirement,
)
from testbench.usercode.steppers.split_forms import (
    assign_jacobians,
    may_be_part,
    parts_are_evident,
    split_candidates,
)

MAX_UNKNOWN_NAMES = 6
"""With more parameters whose names say nothing, there are too many forms to try."""
MAX_UNKNOWN_BESIDE_MATRIX = 2
"""The search for a matrix tries every form anew for each parameter, and so allows fewer."""
MAX_OFFERED_FORMS = 3
"""A message that asks which form is meant lists at most this many."""
_PLAIN_STEP_ROLES = ("f", "t0", "y", "h")
"""These are the roles of `step(f, t, y, h)`."""
_ALWAYS_PASSED_ROLES = (
    *RHS_ROLES,
    "y",
    "x",
    "v",
    "t0",
    *END_ROLES,
    *TOLERANCE_ROLES,
    "mass",
    "dfdt",
)
"""These are passed even if the solver has a default for them."""
_EXCLUSIVE_ROLES = [
    RHS_ROLES,
    END_ROLES,
    ("y", "x"),
    ("y", "v"),
    ("x", "dfdt"),
    ("t0", "span"),
    ("times", "t0"),
    ("times", "t1", "duration"),
]
"""A solver has at most one role out of each of these groups."""


def read_solver(
    name: str, solver: Any, stated: StatedForm | None, checkpoint: Checkpoint
) -> FormProbe:
    """Return the probe of the entry point and the form with which a solver is to be called.

    Raise `InputError` if there is none, or if there are several and the user must choose.
    """
    probe = _choose_probe(name, solver, stated, checkpoint)
    if probe.form.has("slope") and not stated:  # a matrix A may pass for an acceleration
        refuse_matrices(probe.entry, partial(_forms_without, probe.entry), checkpoint)
    form = assign_jacobians(probe.entry, probe.form, checkpoint, stated=stated is not None)
    return replace(probe, form=form)


def _choose_probe(
    name: str, solver: Any, stated: StatedForm | None, checkpoint: Checkpoint
) -> FormProbe:
    all_probes: list[FormProbe] = []
    fallback = None
    first_entry = None
    for entry in entry_points(name, solver):
        first_entry = first_entry or entry
        for forms in _candidate_forms(entry, stated):
            probes: list[FormProbe] = []
            for form in forms:  # an n is the state's size only if it can't be a count
                if stated or not (form.has("size") and _n_ran_as_count([*all_probes, *probes])):
                    probes.append(_probe_containers(entry, form, checkpoint))
            all_probes += probes
            solving = _distinct([probe for probe in probes if probe.solves])
            if not solving:
                continue
            if len(solving) > 1:
                solving = [probe for probe in solving if obeys_step(probe, checkpoint)] or solving
            if len(solving) > 1 or not (stated or _cannot_be_a_slip(solving[0])):
                raise _ambiguous_form_error(solving)
            chosen = _settle_meaning_of_n(solving[0], checkpoint)
            # Its tolerance may be for an iteration, and its step may have a default.
            if (
                chosen.form.has(*STEP_ROLES)
                or not chosen.form.has(*TOLERANCE_ROLES)
                or chooses_own_steps(chosen, checkpoint)
            ):
                return chosen
            fallback = fallback or chosen
    if fallback:
        return fallback
    if first_entry is None:
        raise InputError(f"{name} has no method that steps or solves. Give a function.")
    refuse_flows(all_probes, checkpoint)
    if not stated:
        refuse_matrices(first_entry, partial(_forms_without, first_entry), checkpoint)
    faulty = _read_faulty_solver(name, first_entry, all_probes, stated)
    return _settle_meaning_of_n(faulty, checkpoint)


def _n_ran_as_count(probes: Sequence[FormProbe]) -> bool:
    """Return whether a parameter called n or N has already worked as a count of steps."""
    return any(
        probe.ran and probe.form.roles.get("n", probe.form.roles.get("N")) == "n"
        for probe in probes
    )


def _candidate_forms(entry: EntryPoint, stated: StatedForm | None) -> Iterator[list[Form]]:
    """Yield forms in groups, the likeliest first. The first group that solves the probe counts."""
    if stated:
        # A stated form that does not fit this entry point may fit another.
        if form := _bind_if_it_fits(entry, stated):
            yield [form]
        return
    required = {name: roles_for(name) for name in entry.required}
    if "T" in required and ("jac",) in required.values():  # Shampine's name for ∂f/∂t
        required["T"] += ("dfdt",)
    if _may_be_plain_step(entry):
        yield [Form(dict(zip(required, _PLAIN_STEP_ROLES, strict=True)))]
    if sum(not roles for roles in required.values()) > MAX_UNKNOWN_NAMES:
        return
    yield from _forms_with_roles(entry, [required])
    yield from _forms_with_roles(entry, list(split_candidates(required)))


def _forms_without(entry: EntryPoint, omitted: str) -> Iterator[Form]:
    """Yield the forms that give a role to every required parameter but one."""
    others = {name: roles_for(name) for name in entry.required if name != omitted}
    if sum(not roles for roles in others.values()) > MAX_UNKNOWN_BESIDE_MATRIX:
        return
    choices = {
        name: (*roles, "f") if roles and "f" not in roles and may_be_part(name) else roles
        for name, roles in others.items()
    }
    yield from chain.from_iterable(_forms_with_roles(entry, [choices]))


def _forms_with_roles(
    entry: EntryPoint, choices: Sequence[Mapping[str, Sequence[str]]]
) -> Iterator[list[Form]]:
    """Yield forms in groups. Each choice has the possible roles of the required parameters."""
    optional = {name: roles_for(name) for name in entry.parameters if name not in entry.required}
    assignments = [
        assignment
        for choice in choices
        for assignment in role_assignments(
            {name: roles or GUESSABLE_ROLES for name, roles in choice.items()}
        )
    ]
    single_steps_to_an_end = []
    for overridden in [(), ("h",), ("n",), ("h", "n"), ("times",), ("jac",)]:
        refinable = []
        for assignment in assignments:
            roles = _with_optional_roles(
                assignment, optional, (*_ALWAYS_PASSED_ROLES, *overridden), entry
            )
            optional_roles = {roles.get(name) for name in optional}
            if not optional_roles.issuperset(overridden) or unmet_requirement(roles.values()):
                continue
            form = Form(roles)
            if form.has(*STEP_ROLES, *TOLERANCE_ROLES):
                refinable.append(form)
            else:
                single_steps_to_an_end.append(form)
        yield refinable
    yield single_steps_to_an_end


def _bind_if_it_fits(entry: EntryPoint, stated: StatedForm) -> Form | None:
    """Return the stated form, if it covers the required parameters and names no others."""
    if len(stated.positional) > len(entry.parameters):
        return None
    form = stated.bind(list(entry.parameters))
    covered = {*form.roles, *form.constants}
    all_are_accepted = entry.signature.takes_any_keyword or covered <= entry.parameters.keys()
    return form if covered.issuperset(entry.required) and all_are_accepted else None


def _may_be_plain_step(entry: EntryPoint) -> bool:
    """Return whether the entry point's names allow it to be `step(f, t, y, h)`."""
    names = entry.required
    if len(names) != len(_PLAIN_STEP_ROLES) or entry.global_rhs or entry.is_generator:
        return False
    if any(parameter.name in names for parameter in entry.setup_parameters):
        return False
    return all(
        role in (roles_for(name) or GUESSABLE_ROLES)
        for name, role in zip(names, _PLAIN_STEP_ROLES, strict=True)
    )


def _is_plain_step(entry: EntryPoint, form: Form) -> bool:
    return _may_be_plain_step(entry) and tuple(form.roles.values()) == _PLAIN_STEP_ROLES


def _with_optional_roles(
    required: dict[str, str],
    optional: dict[str, tuple[str, ...]],
    allowed: Sequence[str],
    entry: EntryPoint,
) -> dict[str, str]:
    """Return the required roles, with the first allowed role of each optional parameter."""
    roles = dict(required)
    for name, candidates in optional.items():
        for role in candidates:
            if role not in allowed or role in roles.values():
                continue
            takes_times_for_span = candidates[0] == "times" and role == "span"
            if _are_compatible([*roles.values(), role]) and not takes_times_for_span:
                roles[name] = role
                break
    # `solve_ivp` takes its tolerances among any keywords, and so may a wrapper of it.
    can_be_refined = any(role in (*STEP_ROLES, *TOLERANCE_ROLES) for role in roles.values())
    if entry.signature.takes_any_keyword and "span" in roles.values() and not can_be_refined:
        roles |= {"rtol": "rtol", "atol": "atol"}
    return roles


def _are_compatible(roles: Sequence[str]) -> bool:
    """Return whether one solver could have all of these roles."""
    given = set(roles)
    if "mass" in given and "x" not in given:
        return False
    return all(len(given.intersection(group)) < 2 for group in _EXCLUSIVE_ROLES)


def _probe_containers(entry: EntryPoint, form: Form, checkpoint: Checkpoint) -> FormProbe:
    """Probe a form with the state as an array, a list and a number, and return the likeliest.

    Code for numbers or lists may run on arrays and go wrong, since += and [:] make no copies.
    """
    if form.container:
        return probe_form(entry, form, checkpoint)
    with_array, with_list, with_number = (
        probe_form(entry, replace(form, container=container), checkpoint)
        for container in CONTAINERS
    )
    number_counts = not form.has("size")  # a count of steps would pass for a size of 1
    if not with_array.ran:
        others = [with_list, with_number] if number_counts else [with_list]
        solving = [probe for probe in others if probe.solves]
        running = [probe for probe in others if probe.ran]
        return (solving or running or [with_array])[0]
    if with_list.solves and not with_list.ends_like(with_array):
        return _choose_container(with_array, with_list)
    if number_counts and with_number.solves and not _is_plain_step(entry, form):
        with_short_array = probe_form(entry, with_array.form, checkpoint, scalar=True)
        mixes_components = not with_array.solves and with_array.error > 10 * with_number.error
        differs = with_short_array.ran and not with_number.ends_like(with_short_array)
        if mixes_components or differs:
            return _choose_container(with_array, with_number)
    return with_array


def _choose_container(with_array: FormProbe, other: FormProbe) -> FormProbe:
    """Choose between containers that give different results, by the annotation and the imports."""
    entry = with_array.entry
    container = other.form.container
    assert container
    state = next(name for name, role in with_array.form.roles.items() if role in ("y", "x"))
    annotation = str(entry.parameters[state].annotation).lower()
    imports_numpy = any(value is np or value is np.array for value in entry.namespace.values())
    if "array" in annotation:
        return with_array
    if container in annotation or not imports_numpy:
        return other
    other_type = "lists" if container == "list" else "plain numbers"
    array_form = with_array.form.as_text(entry.required, show_container=True)
    other_form = other.form.as_text(entry.required, show_container=True)
    raise InputError(
        f"{entry} gives other results for arrays than for {other_type}: on an array `y += …` and "
        f"`y[:]` make no copy. If it is meant for arrays that is its fault, and to see it give the "
        f"form '{array_form}'. If not, give '{other_form}'."
    )


def _distinct(probes: Sequence[FormProbe]) -> list[FormProbe]:
    """Return the probes that do not merely repeat an earlier one."""

    def are_equivalent(one: FormProbe, other: FormProbe) -> bool:
        differing_roles = set(one.form.roles.values()) ^ set(other.form.roles.values())
        return one.ends_like(other) or differing_roles == {"span", "times"}

    return [
        probe
        for i, probe in enumerate(probes)
        if not any(are_equivalent(probe, earlier) for earlier in probes[:i])
    ]


def _cannot_be_a_slip(probe: FormProbe) -> bool:
    """Return False if the form could just as well be a slip: a lost y, or a wrong sign."""
    form = probe.form
    if form.layout and form.layout.is_increment:
        return False
    gradients = [name for name, role in form.roles.items() if role == "gradient"]
    return all(roles_for(name)[:1] == ("gradient",) for name in gradients)


def _ambiguous_form_error(probes: Sequence[FormProbe]) -> InputError:
    """Return an error that offers these forms. A lone one is offered beside the slip it may be."""
    entry = probes[0].entry
    forms = [probe.form for probe in probes]
    first = forms[0]
    if len(forms) == 1 and first.layout:
        roles = {
            name: "force" if role == "gradient" else role for name, role in first.roles.items()
        }
        forms.append(replace(first, roles=roles, layout=replace(first.layout, is_increment=False)))
    offered = " or ".join(f"'{form.as_text(entry.required)}'" for form in forms[:MAX_OFFERED_FORMS])
    return InputError(f"{entry} can be read in more than one way. Say which with form: {offered}.")


def _settle_meaning_of_n(probe: FormProbe, checkpoint: Checkpoint) -> FormProbe:
    """Return the probe, or one in which n counts points and not steps, if that fits better."""
    form = probe.form
    if not form.has("n") or form.counts_points is not None:
        return probe
    if probe.states is None or len(probe.states) != PROBE_STEPS:
        return probe
    by_points = probe_form(probe.entry, replace(form, counts_points=True, layout=None), checkpoint)
    has_every_row = by_points.states is not None and len(by_points.states) == PROBE_STEPS + 1
    is_as_accurate = by_points.error <= 2 * probe.error + 1e-9
    return by_points if has_every_row and by_points.reaches_end and is_as_accurate else probe


def _read_faulty_solver(
    name: str, entry: EntryPoint, probes: Sequence[FormProbe], stated: StatedForm | None
) -> FormProbe:
    """Return the one form that a solver's names allow, where no form solves the probe.

    Under that form the solver is at fault. Raise `InputError` if the form is in any doubt.
    """

    def is_certain(probe: FormProbe) -> bool:
        if stated:
            return True
        if probe.form.parts:
            return parts_are_evident(probe.form)
        names_tell = all(map(roles_for, probe.form.roles)) or _is_plain_step(
            probe.entry, probe.form
        )
        return names_tell and _cannot_be_a_slip(probe) and not probe.entry.global_rhs

    running = [probe for probe in probes if probe.ran and (stated or _cannot_be_a_slip(probe))]
    # An array that was passed for the time looks like one to write to.
    plausible = [
        probe for probe in running if not (probe.has_stray_times or probe.form.passes_to_rhs("out"))
    ]
    running = plausible or running
    if running:
        # Where the names are those of parts, no other reading is in question.
        running = [probe for probe in running if parts_are_evident(probe.form)] or running
        first = running[0]
        running = _distinct([probe for probe in running if probe.entry is first.entry])
        if is_certain(first):
            if len(running) == 1 or _may_be_plain_step(first.entry):
                return first
            raise _ambiguous_form_error(running)
    elif not stated and _may_be_plain_step(entry):  # it may be written for states of another size
        roles = dict(zip(entry.required, _PLAIN_STEP_ROLES, strict=True))
        layout = Layout("array", (Block(0, "y"),))
        return FormProbe(entry, Form(roles, {}, PLAIN_RHS_ARGUMENTS, "array", layout=layout))
    elif failed := [probe for probe in probes if not probe.ran and is_certain(probe)]:
        failure = min(failed, key=lambda probe: probe.has_stray_times).failure
        if stated:
            raise InputError(f"{failure}")
        raise InputError(f"{failure} If that is not how it is called, give its form.")
    if split := next((probe for probe in running if probe.form.parts), None):
        raise InputError(
            f"{split.entry} does not solve an easy problem if {' + '.join(split.form.parts)} is "
            "the right-hand side. If that is what they stand for, give the form "
            f"'{split.form.as_text(split.entry.required)}' to see the fault. If not, give its own."
        )
    raise _unreadable_error(name, entry, is_stated=stated is not None)


def _unreadable_error(name: str, entry: EntryPoint, is_stated: bool) -> InputError:
    """Return the error for a solver to which no form can be fitted."""
    parameters = f"{name} takes {str(entry).removeprefix(name)}"
    if is_stated:
        return InputError(f"form: must give each parameter a role or a value, and {parameters}.")
    candidates = {parameter: roles_for(parameter) for parameter in entry.required}
    if unknown := [parameter for parameter, roles in candidates.items() if not roles]:
        cause = f"Nothing tells what {', '.join(unknown)} stands for"
    else:
        likeliest = next(role_assignments(candidates), None)
        missing = None if likeliest is None else unmet_requirement(likeliest.values())
        cause = f"A solver needs {missing or 'other arguments'}"
    return InputError(
        f"{parameters}. {cause}. Give its form, with a role or a value for each parameter, as in "
        f"'{EXAMPLE_FORM}'."
    )
