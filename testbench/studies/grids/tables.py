"""The grid study of a table, which has a row for each grid and a column for each quantity."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis import bands
from testbench.analysis.error_table import ErrorTable
from testbench.analysis.extrapolation import Extrapolation
from testbench.analysis.gci import GridClaim, extrapolate, order_of_errors
from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.analysis.runs.layouts import lay_out
from testbench.analysis.runs.pointwise import extrapolate_pointwise
from testbench.analysis.runs.records import Sampled
from testbench.contracts import OrderClaim
from testbench.readers.grids import Grids, Quantity
from testbench.readers.roles import is_norm
from testbench.sentences import grids as grid_sentences
from testbench.sentences.phrases import paragraph
from testbench.studies.grids.options import GridOptions, claim_for

MIN_PROFILE_COLUMNS = 5
"""So many columns that differ only in a coordinate are one profile. Fewer are separate probes."""

_AT_COORDINATE = re.compile(
    r"(?P<name>.+?)(?:[\s_@(\[]+|(?=[xyzrt]=))(?:(?P<axis>[xyzrt])\s*[=_]?\s*)?"
    r"(?P<place>[-+]?(?:\d+\.?\d*|\.\d+))[)\]]?"
)
"""This matches the name of a value at a coordinate, such as `u_0.05` or `u(y=0.05)`."""


def study_tables(zones: Sequence[Grids], options: GridOptions) -> list[Extrapolation]:
    """Return a finding for each quantity of each zone."""
    profiles = [_find_profiles(grids.quantities) for grids in zones]
    names: list[str | None] = [name for found in profiles for name, _ in found]
    for grids in zones:
        names += [*(quantity.name for quantity in grids.quantities), grids.zone]
    orders = options.claims([name for name in dict.fromkeys(names) if name])

    findings = []
    for grids, found in zip(zones, profiles, strict=True):
        in_profiles: dict[Quantity, Extrapolation] = {}
        for (name, axis), places in found.items():
            claims = {claim_for(orders, column.name, name, grids.zone) for column in places}
            if len(claims) == 1:
                in_profiles |= _judge_profile(grids, name, axis, places, claims.pop())
        for quantity in grids.quantities:
            finding = in_profiles.get(quantity) or _judge_column(
                grids, quantity, claim_for(orders, quantity.name, grids.zone)
            )
            values = quantity.values.tolist()
            findings.append(
                replace(
                    finding,
                    values=values,
                    reading=grids.reading,
                    is_error=quantity.is_error,
                    zone=grids.zone,
                    cells=grids.cells,
                )
            )
    return findings


def _judge_column(grids: Grids, quantity: Quantity, claim: GridClaim) -> Extrapolation:
    if quantity.is_error:
        table = ErrorTable(
            h=grids.h[::-1],
            errors=np.abs(quantity.values[::-1]),
            rounding=quantity.rounding[::-1],
            is_field_norm=is_norm(quantity.name),
            refines_time=grids.in_time,
            stderr=None if quantity.stderr is None else quantity.stderr[::-1],
        )
        finding = order_of_errors(quantity.name, table, claim)
    else:
        noise = quantity.rounding + (0 if quantity.stderr is None else 2 * quantity.stderr)
        finding = extrapolate(quantity.name, grids.h, quantity.values, noise, claim)
    return with_claim(finding, claim)


def with_claim(finding: Extrapolation, claim: GridClaim) -> Extrapolation:
    """Return a finding with the order that was claimed for it."""
    return replace(finding, expected_order=claim.order if isinstance(claim, OrderClaim) else None)


def _find_profiles(quantities: Sequence[Quantity]) -> dict[tuple[str, str], dict[Quantity, float]]:
    """Return the columns of each profile with their coordinates, by its name and its axis.

    Whole numbers with no axis, as in `mode_1`, number things that need not be alike.
    """
    groups: dict[tuple[str, str], dict[Quantity, float]] = defaultdict(dict)
    for quantity in quantities:
        if not quantity.is_error and (match := _AT_COORDINATE.fullmatch(quantity.name)):
            groups[match["name"], match["axis"] or ""][quantity] = float(match["place"])
    return {
        (name, axis or "position"): places
        for (name, axis), places in groups.items()
        if len(set(places.values())) == len(places) >= MIN_PROFILE_COLUMNS
        and (axis or any(place % 1 for place in places.values()))
    }


def _judge_profile(
    grids: Grids, name: str, axis: str, places: Mapping[Quantity, float], claim: GridClaim
) -> dict[Quantity, Extrapolation]:
    """Return each column's finding, with the profile's one order and its band at that point."""
    points = np.array([list(places.values())])
    rows = np.array([column.values for column in places]).T
    roundings = np.array([column.rounding for column in places]).max(axis=0)
    runs = [Sampled([axis], points, *row) for row in zip(rows, roundings.tolist(), strict=True)]
    layouts = lay_out(runs, [name] * len(runs))
    profile = with_claim(extrapolate_pointwise(name, grids.h, runs, layouts, claim), claim)
    assert profile.pointwise and profile.band_order
    findings: dict[Quantity, Extrapolation] = {}
    for column, band in zip(places, profile.pointwise.uncertainty.tolist(), strict=True):
        finest = float(column.values[0])
        limit = None
        if order := profile.order or (len(grids.h) < MIN_RUNS and profile.expected_order):
            limit = finest + bands.remaining_error(grids.h, column.values, order)
        sentences = [grid_sentences.band(finest, band), grid_sentences.point_of_profile(name)]
        findings[column] = replace(
            profile,
            quantity=column.name,
            extrapolated=limit,
            gci=band / abs(finest) if finest else None,
            uncertainty=band,
            # The whole profile is described once, unless that is the reason for not passing.
            message=paragraph(
                [*sentences, None if findings and profile.passed else profile.message]
            ),
        )
    return findings
