"""Measuring the totals, plateaus and waves of a discontinuous solution, and how they converge.

A scheme smears a jump over a width that shrinks slowly, and that hides a small fault from the norm
of the error. These quantities hardly depend on the smearing, so they show the fault much sooner.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from testbench.base.arrays import Bools, Floats
from testbench.problems.field.waves import Region, Wave, WavePattern
from testbench.sentences import shocks as shock_sentences

MIN_DEVIATION = 3e-4
"""A total or a plateau may be off by this fraction of its size, as after a rounded constant."""
MIN_DEVIATION_FROM_TYPED = 2e-3
"""The same for a user's own [exact], whose constants may themselves be rounded."""
PLATEAU_FRACTION = 0.4
"""A plateau is read in this much of its width, as far as possible from the waves beside it."""
MIN_PLATEAU_POINTS = 4
"""A plateau with fewer points in that part is not read."""
SLOWEST_ORDER = 0.5
"""No error of a correct scheme falls more slowly than a contact's width does."""
MAX_REMAINING_FRACTION = 0.35
"""A deviation is there to stay if, at `SLOWEST_ORDER`, under this much of it is still to go."""
MIN_FAINT_FRACTION = 0.25
"""A steady deviation of this much of what the grid could explain is worth a finer grid."""
MIN_FALLING_ORDER = 0.35
"""A deviation that falls at this order, or faster, is on its way to zero."""
SMEARING_WIDTHS = 2
"""A grid resolves waves that are this many of a first-order scheme's smearing widths apart."""
SONIC_CELLS = 1.5
"""A false shock is looked for within this many cells of a sonic point."""
RISE_FRACTIONS = (0.1, 0.9)
"""The width of a jump is the distance between these fractions of it."""
MAX_SHARP_CELLS = 4
"""A jump of up to this many cells is as sharp as a scheme can make it."""
MIN_JUMP_FOR_WIDTH = 0.1
"""The width of a jump under this fraction of its field is lost in the errors of the start."""

Kind = Literal["total", "plateau", "position", "centroid", "sonic", "width"]
Trend = Literal["right", "faint", "unread", "unclear", "wrong"]
"""A "faint" deviation is steady, but small enough for the grid to explain."""


@dataclass(frozen=True, eq=False)
class Profile:
    """One run's fields beside the exact ones, in rising order along the axis of the waves."""

    pattern: WavePattern
    h: float
    points: Floats
    """A row for each axis, or for the waves' axis alone if the solution varies along no other."""
    weights: Floats
    """The fraction of the box that each point stands for."""
    fields: Mapping[str, Floats]
    exact: Mapping[str, Floats]
    sizes: Mapping[str, float]
    """The size of each exact field."""
    floor: float
    """The fraction of its size by which round-off or printing may have changed a field."""
    variation_across: float = 0
    """The fraction of a field's error that averaging over the other axes hides, at the most."""

    @property
    def x(self) -> Floats:
        return self.points[0]

    @cached_property
    def is_on_a_face(self) -> Bools:
        """Which points are within a cell of the outermost ones."""
        low, high = self.points.min(axis=1, keepdims=True), self.points.max(axis=1, keepdims=True)
        return (np.minimum(self.points - low, high - self.points) < self.h / 2).any(axis=0)

    @cached_property
    def widest_cell(self) -> float:
        return max(self.h, float(np.diff(self.x).max(initial=0)))

    @cached_property
    def is_even(self) -> bool:
        return bool(np.allclose(np.diff(self.x), self.h, rtol=1e-3, atol=0))

    @cached_property
    def has_vacuum(self) -> bool:
        return bool(self.pattern.riemann and self.pattern.riemann.has_vacuum)

    def resolves(self, distance: float) -> bool:
        """Return whether even a diffusive scheme keeps apart two waves at this distance."""
        pattern = self.pattern
        smearing = math.sqrt(self.h * pattern.fastest_speed * pattern.elapsed)
        return distance > SMEARING_WIDTHS * max(smearing, self.h)

    def error_estimate(self, coarser: "Profile", name: str) -> float:
        """Return the mean error that a correct scheme could have in a field, by extrapolation."""
        theirs = np.interp(self.x, coarser.x, coarser.fields[name])
        distance = float(self.weights @ np.abs(self.fields[name] - theirs))
        return distance / math.expm1(SLOWEST_ORDER * math.log(coarser.h / self.h))

    def main_field(self, wave: Wave) -> str:
        """Return the field that changes most in a wave, other than a vacuum's velocity."""
        names = [name for name in self.fields if not (self.has_vacuum and name == "u")]
        return max(
            names, key=lambda name: abs(wave.left[name] - wave.right[name]) / self.sizes[name]
        )


class Reading(NamedTuple):
    """A quantity as it was measured on one grid."""

    value: float
    exact: float
    allowance: float = 0
    """The deviation that the grid alone could explain."""
    spread: float = 0
    """How much the values vary on a plateau."""


@dataclass(frozen=True, eq=False)
class Quantity:
    """Something to measure on any profile, and what it did on the finest grids."""

    kind: Kind
    subject: str
    """The conserved quantity, the wave, or the field that is measured."""
    place: tuple[float, float] | None
    """The stretch in which a field is measured."""
    scale: float
    read: Callable[[Profile], Reading]
    profiles: Sequence[Profile]
    is_resolved: bool = True

    @cached_property
    def reading(self) -> Reading:
        """The reading on the finest grid."""
        return self.read(self.profiles[-1])

    @property
    def deviation(self) -> float:
        return self._deviations[-1]

    @cached_property
    def remaining_change(self) -> float:
        """The most by which finer grids could still change the deviation."""
        h = np.array([profile.h for profile in self.profiles]) ** SLOWEST_ORDER
        estimates = np.abs(np.diff(self._deviations) / np.diff(h)) * h[-1]
        # A total moves one way. The others may pause as they turn, so they need a longer record.
        if self.kind in ("total", "sonic") or np.isnan(estimates[0]):
            estimates = estimates[-2:]
        return float(estimates.max())

    @cached_property
    def trend(self) -> Trend:
        """Whether the deviation is negligible or vanishing, or is proven to stay."""
        size, reading = abs(self.deviation), self.reading
        is_steady = self.remaining_change < MAX_REMAINING_FRACTION * size
        if size <= reading.allowance:
            is_growing_clear = is_steady and size > MIN_FAINT_FRACTION * reading.allowance
            return "faint" if is_growing_clear else "right"
        if not (self.is_resolved and math.isfinite(self.remaining_change)) or reading.spread > size:
            return "unread"
        if is_steady:
            return "wrong"
        finest = self.profiles[-1]
        # A width never pauses, and a constant one shows last.
        before = slice(-2 if self.kind == "width" else -3, -1)
        for profile, earlier in zip(self.profiles[before], self._deviations[before], strict=True):
            if size < abs(earlier) * (finest.h / profile.h) ** MIN_FALLING_ORDER:
                return "right"
        return "unclear"

    @cached_property
    def _deviations(self) -> list[float]:
        readings = [*map(self.read, self.profiles[:-1]), self.reading]
        return [reading.value - reading.exact for reading in readings]


def measure_quantities(profiles: Sequence[Profile]) -> list[Quantity]:
    """Return each total, plateau, position, width and sonic point, given three or four grids."""
    finest = profiles[-1]
    pattern = finest.pattern
    least = finest.floor + (MIN_DEVIATION if pattern.case.riemann else MIN_DEVIATION_FROM_TYPED)
    quantities = []
    for name, density in pattern.densities.items():
        exact = np.abs(pattern.case.values([density], finest.exact)[0])
        scale = float(finest.weights @ exact) * pattern.volume
        if scale > least * exact.max():
            read = partial(_read_total, name, least * scale)
            quantities.append(Quantity("total", name, None, scale, read, profiles))
    for wave in pattern.waves:
        name = finest.main_field(wave)
        # This shift of the wave would make the whole of the error that the grid could explain.
        # A strong shock into a thin gas is slow to find its place, and only the density tells so.
        shift = max(
            finest.error_estimate(profiles[-2], field) / jump
            for field in (name, pattern.case.fields[0])
            if (jump := abs(wave.right[field] - wave.left[field])) > least * finest.sizes[field]
            or field == name
        )
        read = partial(_read_position, wave, name, (least + shift) * pattern.length)
        is_resolved = finest.resolves(distance_to_neighbours(pattern, wave))
        quantities.append(
            Quantity("position", wave.name, None, pattern.length, read, profiles, is_resolved)
        )
        is_large = abs(wave.right[name] - wave.left[name]) > MIN_JUMP_FOR_WIDTH * finest.sizes[name]
        # A jump that runs into its neighbours seems to stop widening on the coarser grids.
        is_clear = 2 * jump_width(finest, wave, name) < distance_to_neighbours(pattern, wave)
        if wave.kind != "fan" and is_large and is_resolved and is_clear:
            read = partial(_read_width, wave, name)
            width = Quantity("width", wave.name, None, pattern.length, read, profiles)
            quantities += [] if width.trend == "unread" else [width]
    for i, axis in enumerate(() if pattern.axis else pattern.case.box):
        for name in pattern.case.fields:
            subject = shock_sentences.centroid(name, axis)
            read = partial(_read_centroid, name, i)
            quantities.append(Quantity("centroid", subject, None, pattern.length, read, profiles))
    for region in pattern.regions:
        if region.is_plateau:
            quantities += _plateau_quantities(region, profiles, least)
    for x in pattern.sonic_points:
        name = pattern.case.fields[0]
        read = partial(_read_step, name, x, least * finest.sizes[name])
        quantities.append(Quantity("sonic", name, (x, x), finest.sizes[name], read, profiles))
    wrong = [quantity for quantity in quantities if quantity.trend == "wrong"]
    is_one_field = len({quantity.subject for quantity in wrong}) == 1 < len(pattern.densities)
    if is_one_field and all(quantity.kind == "plateau" for quantity in wrong):
        # No other weak solution differs in that alone, so it is the heat that the start left.
        return [replace(each, is_resolved=False) if each in wrong else each for each in quantities]
    return quantities


def _read_total(name: str, least: float, profile: Profile) -> Reading:
    """Integrate a conserved quantity, and bound what a conservative code's total may be off by."""
    pattern = profile.pattern
    density, problem = pattern.densities[name], pattern.riemann
    values, exact = (
        pattern.case.values([density], fields)[0] for fields in (profile.fields, profile.exact)
    )
    mean, sampled = float(profile.weights @ values), float(profile.weights @ exact)
    true = pattern.mean_densities[name] if pattern.axis else sampled
    # On any grid, each jump may be a cell out of place.
    variation = np.abs(np.diff(exact)).sum() if pattern.axis else 4 * np.ptp(exact)
    allowance = variation * profile.widest_cell / pattern.length
    travel = pattern.fastest_speed * pattern.elapsed
    if problem and profile.is_even:
        left, right = (pattern.case.values([density], s)[0] for s in (problem.left, problem.right))
        share = (problem.at - pattern.ends[0]) / pattern.length
        change = true - (share * left + (1 - share) * right)
        to_face = np.abs((profile.x[1:] + profile.x[:-1]) / 2 - problem.at).min()
        causes = (
            abs(left - right) * to_face / pattern.length,  # The jump starts on the nearest face.
            abs(change) * profile.h / travel,  # The last step passes the end of the span.
            abs(sampled - true),  # A code that tracks its fronts gives values at points.
        )
        allowance = min(allowance, sum(causes))
    # What is smeared as far as a face leaks out of the box.
    at_faces = np.abs(values - exact)[profile.is_on_a_face].mean()
    allowance += 2 * len(profile.points) * at_faces * travel / pattern.length
    volume = pattern.volume
    return Reading(mean * volume, true * volume, max(least, allowance * volume))


def _plateau_quantities(
    region: Region, profiles: Sequence[Profile], least: float
) -> Iterator[Quantity]:
    finest = profiles[-1]
    low, high = finest.pattern.ends
    width = region.end - region.start
    start = region.start + (1 - PLATEAU_FRACTION) / 2 * width
    at_an_end = region.start == low or region.end == high
    if at_an_end:
        start = low if region.start == low else high - PLATEAU_FRACTION * width
    window = (start, start + PLATEAU_FRACTION * width)
    exact = finest.pattern.fields_at(np.array(window))
    is_vacuum = finest.has_vacuum and not exact[finest.pattern.case.fields[0]].any()
    is_resolved = finest.resolves(width / math.sqrt(_expansion(finest.pattern, start)))
    for name, size in finest.sizes.items():
        if is_vacuum and name == "u":
            continue
        # Smearing leaves errors that the waves carry along, but none gets ahead of the waves.
        allowance = least * size + (0 if at_an_end else finest.error_estimate(profiles[-2], name))
        read = partial(_read_plateau, name, window, allowance, at_an_end)
        place = (region.start, region.end)
        yield Quantity("plateau", name, place, size, read, profiles, is_resolved)


def _expansion(pattern: WavePattern, x: float) -> float:
    """Return how much a gas has expanded by here, and the errors of its first steps with it."""
    problem = pattern.riemann
    if not (problem and problem.system == "euler"):
        return 1.0
    (rho,), (u,) = (pattern.fields_at(np.array([x]))[name] for name in ("rho", "u"))
    side = problem.left if x < problem.at + u * pattern.elapsed else problem.right
    return max(1.0, side["rho"] / rho) if rho else 1.0


def _read_plateau(
    name: str, window: tuple[float, float], allowance: float, at_an_end: bool, profile: Profile
) -> Reading:
    inside = (window[0] <= profile.x) & (profile.x <= window[1])
    values = profile.fields[name][inside]
    if len(values) < MIN_PLATEAU_POINTS:
        return Reading(math.nan, math.nan)
    lower, median, upper = np.percentile(values, [25, 50, 75]).tolist()
    # A wrong boundary condition sends in waves of its own, so an end need not be flat.
    spread = 0 if at_an_end else 2 * (upper - lower)
    return Reading(median, float(np.median(profile.exact[name][inside])), allowance, spread)


def _read_position(wave: Wave, name: str, allowance: float, profile: Profile) -> Reading:
    """Find where a field is halfway through a wave."""
    middle = (wave.start + wave.end) / 2
    if wave.kind == "fan":
        middle = _crossing(replace(profile, fields=profile.exact), wave, name, 0.5, middle)
    position = _crossing(profile, wave, name, 0.5, middle)
    return Reading(position, middle, allowance + profile.widest_cell)


def _read_width(wave: Wave, name: str, profile: Profile) -> Reading:
    """Measure how wide a jump is, which must shrink with the cells."""
    return Reading(jump_width(profile, wave, name), 0.0, MAX_SHARP_CELLS * profile.widest_cell)


def jump_width(profile: Profile, wave: Wave, name: str) -> float:
    """Return the distance in which a field makes most of a jump, or NaN if it meets another."""
    middle = _crossing(profile, wave, name, 0.5, wave.start)
    start, end = (_crossing(profile, wave, name, part, middle) for part in RISE_FRACTIONS)
    reach = distance_to_neighbours(profile.pattern, wave)
    return end - start if wave.start - reach < start < end < wave.start + reach else math.nan


def _read_centroid(name: str, axis: int, profile: Profile) -> Reading:
    """Find the centre of what a field has above its least value, which smearing hardly moves."""
    values, exact = (
        fields[name] - profile.exact[name].min() for fields in (profile.fields, profile.exact)
    )
    x, weights = profile.points[axis], profile.weights
    if not min(weights @ values, weights @ exact) > 0:
        return Reading(math.nan, math.nan)
    centre, true = (float(weights @ (x * rows) / (weights @ rows)) for rows in (values, exact))
    at_faces = np.abs(values - exact)[profile.is_on_a_face].mean() / (weights @ exact)
    return Reading(centre, true, profile.widest_cell + at_faces * float(np.ptp(x)))


def _crossing(profile: Profile, wave: Wave, name: str, fraction: float, near: float) -> float:
    """Return the nearest place at which a field passes this fraction of a wave, or NaN."""
    rise = (profile.fields[name] - wave.left[name]) / (
        wave.right[name] - wave.left[name]
    ) - fraction
    i = np.flatnonzero((rise[:-1] < 0) & (rise[1:] >= 0))
    places = profile.x[i] - rise[i] * np.diff(profile.x)[i] / np.diff(rise)[i]
    return float(places[np.abs(places - near).argmin()]) if len(places) else math.nan


def distance_to_neighbours(pattern: WavePattern, wave: Wave) -> float:
    """Return the distance from the middle of a wave to the nearest other wave or end of the box."""
    others = [x for other in pattern.waves if other is not wave for x in (other.start, other.end)]
    return min(abs(x - (wave.start + wave.end) / 2) for x in (*others, *pattern.ends))


def _read_step(name: str, x: float, least: float, profile: Profile) -> Reading:
    """Measure the change in a field over the few cells round a sonic point."""
    sides = x + SONIC_CELLS * profile.h * np.array([-1, 1])
    step, exact = (
        float(np.ptp(np.interp(sides, profile.x, fields[name])))
        for fields in (profile.fields, profile.exact)
    )
    # A scheme that smears the fan has a smaller step, and that is no false shock.
    return Reading(max(step, exact), exact, least + exact / 2)
