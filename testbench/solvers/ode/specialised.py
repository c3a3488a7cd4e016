"""Steps written out in full for one method on one case, for runs where that pays.

They are generated from the same coefficients and equations as the general steppers use, and do the
same arithmetic in the same order. So the results are the same to the last bit, and only the loops
over stages and states and the calls through pointers are gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from testbench.expressions.code import INTEGER, WIDTH, Code, Value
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
from testbench.expressions.native import array_loaders, emit_values
from testbench.methods.rules import Method, Splitting, Tableau
from testbench.problems.ode.formulas import Formulas
from testbench.solvers.ode.native import native_equations
from testbench.solvers.ode.specialiser import Specialiser
from testbench.solvers.ode.steppers import March

MAX_NODES = 2500
"""A step with more operations than this takes longer to compile than it could save."""
T, H, T_NEW = symbol("t"), symbol("#h"), symbol("#t new")

Vector = list[Expr]


@dataclass(frozen=True)
class _Step:
    """The formulas for the results of one step."""

    y: Vector
    f: Vector
    """The slope at the end."""
    stages: Sequence[Vector] = ()
    estimates: Sequence[Vector] = ()


class SpecialisedSteps(Specialiser):
    """The generated code of one method on one case. Each form is compiled when first asked for."""

    def __init__(self, equations: Formulas, rule: Tableau | Splitting) -> None:
        self.equations, self.rule = equations, rule
        self.native = native_equations(equations)
        self.y = [symbol(state) for state in equations.states]
        self.f = [symbol(f"#f {state}") for state in equations.states]

    @cached_property
    def step(self) -> _Step:
        rule = self.rule
        return self._runge_kutta(rule) if isinstance(rule, Tableau) else self._splitting(rule)

    @cached_property
    def affordable(self) -> bool:
        """Whether a step is small enough to be worth compiling."""
        stages = len(self.rule.weights if isinstance(self.rule, Tableau) else self.rule.kicks)
        return stages * (len(nodes(self.native.derivatives)) + stages * len(self.y)) <= MAX_NODES

    def install(self, march: March) -> None:
        if isinstance(self.rule, Tableau):
            march.work.run["functions"]["kernel"] = self.kernel

    def _rhs(self, t: Expr, y: Vector) -> Vector:
        states = dict(zip(self.equations.states, y, strict=True))
        return substitute_all(self.native.derivatives, {"t": t, **states})

    def _runge_kutta(self, rule: Tableau) -> _Step:
        """Return the formulas of the step that `compiled.explicit` takes."""
        k: list[Vector] = []

        def weighted(weights: Sequence[float]) -> Vector:
            totals = [ZERO] * len(self.y)
            for weight, stage in zip(weights, k, strict=False):
                terms = [multiply(multiply(number(weight), H), slope) for slope in stage]
                totals = list(map(add, totals, terms))
            return totals

        def state(weights: Sequence[float]) -> Vector:
            return list(map(add, self.y, weighted(weights)))

        for s in range(len(rule.weights)):
            if s == 0 and rule.c[0] == 0:
                k.append(self.f)
            else:
                k.append(self._rhs(_time_at(rule.c[s]), state(rule.a[s].tolist())))
        y = state(rule.weights)
        f = k[-1] if rule.fsal else self._rhs(T_NEW, y)
        return _Step(y, f, k, [weighted(row) for row in rule.errors])

    def _splitting(self, rule: Splitting) -> _Step:
        """Return the formulas of the step that `compiled.splitting` takes."""
        y, f = list(self.y), list(self.f)
        elapsed = 0.0
        velocity_of = self.equations.velocity_of
        for s, (kick, drift) in enumerate(zip(rule.kicks, rule.drifts, strict=True)):
            if s > 0:
                f = self._rhs(_time_at(elapsed), y)
            for i in set(range(len(y))) - velocity_of.keys():
                y[i] = add(y[i], multiply(multiply(number(kick), H), f[i]))
            for i, j in velocity_of.items():
                f[i] = y[j]
                y[i] = add(y[i], multiply(multiply(number(drift), H), f[i]))
            elapsed += drift
        fsal = rule.ends_with_kick and not self.equations.velocities_in_forces
        return _Step(y, f if fsal else self._rhs(T_NEW, y))

    @cached_property
    def kernel(self) -> int:
        """The address of one Runge–Kutta step, which works on `Explicit.buffer`."""
        assert isinstance(self.rule, Tableau)
        code = Code()
        n, step = len(self.y), self.step
        places = {
            T.name: lambda: code.t,
            **array_loaders(code.out, _names([H, *self.f])),
            **array_loaders(code.y, _names(self.y)),
            **array_loaders(code.p, self.native.parameters),
        }
        stages, rest = _flat(step.stages), _flat([*step.estimates, step.y])
        # The results lie after all the stages, those for the interpolant included.
        cells = [*range(len(stages)), *(len(self.rule.b) * n + i for i in range(len(rest)))]
        for cell, value in zip(cells, emit_values(stages + rest, code, places), strict=True):
            code.out.store(1 + cell, value)
        return code.address()

    def fused_steps_kernel(self, constants: Sequence[float] = ()) -> int:
        """Return the address of a loop over many fixed steps, which works on `Workspace.scratch`.

        If `constants` gives the parameters' values, they are compiled in.
        """
        code = Code()
        n, names = len(self.y), self.native.parameters
        start, h, first, count, *f = (code.out.load(i) for i in range(4 + n))
        y = [code.y.load(i) for i in range(n)]
        p = [code.constant([x]) for x in constants] or [code.p.load(i) for i in range(len(names))]

        def step(_: Value, k: Value, *state: Value) -> list[Value]:
            symbols = [*_names([T, H, T_NEW, *self.f, *self.y]), *names]
            values = [start + k * h, h, start + (k + 1) * h, *state, *p]
            places = {name: partial(h.like, x) for name, x in zip(symbols, values, strict=True)}
            return [k + 1, *emit_values(self.step.f + self.step.y, code, places)]

        for i, value in enumerate(code.loop(count.to(INTEGER), step, first, *f, *y)[1:]):
            code.out.store(4 + i, value)
        return code.address()

    def batch_kernel(self, lanes: int) -> int:
        """Return the address of one step of many members at once, on `Batch.buffer`."""
        code, step = Code(), self.step
        inputs = [*_names([T, H, T_NEW]), *self.native.parameters, *_names(self.y + self.f)]

        def block(i: Value) -> None:
            buffer = code.y.after(i * WIDTH)
            places = array_loaders(buffer, inputs, lanes, WIDTH)
            results = emit_values(_flat([step.y, step.f, *step.estimates]), code, places, WIDTH)
            for row, value in enumerate(results, len(inputs)):
                buffer.store(row * lanes, value)

        code.loop(lanes // WIDTH, block)
        return code.address()


def _time_at(fraction: float) -> Expr:
    return add(T, multiply(number(fraction), H))


def _names(symbols: Vector) -> list[str]:
    return [node.name for node in symbols]


def _flat(vectors: Sequence[Vector]) -> Vector:
    return [node for vector in vectors for node in vector]


@lru_cache(maxsize=128)
def specialised_steps(equations: Formulas, method: Method) -> SpecialisedSteps | None:
    """Return the generated steps, or None if the method has no such form or it is too large."""
    if not isinstance(method.rule, Tableau | Splitting) or method.implicit or equations.tables:
        return None
    steps = SpecialisedSteps(equations, method.rule)
    return steps if steps.affordable else None
