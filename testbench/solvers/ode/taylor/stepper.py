"""One run's Taylor stepper: its order, its code and its room."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.code import WIDTH
from testbench.expressions.native import native
from testbench.expressions.series import Expansion
from testbench.methods.dop853 import DOP853
from testbench.methods.rules import Control, Taylor
from testbench.problems.ode.formulas import Formulas
from testbench.solvers.ode.compiled import taylor
from testbench.solvers.ode.compiled.state import SAMPLES, Events, Work
from testbench.solvers.ode.native import native_equations
from testbench.solvers.ode.steppers import March, stepper
from testbench.solvers.ode.taylor.kernels import Kernels, pitch_of
from testbench.solvers.ode.taylor.switches import switch_formulas
from testbench.solvers.ode.usage import Usage

MOST_WRITTEN = 12_000
"""Operations. A longer step takes over half a second to compile, and outgrows the fastest cache."""
FIRST_RELIEF = 50
"""Evaluations that a Runge–Kutta method gets before the series are tried again."""


class Forms(Usage):
    """The code for one case. Each form is compiled when first asked for."""

    def __init__(self, equations: Formulas) -> None:
        self.native = native_equations(equations)
        self.expansion = Expansion(self.native.flow, equations.states)
        self.loops = Kernels(self.native, self.expansion)
        self.switch_formulas = switch_formulas(self.expansion)
        self._written: dict[tuple[int, int], Kernels] = {}

    @cached_property
    def switches(self) -> int:
        formulas, states = self.switch_formulas, self.native.equations.states
        return native(formulas, states, self.native.parameters) if formulas else 0

    def install(self, march: "TaylorMarch") -> None:
        march.use(self.written_out(march.order) or self.loops)

    def written_out(self, order: int, members: int = 1) -> Kernels | None:
        """None if that would be too long."""
        expansion = self.expansion
        width = 1 if members > 1 else WIDTH
        vectors = sum(math.ceil(len(group) / width) for group in expansion.groups)
        terms = sum(map(len, expansion.sums.values())) + len(expansion.states)
        if order * (order * vectors + terms) > MOST_WRITTEN:
            return None
        kernels = Kernels(self.native, expansion, order, width, members)
        return self._written.setdefault((order, members), kernels)


forms_of = lru_cache(maxsize=64)(Forms)


def room_for(kernels: Kernels, order: int, work: Work) -> tuple[Floats, Floats]:
    """The room, with a column for each member, and its rows."""
    room, n = _aligned(kernels.cells * kernels.members), len(work.y)
    room, control = room.reshape(-1, kernels.members), work.run["control"]
    shape = taylor.COEFFICIENTS + taylor.ROWS, pitch_of(n)
    rows = room[taylor.HEADER :][: math.prod(shape)].reshape(*shape, -1)
    room[taylor.ORDER], room[taylor.RTOL] = order, control["rtol"]
    rows[taylor.ATOL] = math.inf
    rows[taylor.ATOL, :n] = (control["atol"] * work.weights)[:, None]
    return room, rows


def _aligned(count: int) -> Floats:
    """A vector that lies across two cache lines takes twice as long to load."""
    spare = np.zeros(count + WIDTH)
    return spare[-(spare.ctypes.data // spare.itemsize) % WIDTH :][:count]


class TaylorMarch(March):
    """Where the series are of no use, `dop853` takes over: for longer, if that keeps happening."""

    def __init__(self, forms: Forms, rule: Taylor, work: Work, events: Events) -> None:
        self.events, self.order = events, rule.order_at(float(work.run["control"]["rtol"]))
        room, rows = room_for(forms.loops, self.order, work)
        self.series = taylor.Series(
            np.array([0, 0, forms.switches], np.int64),
            room.ravel(),
            rows.reshape(rows.shape[:2]),
            np.zeros((1 + SAMPLES, len(forms.switch_formulas))),
            np.zeros(SAMPLES),
        )
        super().__init__(taylor.march, work, events, self.series)
        self.loops, self.relief, self.relieved_until = forms.loops, 0, 0

    def use(self, kernels: Kernels) -> None:
        self.series.functions[:2] = kernels.expand, kernels.evaluate

    def _ready(self) -> None:
        if not self.series.functions[0]:
            self.use(self.loops)

    def prepared(self) -> Callable[[], object]:
        self._ready()
        return super().prepared()

    def __call__(self) -> float:
        self._ready()
        run, seconds = self.work.run, 0.0
        control, pause = run["control"], int(run["control"]["pause"])
        while True:
            if self._effort() < self.relieved_until:
                control["pause"] = min(pause, self.relieved_until)
                seconds += self._relieved()
                if self._effort() < self.relieved_until or not control["pause"]:
                    return seconds
                control["pause"] = pause
            steps = int(run["counts"]["steps"])
            seconds += super().__call__()
            if self.result:
                return seconds
            again = run["counts"]["steps"] - steps <= 2 * taylor.MOST_STALLS
            self.relief = max(FIRST_RELIEF, 2 * self.relief * again)
            self.relieved_until = self._effort() + self.relief
            run["clock"]["size"] = run["clock"]["rejections"] = self.series.room[taylor.UNIT] = 0

    def _relieved(self) -> float:
        """At a tolerance that it can meet."""
        control = self.work.run["control"]
        rtol, atol = float(control["rtol"]), float(control["atol"])
        slack = max(1, Control.least_rtol / rtol)
        control["rtol"], control["atol"] = slack * rtol, slack * atol
        seconds = self.stand_in()
        control["rtol"], control["atol"] = rtol, atol
        return seconds

    def _effort(self) -> int:
        counts = self.work.run["counts"]
        return int(counts["evaluations"] + counts["pieces"])

    @cached_property
    def stand_in(self) -> March:
        self.work.run["control"]["exponent"] = 1 / (DOP853.error_order + 1)
        function, arguments = stepper(DOP853, len(self.work.y), True, {}, False)
        return March(function, self.work, self.events, *arguments)
