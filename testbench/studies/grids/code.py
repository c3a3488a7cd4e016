"""The grid study of a program or a function, which is run at the sizes given or at its own."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from testbench.analysis.extrapolation import Extrapolation
from testbench.analysis.judge.thresholds import MIN_RUNS, order_tolerance
from testbench.base.errors import InputError
from testbench.base.progress import Progress
from testbench.readers.grids import MAX_GRIDS
from testbench.readers.runs.reader import BlownUp, GridRun, read_run
from testbench.sentences import grid_runs as run_sentences
from testbench.sentences.phrases import listed, paragraph
from testbench.studies.grids.options import GridOptions
from testbench.studies.grids.request import conclude
from testbench.studies.grids.runs import study_runs
from testbench.usercode.program import ProgramFailed
from testbench.usercode.refined import RefinedCode, SizeName, size_name

FIRST_SIZES: Mapping[SizeName, float] = {"n": 8, "h": 0.125, "steps": 32, "dt": 0.1}
"""A ladder starts here. The spacing divides a unit length, and the step most spans."""
MAX_RUNS = 10
"""A ladder halves its spacing or its step until it has made this many runs."""
MAX_JUDGED_RUNS = 5
"""Only so many of a ladder's finest runs are judged, since the first may be far too coarse."""
MAX_POINTS = 250_000
"""A ladder ends at a run with more points than this, since the next may have eight times more."""
MAX_TIMEOUT_FRACTION = 1 / 16
"""It also ends at a run that took this much of the time limit, which the next may well pass."""

RunSize = dict[SizeName, float]


def study_code(code: RefinedCode, options: GridOptions, progress: Progress) -> list[Extrapolation]:
    """Run a code at the sizes given, or refine it until its orders settle, and judge the runs."""
    if not options.size:
        return conclude(_climb_ladder(code, options, progress), options)
    sizes = _given_sizes(code, options.size)
    runs = []
    for i, size in enumerate(sizes):
        progress(_label(size), i / len(sizes))
        try:
            runs.append(_run(code, size, options))
        except ProgramFailed as failure:
            raise InputError(str(failure)) from None
    return conclude(_judge(code, runs, sizes, options), options)


def _given_sizes(code: RefinedCode, given: Mapping[str, Sequence[float]]) -> list[RunSize]:
    by_name = {size_name(name): values for name, values in given.items()}
    if set(by_name) != set(code.takes):
        example = " ".join(f"--size {name}=…" for name in code.takes)
        raise InputError(f"size: {code.name} takes {listed(code.takes)}. Give {example}.")
    counts = set(map(len, by_name.values()))
    if len(counts) > 1 or not 2 <= min(counts) <= MAX_GRIDS:
        raise InputError(f"size: give from 2 to {MAX_GRIDS} values, and as many for each name.")
    sizes: list[RunSize] = [{} for _ in range(min(counts))]
    for name in code.takes:
        for size, value in zip(sizes, by_name[name], strict=True):
            if name in ("n", "steps") and value % 1:
                raise InputError(f"size: {name} is {value:g}; give whole numbers.")
            size[name] = int(value) if name in ("n", "steps") else value
    return sizes


def _ladder(code: RefinedCode) -> Iterator[RunSize]:
    for level in range(MAX_RUNS):
        yield {
            name: FIRST_SIZES[name] * 2 ** (level if name in ("n", "steps") else -level)
            for name in code.takes
        }


def _climb_ladder(
    code: RefinedCode, options: GridOptions, progress: Progress
) -> list[Extrapolation]:
    """Refine until the orders settle. Coarse runs that fail, as unstable ones do, are left out."""
    runs: list[GridRun] = []
    sizes: list[RunSize] = []
    failed: list[str] = []
    failure = ""
    findings: list[Extrapolation] = []
    for level, size in enumerate(_ladder(code)):
        progress(_label(size), level / MAX_RUNS)
        started = time.monotonic()
        try:
            run = _run(code, size, options)
        except (ProgramFailed, BlownUp) as error:
            failed.append(_label(size))
            failure = str(error)
            if findings or (isinstance(error, ProgramFailed) and error.stopped):
                break
            runs, sizes = [], []
            continue
        is_slow = time.monotonic() - started > MAX_TIMEOUT_FRACTION * code.timeout
        runs, sizes = [*runs, run][-MAX_JUDGED_RUNS:], [*sizes, size][-MAX_JUDGED_RUNS:]
        if len(runs) < MIN_RUNS:
            continue
        earlier, findings = findings, _judge(code, runs, sizes, options)
        is_large = max(x.values.size for x in run.quantities.values()) > MAX_POINTS
        if is_slow or is_large or _have_settled(earlier, findings):
            break
    if not findings:
        raise InputError(
            f"{code.name} did not give {MIN_RUNS} runs in a row. Choose sizes that suit it with "
            f"--size. The last failure: {failure}"
        )
    note = run_sentences.runs_left_out(failed) if failed else None
    return [replace(each, reading=paragraph([each.reading, note])) for each in findings]


def _have_settled(earlier: Sequence[Extrapolation], findings: Sequence[Extrapolation]) -> bool:
    """Return whether a further run would add little: no order has moved with the last one."""

    def has_settled(before: Extrapolation, now: Extrapolation) -> bool:
        if now.verdict == "flat":
            return True
        if now.order is None or before.order is None or now.outcome == "undecided":
            return False
        if now.outcome == "fail" and len(now.h) < MAX_JUDGED_RUNS:
            return False
        return abs(now.order - before.order) <= order_tolerance(now.order)

    return len(earlier) == len(findings) and all(map(has_settled, earlier, findings))


def _label(size: RunSize) -> str:
    return " and ".join(f"{name} = {value:g}" for name, value in size.items())


def _run(code: RefinedCode, size: RunSize, options: GridOptions) -> GridRun:
    first_axis = "x" if {"n", "h"} & size.keys() and not options.kind else "t"
    source = f"the output of {code.name} with {_label(size)}"
    return read_run(code.call(size), source, options.column, first_axis)


def _judge(
    code: RefinedCode, runs: Sequence[GridRun], sizes: Sequence[RunSize], options: GridOptions
) -> list[Extrapolation]:
    name = code.takes[0]
    sized = replace(options, size={name: [size[name] for size in sizes]})
    findings = study_runs(runs, sized, trusts_points=True)
    note = run_sentences.code_run_at(code.name, [_label(size) for size in sizes])
    return [replace(each, reading=paragraph([note, each.reading])) for each in findings]
