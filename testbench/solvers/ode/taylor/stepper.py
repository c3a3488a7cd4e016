"""One run's Taylor stepper: its order, its code and its buffer."""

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
from testbench.solvers.ode.compiled.state import SEARCH_NODES, Events, Workspace
from testbench.solvers.ode.native import native_equations
from testbench.solvers.ode.specialiser import Specialiser
from testbench.solvers.ode.steppers import March, build_stepper
from testbench.solvers.ode.taylor.kernels import Kernels, pitch_of
from testbench.solvers.ode.taylor.switches import switch_formulas

MAX_WRITTEN_OPERATIONS = 12_000
"""A step of more operations takes over half a second to compile, and outgrows the fastest cache."""
MIN_FALLBACK_EFFORT = 50
"""The fallback gets at least this many evaluations before the series are tried again."""


class TaylorCode(Specialiser):
    """The Taylor code for one case. Each form is compiled when first asked for."""

    def __init__(self, equations: Formulas) -> None:
        self.native = native_equations(equations)
        self.expansion = Expansion(self.native.flow, equations.states)
        self.loops = Kernels(self.native, self.expansion)
        self.switch_formulas = switch_formulas(self.expansion)
        self._written: dict[tuple[int, int], Kernels] = {}

    @cached_property
    def switches(self) -> int:
        """The address of the function that tells each formula's branch; 0 if none has branches."""
        formulas, states = self.switch_formulas, self.native.equations.states
        return native(formulas, states, self.native.parameters) if formulas else 0

    def install(self, march: "TaylorMarch") -> None:
        march.use(self.written_out(march.order) or self.loops)

    def written_out(self, order: int, members: int = 1) -> Kernels | None:
        """Return the kernels with every recurrence written out, or None if they are too long."""
        expansion = self.expansion
        width = 1 if members > 1 else WIDTH
        vectors = sum(math.ceil(len(group) / width) for group in expansion.groups)
        terms = sum(map(len, expansion.sums.values())) + len(expansion.states)
        if order * (order * vectors + terms) > MAX_WRITTEN_OPERATIONS:
            return None
        kernels = Kernels(self.native, expansion, order, width, members)
        return self._written.setdefault((order, members), kernels)


taylor_code_for = lru_cache(maxsize=64)(TaylorCode)


def allocate_buffer(kernels: Kernels, order: int, work: Workspace) -> tuple[Floats, Floats]:
    """Return the buffer, with a column for each member, and a view of its rows."""
    n, control = len(work.y), work.run["control"]
    buffer = _aligned_zeros(kernels.cells * kernels.members).reshape(-1, kernels.members)
    shape = taylor.COEFFICIENTS + taylor.ROWS, pitch_of(n)
    rows = buffer[taylor.HEADER :][: math.prod(shape)].reshape(*shape, -1)
    buffer[taylor.ORDER], buffer[taylor.RTOL] = order, control["rtol"]
    rows[taylor.ATOL] = math.inf
    rows[taylor.ATOL, :n] = (control["atol"] * work.weights)[:, None]
    return buffer, rows


def _aligned_zeros(count: int) -> Floats:
    """Return zeros that are aligned for vector loads.

    A vector that lies across two cache lines takes twice as long to load.
    """
    padded = np.zeros(count + WIDTH)
    return padded[-(padded.ctypes.data // padded.itemsize) % WIDTH :][:count]


class TaylorMarch(March):
    """The Taylor stepper of one run.

    Where the series are of no use, `dop853` takes over, and for longer if that keeps happening.
    """

    def __init__(self, code: TaylorCode, rule: Taylor, work: Workspace, events: Events) -> None:
        self.events = events
        self.order = rule.order_at(float(work.run["control"]["rtol"]))
        buffer, rows = allocate_buffer(code.loops, self.order, work)
        self.series = taylor.Series(
            np.array([0, 0, code.switches], np.int64),
            buffer.ravel(),
            rows.reshape(rows.shape[:2]),
            np.zeros((1 + SEARCH_NODES, len(code.switch_formulas))),
            np.zeros(SEARCH_NODES),
        )
        super().__init__(taylor.march, work, events, self.series)
        self.loops = code.loops
        self.fallback_effort = 0
        """The effort that the fallback was last given."""
        self.fallback_until = 0
        """The effort at which the series are tried again."""

    def use(self, kernels: Kernels) -> None:
        self.series.functions[:2] = kernels.expand, kernels.evaluate

    def _ensure_kernels(self) -> None:
        """Use the loops, unless written-out kernels have been installed."""
        if not self.series.functions[0]:
            self.use(self.loops)

    def prepared(self) -> Callable[[], object]:
        self._ensure_kernels()
        return super().prepared()

    def __call__(self) -> float:
        self._ensure_kernels()
        run, seconds = self.work.run, 0.0
        control, pause = run["control"], int(run["control"]["pause_at"])
        while True:
            if self._effort() < self.fallback_until:
                control["pause_at"] = min(pause, self.fallback_until)
                seconds += self._run_fallback()
                if self._effort() < self.fallback_until or not control["pause_at"]:
                    return seconds
                control["pause_at"] = pause
            steps = int(run["counts"]["steps"])
            seconds += super().__call__()
            if self.result:
                return seconds
            failed_again_soon = run["counts"]["steps"] - steps <= 2 * taylor.MAX_STALLS
            if failed_again_soon:
                self.fallback_effort = max(MIN_FALLBACK_EFFORT, 2 * self.fallback_effort)
            else:
                self.fallback_effort = MIN_FALLBACK_EFFORT
            self.fallback_until = self._effort() + self.fallback_effort
            run["clock"]["proposed_size"] = run["clock"]["rejections"] = self.series.buffer[
                taylor.UNIT
            ] = 0

    def _run_fallback(self) -> float:
        """Step with the fallback, at a tolerance that it can meet, and return the seconds."""
        control = self.work.run["control"]
        rtol, atol = float(control["rtol"]), float(control["atol"])
        loosening = max(1, Control.min_rtol / rtol)
        control["rtol"], control["atol"] = loosening * rtol, loosening * atol
        seconds = self.fallback()
        control["rtol"], control["atol"] = rtol, atol
        return seconds

    def _effort(self) -> int:
        """Return the evaluations and pieces searched so far, which pauses are counted in."""
        counts = self.work.run["counts"]
        return int(counts["evaluations"] + counts["pieces"])

    @cached_property
    def fallback(self) -> March:
        self.work.run["control"]["exponent"] = 1 / (DOP853.error_order + 1)
        function, arguments = build_stepper(
            DOP853, len(self.work.y), adaptive=True, velocity_of={}, forces_use_velocity=False
        )
        return March(function, self.work, self.events, *arguments)
