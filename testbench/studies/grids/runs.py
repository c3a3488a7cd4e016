"""The grid study of several runs, each with a field, a time series, a history or values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.extrapolation import Extrapolation
from testbench.analysis.gci import GridClaim, extrapolate
from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.analysis.runs import history
from testbench.analysis.runs.cloud import Cloud
from testbench.analysis.runs.layouts import Layouts, lay_out, unrefined_axes, varies_along
from testbench.analysis.runs.noisy import extrapolate_histories
from testbench.analysis.runs.pointwise import extrapolate_pointwise
from testbench.analysis.runs.records import Kind, Sampled
from testbench.analysis.runs.slices import cut
from testbench.base.arrays import Floats
from testbench.base.errors import InputError, suggest
from testbench.readers.runs.reader import GridRun
from testbench.readers.tables.numbers import all_whole
from testbench.sentences import grid_runs as run_sentences
from testbench.sentences.phrases import listed, paragraph
from testbench.studies.grids.options import GridOptions, claim_for
from testbench.studies.grids.sizes import find_sizes
from testbench.studies.grids.tables import with_claim

TIME_TOLERANCE = 1e-5
"""Two fields are at one time if their times differ by this fraction, as %g leaves them."""
_ROLES = ("quantity", "size", "ignore")


def study_runs(
    runs: Sequence[GridRun], options: GridOptions, trusts_points: bool = False
) -> list[Extrapolation]:
    """Return a finding for each quantity of some runs, which may be in any order."""
    _require_alike(runs, options)
    names, constant = _quantities_to_judge(runs)
    orders = options.claims([*names, *map(_vector_name, names)])
    if len(runs) < MIN_RUNS and not orders:
        raise InputError(
            f"an order needs {MIN_RUNS} grids, and {len(runs)} are given. Add one, or for a band "
            "from two give the order with --order."
        )
    kind = _choose_kind(runs, names, options)
    layouts = _LayoutCache(options.averages and not options.along)
    sources = [run.source for run in runs]
    first = max(names, key=lambda name: len(runs[0].quantities[name].axes))
    axes = list(runs[0].quantities[first].axes)
    first_layouts = None
    if kind in ("field", "series") and axes:
        first_layouts = layouts.of([run.quantities[first] for run in runs], sources)
    sizes = find_sizes(runs, first_layouts, axes, options, trusts_points and kind == "field")
    finest_first = np.argsort(sizes.h).tolist()
    h = sizes.h[finest_first]

    ignored = [name for name in dict.fromkeys(runs[0].ignored + constant) if name not in names]
    sentences = [run_sentences.runs_read(len(runs), kind, axes), sizes.reading]
    if options.along:
        sentences.append(run_sentences.cut_along(options.along))
    if runs[0].varies_in == "time" and not options.kind:
        sentences.append(run_sentences.how_to_read_otherwise(kind))
    if ignored:
        sentences.append(run_sentences.not_quantities(ignored))
    reading = paragraph([*sentences, *dict.fromkeys(note for run in runs for note in run.notes)])

    findings = []
    for name in names:
        claim = claim_for(orders, name, _vector_name(name))
        samples = [run.quantities[name] for run in runs]
        ordered = [samples[i] for i in finest_first]
        if kind == "history" and samples[0].axes:
            finding = _judge_history(name, h, ordered, claim)
        elif samples[0].axes:
            found = layouts.of(samples, sources)
            own: Layouts = [found[i] for i in finest_first]
            unrefined = _unrefined(ordered[0], own) if sizes.from_points else []
            counts_points = isinstance(own[0], Cloud) and ordered[0].cells is None
            counts_points &= sizes.cells == [x.count for x in found if isinstance(x, Cloud)]
            if options.along:
                ordered = cut(ordered, own, options.along)
                own = lay_out(ordered, [sources[i] for i in finest_first])
            finding = extrapolate_pointwise(
                name, h, ordered, own, claim, layouts.averages, unrefined
            )
            assert finding.pointwise
            band = replace(finding.pointwise, along=options.along, counts_points=counts_points)
            finding = replace(finding, pointwise=band)
        else:
            values, rounding = np.array([(x.values[0], x.rounding) for x in ordered]).T
            # A format that drops trailing zeros shows its digits only in the longest value.
            finding = extrapolate(name, h, values, np.full(len(h), rounding.min()), claim)
        cells = [sizes.cells[i] for i in finest_first] if sizes.cells else []
        findings.append(replace(with_claim(finding, claim), reading=reading, cells=cells))
    return findings


def _unrefined(finest: Sampled, layouts: Layouts) -> list[str]:
    """Return the axes along which a quantity varies, though its grids are not refined."""
    return [finest.axes[i] for i in unrefined_axes(layouts) if varies_along(finest, layouts[0], i)]


class _LayoutCache:
    """Lays out each set of points once, however many quantities are given at them."""

    def __init__(self, averages: bool) -> None:
        self.averages = averages
        self._found: dict[tuple[int, ...], Layouts] = {}

    def of(self, samples: Sequence[Sampled], sources: Sequence[str]) -> Layouts:
        key = tuple(id(sampled.points) for sampled in samples)
        if key not in self._found:
            self._found[key] = lay_out(samples, sources, self.averages)
        return self._found[key]


def _vector_name(name: str) -> str:
    """Return the name of the vector that a quantity is a component of, as U is for U_x."""
    return name[:-2] if name.endswith(("_x", "_y", "_z")) else name


def _require_alike(runs: Sequence[GridRun], options: GridOptions) -> None:
    """Raise InputError unless the runs have the same quantities, axes and time."""
    first = runs[0]
    known = [name for run in runs for name in (*run.quantities, *run.ignored, *run.sizes)]
    known += [*map(_vector_name, known), "t"]
    for name, role in options.column.items():
        if name not in known:
            raise InputError(f"column: none is called '{name}'. {suggest(name, known)}")
        if role not in _ROLES:
            raise InputError(f"column: '{name}' can't be '{role}'. {suggest(str(role), _ROLES)}")
    for run in runs[1:]:
        for one, other in ((first, run), (run, first)):
            if missing := [f"'{name}'" for name in one.quantities if name not in other.quantities]:
                raise InputError(
                    f"{other.source}: has no {listed(missing)}, which {one.source} has. Give runs "
                    "with the same fields, or leave one out with --column NAME=ignore."
                )
        for name, quantity in first.quantities.items():
            axes = quantity.axes, run.quantities[name].axes
            if list(axes[0]) != list(axes[1]):
                along, other_along = (listed(each) or "nothing" for each in axes)
                raise InputError(
                    f"'{name}' varies along {along} in {first.source}, but along {other_along} in "
                    f"{run.source}. Give runs of the same domain."
                )
    timed = sorted((run.time, run.source) for run in runs if run.time is not None)
    if timed and not np.isclose(timed[0][0], timed[-1][0], rtol=TIME_TOLERANCE, atol=0):
        (early, early_source), (late, late_source) = timed[0], timed[-1]
        raise InputError(
            f"{early_source} is at t = {early:g}, but {late_source} at t = {late:g}. Give runs "
            "with the same end time, or if they are steady add --column t=ignore."
        )
    for name in ("along", "averages"):
        if getattr(options, name) and first.varies_in != "space":
            raise InputError(f"{name}: is for fields, and {first.source} has none. Leave it out.")
    if options.kind and first.varies_in not in ("time", "iterations"):
        raise InputError(
            f"kind: {first.source} has no column of times or iterations. Leave it out."
        )


def _quantities_to_judge(runs: Sequence[GridRun]) -> tuple[list[str], list[str]]:
    """Return the quantities that vary, and those that are one constant throughout every run."""
    names = list(runs[0].quantities)
    constant = [
        name
        for name in names
        if all(
            (run.quantities[name].values == runs[0].quantities[name].values[0]).all()
            for run in runs
        )
    ]
    if constant == names:
        return names, []
    return [name for name in names if name not in constant], constant


def _choose_kind(runs: Sequence[GridRun], names: Sequence[str], options: GridOptions) -> Kind:
    """Return how to read the runs. Only rows against time may be read in two ways."""
    varies_in = runs[0].varies_in
    if varies_in in ("space", "nothing"):
        return "field" if varies_in == "space" else "values"
    if options.kind or varies_in == "iterations":
        return options.kind or "history"
    series = [[run.quantities[name] for run in runs] for name in names]
    series = [each for each in series if each[0].axes]
    if not series:
        return "values"
    times = [sampled.points[0] for sampled in series[0]]
    oscillating = [each for each in series if all(map(history.keeps_oscillating, each))]
    settled = [each for each in series if all(map(history.has_settled, each))]
    # A steady solver, such as OpenFOAM's, counts its iterations from 1 in a column called Time.
    ends_differ = len({t[-1] for t in times}) > 1
    counts_iterations = all(all_whole(t) for t in times) and (ends_differ or times[0][0] > 0)
    if runs[0].is_from_flow_solver:
        is_history = counts_iterations or bool(oscillating) or len(settled) == len(series)
    elif oscillating:
        is_history = not any(map(history.start_together, oscillating))
    else:
        is_history = counts_iterations and len(settled) == len(series)
    return "history" if is_history else "series"


def _judge_history(
    name: str, h: Floats, runs: Sequence[Sampled], claim: GridClaim
) -> Extrapolation:
    shortest = min(len(run.values) for run in runs)
    if shortest < history.MIN_HISTORY_ROWS:
        raise InputError(
            f"a history needs {history.MIN_HISTORY_ROWS} rows to show that it has converged, and "
            f"one has {shortest}. Save more, or give the final values in a table."
        )
    return extrapolate_histories(name, h, [history.reduce_history(run) for run in runs], claim)
