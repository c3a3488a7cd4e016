"""The types that `converge`, `verify`, `stability`, `energy` and `gci` return.

Each declares the fields of its findings, so that editors and type checkers know them. A test holds
these declarations to the findings' own.
"""

from testbench.analysis.gci import Extrapolation, GridVerdict
from testbench.analysis.runs.records import History, Pointwise
from testbench.api.findings import FindingField, Findings
from testbench.results.exhibits import Series
from testbench.results.findings import worst_finding
from testbench.results.records import (
    Cause,
    Claimant,
    Condition,
    Convergence,
    Drift,
    DriftVerdict,
    FailureCause,
    Jump,
    Level,
    OrderVerdict,
    Stability,
    StabilityVerdict,
)


class ConvergenceResult(Findings[Convergence]):
    """The result of `converge` and `observed_order`: a list of `Convergence` findings.

    The result is true only if something was checked and every check holds. If there is just one
    finding, its fields can be read from the result.

    Attributes
    ----------
    passed : bool or None
        Whether every check holds, or None if there are only measurements.
    verdict, outcome, reason : str
        What was seen, whether that passes, and why, as stable codes.
    order, uncertainty, expected_order : float or None
        The observed order, how far it may be off, and the claim that it was held against.
    levels : list
        The runs, coarsest first, each with its step `h` and its `error`.
    message : str
        The finding in words. `Convergence` describes the other fields.

    Examples
    --------
    >>> import testbench as tb
    >>> result = tb.converge("pendulum", "heun")
    >>> result.verdict, round(result.order)
    ('confirmed', 2)
    """

    case = FindingField[str]()
    method = FindingField[str]()
    verdict = FindingField[OrderVerdict]()
    order = FindingField[float | None]()
    uncertainty = FindingField[float | None]()
    expected_order = FindingField[float | None]()
    claimed_by = FindingField[Claimant | None]()
    refined = FindingField[str]()
    levels = FindingField[list[Level]]()
    norm = FindingField[str]()
    next_run = FindingField[float | None]()
    tolerances = FindingField[list[Level]]()
    worst_ratio = FindingField[float | None]()
    limits = FindingField[list[str]]()
    failed_conditions = FindingField[list[Condition]]()
    reading = FindingField[str]()
    error = FindingField[float | None]()
    identified = FindingField[str | None]()
    dt = FindingField[float | None]()
    field = FindingField[str | None]()
    worst_at = FindingField[dict[str, float] | None]()
    lost_at = FindingField[str | None]()
    term = FindingField[str | None]()
    factor = FindingField[float | None]()
    least_visible = FindingField[float | None]()
    cause = FindingField[FailureCause | None]()
    overshoots = FindingField[dict[str, float]]()
    widths = FindingField[dict[str, float]]()
    stiff_order = FindingField[float | None]()
    stiff_damping = FindingField[float | None]()
    title = FindingField[str]()
    variable_index = FindingField[int | None]()
    calculus = FindingField[str | None]()
    paths = FindingField[int | None]()


class VerificationResult(ConvergenceResult):
    """The result of `verify`: a list of `Convergence` findings, of which one speaks for all.

    For a Python solver that is the first finding, which is the verdict on the whole battery. For a
    code that solves for fields it is the finding that came out worst.

    Attributes
    ----------
    passed : bool or None
        Whether every check holds, or None if there are only measurements.
    verdict, outcome, reason : str
        What was seen, whether that passes, and why, as stable codes.
    order, error : float or None
        The observed order of a solver, or the error of a single run.
    limits, failed_conditions : list of str
        What the finding does not cover, and the conditions under which the solver is wrong.
    message : str
        The finding in words, with the diagnosis. `Convergence` describes the other fields.

    Examples
    --------
    >>> import testbench as tb
    >>> result = tb.verify(lambda f, t, y, h: y + h * f(t, y), order=2)
    >>> bool(result), result.verdict, round(result.order)
    (False, 'lower', 1)
    """

    def _representative(self, field: str) -> Convergence:
        if self[0].sense:
            return worst_finding(each for each in self if each.case == self[0].case)
        return worst_finding(self) if self[0].component else self[0]


class StabilityResult(Findings[Stability]):
    """The result of `stability`: a list of `Stability` findings, one for each method.

    The result is true only if something was checked and every check holds. If there is just one
    finding, its fields can be read from the result.

    Attributes
    ----------
    passed : bool or None
        Whether every check holds, or None if there are only measurements.
    verdict : {"conditional", "never", "always", "unresolved"}
        At which steps the method is stable.
    critical_dt, predicted_dt : float or None
        The largest stable step as it was measured, and as theory predicts it.
    message : str
        The finding in words. `Stability` describes the other fields.

    Examples
    --------
    >>> import testbench as tb
    >>> tb.stability("hanging-spring", "euler").verdict
    'never'
    """

    case = FindingField[str]()
    method = FindingField[str]()
    verdict = FindingField[StabilityVerdict]()
    critical_dt = FindingField[float | None]()
    predicted_dt = FindingField[float | None]()
    accurate_dt = FindingField[float | None]()
    agrees = FindingField[bool | None]()
    set_by = FindingField[Cause | None]()
    linear_verdict = FindingField[StabilityVerdict | None]()
    linear_dt = FindingField[float | None]()
    precision = FindingField[float]()
    spacing = FindingField[float | None]()
    growth = FindingField[list[Series]]()
    boundary = FindingField[Series | None]()
    eigenvalues = FindingField[Series | None]()


class EnergyResult(Findings[Drift]):
    """The result of `energy`: a list of `Drift` findings, one for each method and invariant.

    The result is true only if something was checked and every check holds. If there is just one
    finding, its fields can be read from the result.

    Attributes
    ----------
    passed : bool or None
        Whether every check holds, or None if there are only measurements.
    verdict : {"conserved", "bounded", "growing", "decaying", "diverged", "unresolved"}
        What the method does to the invariant.
    max_deviation, drift : float or None
        The largest and the net change, as fractions of the invariant's starting value.
    jumps : list
        The invariant's discontinuities, each with its time `t` and its `size`.
    message : str
        The finding in words. `Drift` describes the other fields.

    Examples
    --------
    >>> import testbench as tb
    >>> tb.energy("hanging-spring", "euler").verdict
    'growing'
    """

    case = FindingField[str]()
    method = FindingField[str]()
    invariant = FindingField[str]()
    verdict = FindingField[DriftVerdict]()
    max_deviation = FindingField[float | None]()
    drift = FindingField[float | None]()
    rate = FindingField[float | None]()
    scale = FindingField[float | None]()
    dt = FindingField[float | None]()
    dt_exponent = FindingField[float | None]()
    phase_error = FindingField[float | None]()
    amplitude_error = FindingField[float | None]()
    jumps = FindingField[list[Jump]]()
    deviation = FindingField[Series | None]()
    uncertainty = FindingField[float | None]()
    fluctuation = FindingField[float | None]()
    reading = FindingField[str]()

    def _representative(self, field: str) -> Drift:
        # Saved runs at several steps share one exponent.
        if field == "dt_exponent" and len({finding.dt_exponent for finding in self}) == 1:
            return self[0]
        return super()._representative(field)


class GciResult(Findings[Extrapolation]):
    """The result of `gci`: a list of `Extrapolation` findings, one for each quantity.

    The result is true only if an order was claimed and every claim holds. If there is just one
    finding, its fields can be read from the result.

    Attributes
    ----------
    passed : bool or None
        Whether every check holds, or None if there are only measurements.
    verdict : {"monotone", "oscillatory", "diverging", "flat", "unresolved"}
        How the quantity changes on the three finest grids.
    order, extrapolated : float or None
        The observed order, and the quantity's limit at a spacing of zero.
    gci : float or None
        Half the width of the error band on the finest grid, as a fraction of that grid's value.
    message : str
        The finding in words. `Extrapolation` describes the other fields.

    Examples
    --------
    >>> import testbench as tb
    >>> result = tb.gci({"h": [0.4, 0.2, 0.1], "drag": [1.16, 1.04, 1.01]})
    >>> round(result.order, 6), round(result.extrapolated, 6)
    (2.0, 1.0)
    """

    quantity = FindingField[str]()
    zone = FindingField[str | None]()
    verdict = FindingField[GridVerdict]()
    order = FindingField[float | None]()
    expected_order = FindingField[float | None]()
    extrapolated = FindingField[float | None]()
    gci = FindingField[float | None]()
    h = FindingField[list[float]]()
    values = FindingField[list[float]]()
    used = FindingField[int]()
    is_error = FindingField[bool]()
    floor = FindingField[float | None]()
    next_run = FindingField[float | None]()
    reading = FindingField[str]()
    uncertainty = FindingField[float | None]()
    band_order = FindingField[float | None]()
    safety_factor = FindingField[float | None]()
    target_h = FindingField[float | None]()
    cells = FindingField[list[int]]()
    run_errors = FindingField[list[float]]()
    parts_at = FindingField[float | None]()
    unconverged_in = FindingField[dict[str, list[float]] | None]()
    pointwise = FindingField[Pointwise | None]()
    histories = FindingField[list[History]]()

    def _repr_html_(self) -> str:
        from testbench.exhibits.grids.report import exhibits
        from testbench.reporting.notebook import to_html

        return to_html(exhibits(self))
