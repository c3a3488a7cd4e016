"""Chooses the sizes at which a user's error function is called.

The resolution is doubled until every error has reached its floor, or has settled at its order and
is small. A code that is slightly wrong looks right at first, so cheap runs go on after the order
has settled. Nothing is known beforehand of what a run costs, so its effort is measured, in a unit
that is the same on a slow or busy machine. The clock can only leave a finding undecided.
"""

import math
from collections.abc import Callable
from itertools import pairwise

from testbench.analysis.judge.thresholds import MIN_RUNS
from testbench.contracts import Judgement, MeasureOnly
from testbench.studies.sequences import Errors, judge_error
from testbench.usercode.error_function import Call, Variable

COARSEST: dict[Variable, float] = {"h": 0.25, "n": 4}
"""Halving from here gives steps that divide any whole span, and counts that suit any rule."""
MAX_DOUBLINGS: dict[Variable, int] = {"h": 15, "n": 11}
"""A count ends at 8,192, where a dense matrix still fits in memory, and a step near 1e-5."""
MIN_SETTLED_RUNS = 5
"""An order is not taken as settled on fewer runs, since coarse ones can agree by chance."""
DEEP_FALL = 1e-6
"""A settled error is followed down to this fraction of its first value. Further down, the user's
own reference is as likely to be wrong as the method."""
ROUTINE_EFFORT = 0.25
"""A settled order is followed until a run takes this effort, in a standard machine's seconds."""
UNSETTLED_SHARE_OF_TIMEOUT = 1 / 60
"""An order that has not settled is followed until a run's effort is this share of the timeout."""
MAX_COST_RATIO = 16
"""Doubling the resolution in three dimensions and in time multiplies the cost by this."""
MAX_FAILED_COARSE_RUNS = 9
"""A function that gives no finite error at this many sizes in a row is not going to."""
MAX_FILL_IN_PASSES = 3
"""Sizes are added between those above the floor up to this many times."""
MAX_FILLED_RUNS = 9
"""With this many errors above the floor, more would only crowd them and add noise to the slopes."""
MIN_SPECTRAL_RUNS = 5
"""The shape of a spectral curve is drawn with at least this many errors, where sizes allow."""

CallAt = Callable[[float], Call]


def run_ladder(errors: Errors, call_at: CallAt, coarsest: float | None, timeout: float) -> None:
    """Call the function at sizes that suit it, and put what it gives into `errors`."""
    size = coarsest or COARSEST[errors.variable]
    for doublings in range(MAX_DOUBLINGS[errors.variable] + 1):
        errors.calls[size] = call_at(size)
        if _should_stop(errors, timeout):
            break
        size = size * 2 if errors.variable == "n" else size / 2
        if doublings < MAX_DOUBLINGS[errors.variable] and _expected_seconds(errors) > timeout:
            errors.skipped_for_time = size
            break

    for _ in range(MAX_FILL_IN_PASSES):
        wanted = {size for name in errors.names for size in _sizes_to_add(errors, name)}
        # A user who names the coarsest size may know that the function can't take a coarser one.
        allowed = [size for size in wanted if not coarsest or errors.h(size) < errors.h(coarsest)]
        for size in sorted(set(allowed) - set(errors.calls)):
            errors.calls[size] = call_at(size)


def _should_stop(errors: Errors, timeout: float) -> bool:
    """Return whether a finer run would add nothing, or would cost more than it is worth."""
    finest = errors.sizes[-1]
    if errors.calls[finest].is_too_costly:
        return True
    names = [name for name in errors.names if not isinstance(errors.claim(name), MeasureOnly)]
    names = names or errors.names
    if not any(errors.sequence(name)[0] for name in names):
        return len(errors.calls) >= MAX_FAILED_COARSE_RUNS
    judgements = {name: judge_error(errors, name) for name in names}
    unfinished = [each for name, each in judgements.items() if not _is_finished(errors, name, each)]
    if not unfinished:
        return True

    if any(len(each.levels) < MIN_SETTLED_RUNS and not each.passed for each in unfinished):
        return False
    allowed = ROUTINE_EFFORT
    if not all(each.settled and each.verdict != "stalled" for each in unfinished):
        allowed = max(allowed, UNSETTLED_SHARE_OF_TIMEOUT * timeout)
    errors.stopped_for_effort = _effort_of_finest(errors) > allowed
    return errors.stopped_for_effort


def _effort_of_finest(errors: Errors) -> float:
    """Return the effort that refining has added to a run, without any one pause or compilation."""
    efforts = [errors.calls[size].effort for size in errors.sizes if errors.calls[size].errors]
    if len(efforts) < 2:
        return 0
    return min(efforts[-1], MAX_COST_RATIO * efforts[-2]) - min(efforts)


def _is_finished(errors: Errors, name: str, judgement: Judgement) -> bool:
    """Return whether finer runs have nothing more to show of one error."""
    sizes, sequence = errors.sequence(name)
    levels = judgement.levels
    is_falling = len(sizes) > 1 and 0 < sequence.errors[-1] < sequence.errors[-2]
    if errors.failure(name, errors.sizes[-1]):
        # Runs that overflow on the way to a stable size have errors that grow until they do.
        return is_falling
    if len(sizes) > MIN_RUNS and not any(level.trusted for level in levels[-2:]):
        # Errors of a very small quantity are under any assumed floor, and yet go on falling.
        return not (is_falling and sequence.errors[-2] < sequence.errors[-3])
    is_deep = sequence.errors[-1] <= DEEP_FALL * sequence.first_converging_error
    return judgement.passed and judgement.settled and is_deep and len(sizes) >= MIN_SETTLED_RUNS


def _expected_seconds(errors: Errors) -> float:
    """Return how long the next finer run is likely to take, from how the last two differ."""
    *earlier, last = (errors.calls[size].seconds for size in errors.sizes[-2:])
    if not earlier:  # The first call may have compiled or imported something.
        return 0
    return last * min(last / earlier[0] if earlier[0] else math.inf, MAX_COST_RATIO)


def _sizes_to_add(errors: Errors, name: str) -> list[float]:
    """Return sizes among those above the floor, if a fast fall has left too few of them."""
    sizes, sequence = errors.sequence(name)
    judgement = judge_error(errors, name)
    if not sizes or judgement.levels[-1].trusted:
        return []
    above = [size for size, level in zip(sizes, judgement.levels, strict=True) if level.trusted]
    is_decided = judgement.outcome != "undecided" and judgement.rates
    if len(above) >= MAX_FILLED_RUNS or (is_decided and judgement.verdict != "spectral"):
        return []
    if is_decided and len(above) >= MIN_SPECTRAL_RUNS:
        return []
    if not above and sequence.errors.any() and len(sizes) > MIN_SETTLED_RUNS:
        return []

    # Counts and reciprocal steps are both resolutions, which double from one size to the next.
    resolutions = [1 / errors.h(size) for size in sizes]
    last_above = sizes.index(above[-1]) if above else len(sizes) - 2
    near_floor = resolutions[max(0, last_above + 1 - MIN_RUNS) : last_above + 2]
    between = [(coarse + fine) / 2 for coarse, fine in pairwise(near_floor)]
    is_short = len(above) < MIN_SPECTRAL_RUNS
    if is_short and resolutions[0] >= 2 and sizes[0] == errors.sizes[0]:
        between.append(resolutions[0] / 2)
    if errors.variable == "h":
        return [1 / resolution for resolution in between]
    counts = [round(count) for count in between if math.isclose(count, round(count))]
    # Many rules need an even count, so odd ones are a last resort.
    even = [count for count in counts if count % 2 == 0 and count not in errors.calls]
    return list(even or (counts if len(above) <= MIN_RUNS else []))
