"""Code for the Taylor coefficients of all the states at one point.

Steps with the same recurrence are taken side by side, as the lanes of a vector. With the order
known, every recurrence is written out. Otherwise they are loops, and the code grows only with the
graph. The arithmetic of each lane is the same either way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from testbench.expressions.code import Array, Code, Index, Value, fma
from testbench.expressions.graph import ONE, ZERO, Expr
from testbench.expressions.recurrences import power, quotient
from testbench.expressions.series import TIME, Expansion
from testbench.solvers.ode.compiled.taylor import ROWS


@dataclass(frozen=True)
class Stored:
    """A series of vectors, in memory."""

    array: Array
    width: int

    def __getitem__(self, k: Index) -> Value:
        return self.array.load(k * self.width, self.width)

    def __setitem__(self, k: Index, value: Value) -> None:
        self.array.store(k * self.width, value)


Series = Stored | dict[Index, Value]


@dataclass(eq=False)
class Block:
    """Series that are computed together. The last member may be repeated, to fill the vector."""

    members: list[Expr]
    series: list[Series] = field(default_factory=list)
    """The series of the result, and then that of each operand."""


def blocks_of(members: Sequence[Expr], width: int) -> list[Block]:
    """Split the members into blocks of one width, which is a power of 2 up to `width`."""
    width = min(width, 1 << (len(members) - 1).bit_length())
    filled = [*members, *[members[-1]] * (-len(members) % width)]
    return [Block(filled[i : i + width]) for i in range(0, len(filled), width)]


def storage_size(expansion: Expansion, width: int) -> int:
    """Return a bound on how many numbers the loops keep their series in."""
    operands = (len(expansion.steps[group[0]].operands) for group in expansion.groups)
    sizes = (
        (1 + n) * (len(group) + width) for n, group in zip(operands, expansion.groups, strict=True)
    )
    return ROWS * (sum(sizes) + len(expansion.states) + 2 * width)


class Coefficients:
    """Generates the code that extends every series of an expansion, order by order."""

    def __init__(
        self,
        expansion: Expansion,
        values: Callable[[list[Expr]], list[Value]],
        unit: Value,
        width: int,
        storage: Array | None,
    ) -> None:
        """Start series in powers of time over `unit`.

        `values` gives the coefficients of order 0. With `storage` the series are kept there and the
        code is loops; without, it is written out.
        """
        self.expansion, self.unit, self.storage = expansion, unit, storage
        self.used = 0
        self.code: Code = unit.code
        self.derivative = dict(zip(expansion.states, expansion.derivatives, strict=True))
        self.place: dict[Expr, tuple[Block, int]] = {}

        def depth(state: Expr) -> int:
            # Written out, positions need not wait for the forces, and two orders overlap.
            return 0 if storage else expansion.depth(self.derivative[state])

        levels = groupby(sorted(expansion.states, key=depth), depth)
        self.states = [
            block for _, level in levels for block in self._allocate(list(level), width, 0)
        ]
        self.groups = [
            self._allocate(group, width, len(expansion.steps[group[0]].operands))
            for group in expansion.groups
        ]
        (self.clock,) = self._allocate([TIME], 1, 0)
        self._start(values)

    def _allocate(self, members: list[Expr], width: int, operands: int) -> list[Block]:
        """Return the members in blocks, each with space for its result's and operands' series."""
        blocks = blocks_of(members, width)
        for block in blocks:
            for lane, member in enumerate(block.members):
                self.place.setdefault(member, (block, lane))
            for _ in range(1 + operands):
                size = len(block.members)
                block.series.append(
                    Stored(self.storage.after(self.used), size) if self.storage else {}
                )
                self.used += ROWS * size
        return blocks

    def _operands(self, block: Block) -> list[tuple[Expr, ...]]:
        """Return, for each operand, that operand of every member of the block."""
        return list(
            zip(*(self.expansion.steps[member].operands for member in block.members), strict=True)
        )

    def _start(self, values: Callable[[list[Expr]], list[Value]]) -> None:
        """Generate the coefficients of order 0, and the states' of order 1."""
        expansion, steps = self.expansion, self.expansion.steps
        starts: list[tuple[Series, Sequence[Expr]]] = []
        for block in (block for group in self.groups for block in group):
            starts += zip(block.series[1:], self._operands(block), strict=True)
            if steps[block.members[0]].recurrence in (power, quotient):
                starts.append((block.series[0], block.members))
        weights = (weight for terms in expansion.sums.values() for weight in terms.values())
        wanted = [*(member for _, members in starts for member in members), *weights, ZERO, ONE]
        wanted += [*expansion.derivatives, *expansion.steep]
        self.value = dict(zip(wanted, values(wanted), strict=True))
        for series, members in starts:
            series[0] = self.at_start(members)
        for block in self.states:
            slopes = self.at_start([self.derivative[member] for member in block.members])
            block.series[0][1] = slopes * self.unit

    def at_start(self, members: Sequence[Expr]) -> Value:
        """Return the members' values at the start of the step, as a vector."""
        return self.code.vector([self.value[member] for member in members])

    def extend(self, k: Index) -> None:
        """Go from the states' coefficients of order k to those of order k + 1."""
        steps, unit = self.expansion.steps, self.unit
        first = k.test("==", 1).choose(unit, 0) if isinstance(k, Value) else unit.like(0)
        self.clock.series[0][k] = unit if k == 1 else first
        late = []
        for group in self.groups:
            awaited = len(steps[group[0].members[0]].awaited)
            for block in group:
                operands = list(zip(block.series[1:], self._operands(block), strict=True))
                late += operands[awaited:]
                for series, members in operands[:awaited]:
                    series[k] = self.total(members, k)
            self._recur(group, k)
        for series, members in late:
            series[k] = self.total(members, k)
        for block in self.states:
            derivatives = [self.derivative[state] for state in block.members]
            block.series[0][k + 1] = self.total(derivatives, k, unit * (1 / (k + 1)))

    def _recur(self, group: list[Block], k: Index) -> None:
        """Generate the k-th coefficient of each block of a group, by their shared recurrence."""
        recurrence = self.expansion.steps[group[0].members[0]].recurrence
        first, width = group[0].series, len(group[0].members)

        def recur_block(i: Index) -> None:
            series: Sequence[Series]
            if isinstance(i, int):
                series = group[i].series
            else:  # the blocks' series lie one after another in storage
                series = [
                    Stored(stored.array.after(i * (len(first) * ROWS * width)), width)
                    for stored in first
                    if isinstance(stored, Stored)
                ]
            series[0][k] = recurrence(k, *series)

        if self.storage and len(group) > 1:
            self.code.loop(len(group), recur_block)
        else:
            self.code.repeat(len(group), recur_block)

    def total(self, members: Sequence[Expr], k: Index, scale: Value | None = None) -> Value:
        """Return the k-th coefficient of each member's sum. A short sum is padded with zeros."""
        sums = [self.expansion.terms(member) for member in members]
        longest = max(map(len, sums))
        total = None
        filled = ([(None, ZERO)] * (longest - len(terms)) + [*terms] for terms in sums)
        for i, column in enumerate(zip(*filled, strict=True), 1):
            series, weights = zip(*column, strict=True)
            term, weight = self.gathered(series, k), self.at_start(weights)
            if scale and i == longest:
                weight, total = weight * scale, total and total * scale
            elif set(weights) <= {ONE, ZERO} and weights.count(ZERO) == series.count(None):
                total = total + term if total else term
                continue
            total = fma(weight, term, total) if total else weight * term
        return total or self.at_start([ZERO] * len(members))

    def gathered(self, members: Sequence[Expr | None], k: Index) -> Value:
        """Return the k-th coefficient of each of these series as a vector, with 0 for None."""
        width = len(members)
        sources: dict[Block, dict[int, int]] = {}
        for i, member in enumerate(members):
            if member:
                block, lane = self.place[member]
                sources.setdefault(block, {})[i] = lane
        vector = self.at_start([ZERO] * width)
        for block, lanes in sources.items():
            source, wanted = block.series[0][k], [lanes.get(i, 0) for i in range(width)]
            if wanted != list(range(len(block.members))):
                source = source.shuffled(wanted) if width > 1 else source.lane(wanted[0])
            blend = [i + width if i in lanes else i for i in range(width)]
            vector = source if len(lanes) == width else vector.shuffled(blend, source)
        return vector
