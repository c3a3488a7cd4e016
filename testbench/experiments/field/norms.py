"""The norms of a field's error: which there are, which are judged, and what they can show."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from testbench.analysis.judge.thresholds import order_tolerance
from testbench.analysis.mesh import Mesh
from testbench.base.arrays import Floats
from testbench.base.errors import InputError, suggest
from testbench.contracts import Choices, Evidence, Judgement, Note, Obstacle
from testbench.experiments.field.reference import FieldReference
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE
from testbench.results.records import NORMS
from testbench.sentences import regions as region_sentences

if TYPE_CHECKING:
    from testbench.experiments.field.errors import FieldError

SEMINORM = "H1"
"""The one norm that is of a field's gradient, and not of its values."""
MIN_DIAMETER_POWER = 0.93
"""Diameters that fall as a lower power of h cost a second order more than its tolerance."""


@dataclass(frozen=True, eq=False)
class ExactField:
    """An exact field on a mesh of elements, as a fraction of its size."""

    at_nodes: Floats
    with_gradient: Callable[[Floats], Floats]
    """Returns a row of values at any points, and a row for each derivative."""


class ErrorSizes(NamedTuple):
    """How large an error is: in each norm, and at or next to each point."""

    norms: dict[str, float]
    peaks: Floats


def exact_with_gradient(
    reference: FieldReference, name: str, t: float | None
) -> Callable[[Floats], Floats] | None:
    """Return the function for `ExactField`, or None if the solution has no formula."""
    case = reference.equations
    if not case:
        return None
    root, size = case.exact[name], reference.sizes[name].largest
    roots = [root, *(differentiate([root], {axis: ONE})[0] for axis in reference.axes)]

    def evaluate(points: Floats) -> Floats:
        coordinates = dict(zip(reference.axes, points, strict=True))
        return case.values(roots, {**coordinates, "t": t or 0.0}) / size

    return evaluate


def gradient_scale(reference: FieldReference, name: str) -> float:
    """Return the size of an exact field's gradient, as a fraction of the field's own size."""
    return float(np.linalg.norm(reference.sizes[name].slopes)) or 1 / reference.side


def mean_error(mesh: Mesh, values: Floats, solution: ExactField | None) -> float:
    """Return the mean of an error that has these values at a mesh's points."""
    if not (mesh.elements and solution):
        return float(mesh.weights @ values)
    computed = values + solution.at_nodes
    return mesh.elements.integrate(mesh.points, computed, solution.with_gradient).mean


def measure_error(error: "FieldError") -> ErrorSizes:
    """Return the norms of an error: by quadrature if its mesh has elements, and else nodal."""
    mesh, size = error.mesh, np.abs(error.values)
    if not mesh.elements:
        norms = mesh.norms(error.values)
        if error.gradient is not None:
            slopes = np.linalg.norm(error.gradient, axis=0)
            norms[SEMINORM] = mesh.norms(slopes)["L2"] / error.gradient_scale
        return ErrorSizes(norms, size)
    if solution := error.solution:
        computed = error.values + solution.at_nodes
        with np.errstate(invalid="ignore"):
            integrals = mesh.elements.integrate(mesh.points, computed, solution.with_gradient)
    else:
        integrals = mesh.elements.integrate(mesh.points, error.values)
    peaks = np.maximum(size, integrals.peaks)
    norms = {
        "L1": integrals.mean_size,
        "L2": math.sqrt(integrals.mean_square),
        "Linf": float(peaks.max()),
        SEMINORM: math.sqrt(integrals.mean_square_gradient) / error.gradient_scale,
    }
    return ErrorSizes(norms, peaks)


# Which norms are judged


def require_known_norms(choices: Choices) -> None:
    """Refuse a norm that does not exist, and an order for a norm that is left out."""
    for norm in choices.norm:
        if norm not in NORMS:
            raise InputError(f"norm: there is none called '{norm}'. {suggest(norm, NORMS)}")
    for norm in _claimed_norms(choices):
        if choices.norm and norm not in choices.norm:
            raise InputError(
                f"order: is claimed in {norm}, which is not among the norms to judge. Add that "
                "norm, or leave out the claim."
            )


def fields_that_need_seminorm(choices: Choices, fields: Sequence[str]) -> list[Sequence[str]]:
    """Return groups of fields, in each of which at least one must have H1 for what is asked."""
    groups: list[Sequence[str]] = [[name] for name in fields if f"{name}.H1" in choices.order]
    if SEMINORM in (*choices.norm, *choices.order):
        groups.append(fields)
    return groups


def missing_seminorm(source: str, name: str, axes: Sequence[str]) -> InputError:
    """Return the error for a field whose gradient is needed, and is not known."""
    columns = ", ".join(f"{name}_{axis}" for axis in axes)
    return InputError(
        f"{source}: H1 needs the gradient of {name}. Give its linear or quadratic cells, as "
        f"`cells` or in a .vtu file, or its derivatives at its points, as {columns}."
    )


def _claimed_norms(choices: Choices) -> list[str]:
    return [norm for name in choices.order if (norm := name.rpartition(".")[2]) in NORMS]


# What a norm shows


def describe_norm(
    name: str, norm: str, error: "FieldError", size: float, averages: bool
) -> list[str]:
    """Return the sentences on how an error was measured. `size` is that of the exact field."""
    mesh = error.mesh
    sentences = []
    if mesh.elements:
        sentences.append(region_sentences.integrated_norms())
    elif not averages:
        sentences.append(region_sentences.nodal_norms())
    if norm == SEMINORM:
        slope = size * error.gradient_scale
        sentences.append(region_sentences.seminorm_scale(name, slope, bool(mesh.elements)))
    if region := mesh.region:
        fraction = region.volume / np.diff(mesh.box).prod()
        sentences.append(
            region_sentences.covered(region.volume, fraction, len(mesh.box), region.from_cells)
        )
    return sentences


def nodal_evidence(error: "FieldError", averages: bool, has_order: bool) -> list[Evidence]:
    """Mark a finding whose norm leaves out the error between the points."""
    if error.mesh.elements or averages:
        return []
    evidence: list[Evidence] = [Note(facts={"limits": ["nodal"]})]
    if has_order:
        evidence.append(Note(region_sentences.order_is_nodal(), only_if="pass"))
    return evidence


def last_nodal_rate(errors: Sequence["FieldError"]) -> float | None:
    """Return the slope of the L2 error at the points alone, or None if that is at its floor."""
    coarse, fine = errors[-2:]
    before, after = (error.mesh.norms(error.values)["L2"] for error in (coarse, fine))
    if min(before, after) <= fine.floor or coarse.mesh.h <= fine.mesh.h:
        return None
    return math.log(before / after) / math.log(coarse.mesh.h / fine.mesh.h)


def uneven_refinement_evidence(
    judgement: Judgement, errors: Mapping[float, "FieldError"]
) -> list[Evidence]:
    """Block a failure if the error has its order in the cells' diameters, which lag behind h.

    `errors` are the two finest, by their h. Splitting tetrahedra often stretches them so.
    """
    diameters = [
        x.mesh.elements.diameter(x.mesh.points) for x in errors.values() if x.mesh.elements
    ]
    claim = judgement.expected_order
    if not (len(diameters) == 2 and claim and judgement.rates):
        return []
    coarse_h, fine_h = errors
    power = math.log(diameters[0] / diameters[1]) / math.log(coarse_h / fine_h)
    rate = judgement.rates[-1]
    if power > MIN_DIAMETER_POWER or rate < power * (claim - 2 * order_tolerance(claim)):
        return []
    message = region_sentences.cells_shrink_slowly(power, rate)
    return [Obstacle("case-limits-order", message, blocks="failure")]


def element_limit_evidence(
    judgement: Judgement, norm: str, errors: Sequence["FieldError"]
) -> list[Evidence]:
    """Explain a claim that is missed only because no field in such cells could meet it."""
    elements, claim = errors[-1].mesh.elements, judgement.expected_order
    if not (elements and claim and judgement.rates) or judgement.passed:
        return []
    highest = elements.degree if norm == SEMINORM else elements.degree + 1
    if claim <= highest or abs(judgement.rates[-1] - highest) > 2 * order_tolerance(highest):
        return []
    rate = last_nodal_rate(errors)
    shown_rate = None if norm == SEMINORM else rate
    message = region_sentences.cells_limit_order(elements.degree, highest, norm, shown_rate)
    needed = claim + 1 if norm == SEMINORM else claim
    nodes_meet_claim = rate is None or rate > needed - 2 * order_tolerance(needed)
    if errors[-1].cells_from_file and elements.degree == 1 and nodes_meet_claim:
        # Codes of any order are saved with linear cells, which are then not theirs.
        message += f" {region_sentences.cells_may_be_for_drawing()}"
        return [Obstacle("case-limits-order", message, blocks="failure")]
    return [Note(message), Note(facts={"lost_at": "throughout"}, only_if="fail")]
