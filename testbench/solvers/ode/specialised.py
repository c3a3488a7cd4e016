"""Steps written out in full for one method on one case, for runs where that pays.

They are generated from the same coefficients and equations as the general steppers use, and do the
same arithmetic in the same order. So the results are the same to the last bit, and only the loops
over stages and states and the calls through pointers are gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from testbench.expressions.graph import (
    ZERO,
    Expr,
    add,
    multiply,
    nodes,
    number,
    substitute_all,
    symbol,
)
from testbench.expressions.native import assignments, compile_body
from testbench.methods.rules import Method, Splitting, Tableau
from testbench.problems.ode.formulas import Formulas
from testbench.solvers.ode.native import native_equations

MAX_NODES = 2500
"""A larger step takes longer to compile than it could save."""
T, H, T_NEW = symbol("t"), symbol("#h"), symbol("#t new")

Vector = list[Expr]


@dataclass(frozen=True)
class _Step:
    y: Vector
    f: Vector
    """The slope at the end."""
    stages: Sequence[Vector] = ()
    estimates: Sequence[Vector] = ()


class Specialised:
    """Each form is compiled when first asked for."""

    def __init__(self, equations: Formulas, rule: Tableau | Splitting) -> None:
        self.equations, self.rule = equations, rule
        self.native = native_equations(equations)
        self.y = [symbol(state) for state in equations.states]
        self.f = [symbol(f"#f {state}") for state in equations.states]
        self.runs, self.seconds = 0, 0.0
        """How much this pair has been used."""

    @cached_property
    def step(self) -> _Step:
        rule = self.rule
        return self._runge_kutta(rule) if isinstance(rule, Tableau) else self._splitting(rule)

    @cached_property
    def affordable(self) -> bool:
        stages = len(self.rule.weights if isinstance(self.rule, Tableau) else self.rule.kicks)
        return stages * (len(nodes(self.native.derivatives)) + stages * len(self.y)) <= MAX_NODES

    def pays(self, seconds: float) -> bool:
        """Whether the kernel is worth compiling: in a long run, or one that keeps coming back."""
        return seconds > 0.2 or (self.runs >= 2 and self.seconds > 2e-4)

    def _rhs(self, t: Expr, y: Vector) -> Vector:
        states = dict(zip(self.equations.states, y, strict=True))
        return substitute_all(self.native.derivatives, {"t": t, **states})

    def _runge_kutta(self, rule: Tableau) -> _Step:
        k: list[Vector] = []

        def weighted(weights: Sequence[float]) -> Vector:
            totals = [ZERO] * len(self.y)
            for weight, stage in zip(weights, k, strict=False):
                terms = [multiply(multiply(number(weight), H), each) for each in stage]
                totals = list(map(add, totals, terms))
            return totals

        def state(weights: Sequence[float]) -> Vector:
            return list(map(add, self.y, weighted(weights)))

        for s in range(len(rule.weights)):
            at_start = s == 0 and rule.c[0] == 0
            k.append(
                self.f if at_start else self._rhs(_after(rule.c[s]), state(rule.a[s].tolist()))
            )
        y = state(rule.weights)
        f = k[-1] if rule.last_is_end else self._rhs(T_NEW, y)
        return _Step(y, f, k, [weighted(row) for row in rule.errors])

    def _splitting(self, rule: Splitting) -> _Step:
        y, f, elapsed = list(self.y), list(self.f), 0.0
        velocity_of = self.equations.velocity_of
        for s, (kick, drift) in enumerate(zip(rule.kicks, rule.drifts, strict=True)):
            f = self._rhs(_after(elapsed), y) if s else f
            for i in set(range(len(y))) - velocity_of.keys():
                y[i] = add(y[i], multiply(multiply(number(kick), H), f[i]))
            for i, j in velocity_of.items():
                f[i] = y[j]
                y[i] = add(y[i], multiply(multiply(number(drift), H), f[i]))
            elapsed += drift
        reuse = rule.ends_with_kick and not self.equations.velocities_in_forces
        return _Step(y, f if reuse else self._rhs(T_NEW, y))

    def _places(
        self, y: Sequence[str], f: Sequence[str], p: Sequence[str], **clock: str
    ) -> dict[str, str]:
        names = [*(each.name for each in (*self.y, *self.f)), *self.native.parameters]
        times = {T.name: clock["t"], H.name: clock["h"], T_NEW.name: clock.get("t_new", "")}
        return dict(zip(names, [*y, *f, *p], strict=True)) | times

    @cached_property
    def kernel(self) -> int:
        """One Runge–Kutta step, on `Explicit.room`."""
        assert isinstance(self.rule, Tableau)
        n, step = len(self.y), self.step
        places = self._places(_cells("y", n), _cells("out", n, 1), self._p(), t="t", h="out[0]")
        stages, rest = _flat(step.stages), _flat([*step.estimates, step.y])
        targets = _cells("out", len(stages), 1) + _cells("out", len(rest), 1 + len(self.rule.b) * n)
        return compile_body("\n".join(assignments(targets, stages + rest, places)))

    def sprint(self, constants: Sequence[float] = ()) -> int:
        """Many fixed steps, on `Work.room`. Parameters that are given are built in."""
        n = len(self.y)
        y, f = [f"y{i}" for i in range(n)], [f"f{i}" for i in range(n)]
        p = [f"p{i}" for i in range(len(self.native.parameters))]
        places = self._places(y, f, p, t="start + k * h", h="h", t_new="start + (k + 1) * h")
        given = [repr(float(value)) for value in constants] or self._p()
        inputs = ["out[0]", "out[1]", "out[2]", *_cells("y", n), *_cells("out", n, 4), *given]
        lines = [f"{a} = {b}" for a, b in zip(["start", "h", "k", *y, *f, *p], inputs, strict=True)]
        loop = [*assignments(y + f, self.step.y + self.step.f, places), "k += 1"]
        lines += ["for _ in range(int(out[3])):", *(f"    {line}" for line in loop)]
        lines += [f"{a} = {b}" for a, b in zip(_cells("out", 2 * n, 4), f + y, strict=True)]
        return compile_body("\n".join(lines))

    def side_by_side(self, lanes: int) -> int:
        """One step of many members at once, on `Batch.room`, in a loop that LLVM vectorises."""
        n, count = len(self.y), len(self.native.parameters)
        values = _flat([self.step.y, self.step.f, *self.step.estimates])
        cells = [f"y[{row * lanes} + i]" for row in range(3 + count + 2 * n + len(values))]
        (t, h, t_new), p, state = cells[:3], cells[3 : 3 + count], cells[3 + count :]
        places = self._places(state[:n], state[n : 2 * n], p, t=t, h=h, t_new=t_new)
        loop = assignments(state[2 * n :], values, places)
        return compile_body("\n    ".join([f"for i in range({lanes}):", *loop]))

    def _p(self) -> list[str]:
        return _cells("p", len(self.native.parameters))


def _after(fraction: float) -> Expr:
    return add(T, multiply(number(fraction), H))


def _cells(array: str, count: int, first: int = 0) -> list[str]:
    return [f"{array}[{first + i}]" for i in range(count)]


def _flat(vectors: Sequence[Vector]) -> Vector:
    return [each for vector in vectors for each in vector]


@lru_cache(maxsize=128)
def specialised(equations: Formulas, method: Method) -> Specialised | None:
    """None for a method that has no such form, or a step too large to be worth it."""
    if not isinstance(method.rule, Tableau | Splitting) or method.implicit or equations.tables:
        return None
    forms = Specialised(equations, method.rule)
    return forms if forms.affordable else None
