"""Recovering a position-and-velocity step's kicks and drifts, and saying where they go wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.differences import (
    MISTYPED,
    ROUNDED,
    Difference,
    cell,
    differing,
    distance,
    listed,
    spelt,
    tidied,
)
from testbench.diagnosis.probing import SAME, agree, responses, swinging, trace
from testbench.methods.known import KNOWN, Known
from testbench.methods.nystrom import Nystrom
from testbench.methods.rules import Splitting, Tableau
from testbench.results.exhibits import Table
from testbench.solvers.ode.user_code import Step, StepFailed

SUMMED = 1e-14
"""Drifts are found from their sums, which round."""


@dataclass(frozen=True)
class KicksAndDrifts:
    rule: Nystrom
    repeats: bool
    """It takes the force twice at one position, and uses both."""
    mistimed: str = ""

    @cached_property
    def order(self) -> int:
        return self.rule.order(ROUNDED)

    @cached_property
    def nearest(self) -> tuple[Known, list[Difference]] | None:
        candidates = [
            (known, _differences(self.rule, other))
            for known, other in _known()
            if len(other.b) == len(self.rule.b)
        ]
        candidates += _with_one_left_out(self.rule) if self.order == 0 else []
        return min(candidates, key=lambda each: distance(each[1]), default=None)

    @property
    def meant(self) -> Known | None:
        """Nobody takes the force twice for a method that needs it once."""
        if not self.nearest or (self.repeats and self.order == 1):
            return None
        slips = [x for x in self.nearest[1] if x.size > MISTYPED]
        return self.nearest[0] if len(slips) <= min(2, len(self.rule.b)) else None

    def explain(self, expected: float) -> str:
        short, near = self.order < expected, self.nearest
        if near and not near[1]:
            lacks = f", which has order {self.order}, not {expected:g}" * short
            words = [f"Its steps are those of {near[0].title}{lacks}."]
            if self.repeats and self.order == 1:
                words.append(
                    "It takes the force twice at one position, so its second kick comes before the "
                    "drift, or its first one after. Verlet has the drift between the two."
                )
            else:
                words.append(near[0].remark)
        elif near and all(x.size <= ROUNDED for x in near[1]):
            words = [f"Its coefficients are those of {near[0].title}, but rounded: {near[1][0]}."]
        else:
            kind = "splitting" if self.rule.splits else "Runge–Kutta–Nyström method"
            count = len(self.rule.b)
            words = [f"It is a {kind} that takes the force at {count} position{'s' * (count > 1)}."]
            if not short:
                words.append(f"It meets every order condition up to order {self.order}.")
            elif near:
                words.append(f"It is nearest to {near[0].title}, but {listed(near[1])}.")
            words += [f"In its coefficients {self.rule.failure(ROUNDED)}."] * short
        return " ".join(filter(None, [*words, self.mistimed]))

    def table(self, expected: float) -> Table:
        near = self.nearest
        alike = near and len(dict(_known())[near[0]].b) == len(self.rule.b)
        changes = near[1] if near and alike and self.order < expected else []
        like = dict(_known())[near[0]] if near and changes else None
        own = _coefficients(self.rule, self.rule.splits, like=like)
        if not {x.name for x in changes} <= {x[0] for x in own}:
            own = _coefficients(self.rule, False)
        caption = "The coefficients of its step, recovered from how it asks for the force."
        caption += f" Marked cells differ from {near[0].title}." if near and changes else ""
        wrong = [[i, 2] for i, x in enumerate(own) if x[0] in [y.name for y in changes]]
        rows = [[name, meaning, cell(value, changes, name)] for name, meaning, value, _ in own]
        return Table(caption, ["coefficient", "is", "value"], [[*row] for row in rows], wrong)


@cache
def _known() -> list[tuple[Known, Nystrom]]:
    """Splittings come first, so that they win a tie."""
    found = [
        (known, Nystrom.of(known.rule))
        for known in KNOWN
        if isinstance(known.rule, Splitting | Tableau) and not known.rule.implicit
    ]
    return sorted(found, key=lambda each: isinstance(each[0].rule, Tableau))


def _with_one_left_out(rule: Nystrom) -> Iterator[tuple[Known, list[Difference]]]:
    """Without a kick or a drift, those on either side of it run together."""
    for known, whole in _known():
        if not isinstance(known.rule, Splitting) or len(whole.b) <= len(rule.b):
            continue
        values = _coefficients(whole, True)  # drifts and kicks in turn
        for name, meaning, value, kind in values:
            rest = [0.0, *(x[2] * (x[0] != name) for x in values)]
            other = Nystrom.of(Splitting(rest[::2], rest[1::2]))
            if len(other.b) == len(rule.b) and not _differences(rule, other):
                yield known, [Difference(name, meaning, 0, value, kind)]


def _ends_with_force(rule: Nystrom) -> bool:
    return bool(np.ptp(np.column_stack([rule.c, rule.a])[-2:], axis=0).max() <= SAME)


def _coefficients(
    rule: Nystrom, as_splitting: bool, ends_with_force: bool = False, like: Nystrom | None = None
) -> list[tuple[str, str, float, str]]:
    """Each with its name, its meaning, its value and its kind."""
    count, found = len(rule.b), []
    first = int((like or rule).c[0] != 0)  # a method that kicks first has a drift 0 of nothing
    places = [*(f"the position for force {i + 1}" for i in range(count)), "the new position"]
    for i, place in enumerate(places):
        if as_splitting:
            when = f"before kick {i + 1}" if i < count else "after the last kick"
            found.append(
                (f"drift {i + first}", f"the share of h·v {when}", rule.drifts[i], "drifts")
            )
        elif not (ends_with_force and i == count - 1):
            name = f"c{i + 1}" if i < count else "c"
            found.append((name, f"the share of h·v in {place}", rule.c[i], "shares of h·v"))
            for j, x in enumerate(rule.a[i, :i], 1):
                name = f"a{i + 1}{j}" if i < count else f"b̄{j}"
                found.append((name, f"the share of h²·force {j} in {place}", x, "shares of forces"))
        if i < count:
            meaning = f"the share of h·force {i + 1} in the velocity"
            found.append((f"kick {i + 1}", meaning, rule.b[i], "kicks"))
    return [(name, meaning, tidied(x, SUMMED), kind) for name, meaning, x, kind in found]


def _differences(rule: Nystrom, other: Nystrom) -> list[Difference]:
    # Verlet takes its last force at the new position, and one slip there is not two.
    alike = rule.splits and other.splits, _ends_with_force(rule) and _ends_with_force(other)
    pairs = zip(_coefficients(rule, *alike, other), _coefficients(other, *alike), strict=True)
    return differing(Difference(x[0], x[1], x[2], wanted[2], x[3]) for x, wanted in pairs)


def _raw(step: Step, h: float) -> tuple[Nystrom, Floats] | None:
    """With the times of the forces."""
    drifting = trace(lambda f: step(f, 0, np.array([0.0, 1]), h), lambda i, y: y[::-1] * [1, 0])
    kicked = responses(lambda f: step(f, 0, np.zeros(2), h), lambda unit, y: np.array([y[1], unit]))
    if not drifting or kicked is None or len(kicked) != len(drifting.states):
        return None
    rule = Nystrom(drifting.states[:, 0] / h, kicked[:, 0] / h**2, kicked[-1, 1] / h)
    return rule, drifting.times / h


def recover_kicks(step: Step, timed: bool) -> KicksAndDrifts | None:
    """Of a step on a position and its velocity, if they reproduce it on a nonlinear problem."""
    found = _raw(step, 1)
    if not (found and agree(step, found[0].step, swinging, np.array([0.8, -0.5]))):
        return None
    (raw, times), rule = found, found[0].condensed()
    used = np.abs(np.vstack([raw.a, raw.b])).max(axis=0) > 0
    mistimed = [
        f"Force {np.count_nonzero(used[: i + 1])} is taken at the time t + {spelt(times[i])}·h, "
        f"but the position has drifted for {spelt(tidied(raw.c[i], SUMMED))}·h."
        for i in np.flatnonzero(used & timed & (np.abs(times - raw.c[:-1]) > ROUNDED))[:1]
    ]
    if not len(rule.b):
        return None
    return KicksAndDrifts(rule, used.sum() > len(rule.b), "".join(mistimed) * (rule.order() > 1))


def misscaled(step: Step) -> list[str]:
    """Terms that have the wrong power of h."""
    plain, shorter = _raw(step, 1), _raw(step, 0.5)
    if not (plain and shorter and len(plain[1]) == len(shorter[1])):
        return []
    start = np.array([0.8, -0.5])
    try:  # the coefficients found must give that step on a nonlinear problem
        miss = step(swinging, 0, start.copy(), 0.5) - shorter[0].step(swinging, 0, start, 0.5)
    except (StepFailed, InputError):
        return []
    if not np.abs(miss).max() <= SAME:
        return []
    pairs = zip(*(_coefficients(x[0], False) for x in (plain, shorter)), strict=True)
    return [
        f"{one[1].capitalize()} changes with h: check its power of h."
        for one, other in pairs
        if abs(one[2] - other[2]) > SAME
    ]
