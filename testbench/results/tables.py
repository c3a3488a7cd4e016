"""Results as tidy CSV tables: a row an observation, every number at full precision."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from testbench.results.exhibits import Chart, Panel, Statement, Table
from testbench.results.records import CaseResult, Results

Rows = Iterator[Sequence[object]]
CURVES = "curves.csv"


def inert(text: str) -> str:
    """Text that a spreadsheet will show and not run: an apostrophe goes before a formula."""
    text = text.encode(errors="replace").decode()
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text


def to_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    # Without the byte-order mark, Excel reads UTF-8 as a local code page.
    text = io.StringIO()
    text.write("\ufeff")
    writer = csv.writer(text)
    writer.writerow(map(inert, columns))
    writer.writerows(map(_field, row) for row in rows)
    return text.getvalue()


def _field(value: object) -> object:
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else ""
    return inert(value) if isinstance(value, str) else value


def _values(record: object, names: str) -> list[object]:
    return [getattr(record, name) for name in names.split()]


_ORDER = "method refined verdict passed order uncertainty expected_order norm message"
_ORDER += " outcome reason claimed_by worst_ratio field lost_at term factor next_run id"
_LEVEL = "h error used trusted steps evaluations seconds spread events event_error reason code"
_STABILITY = "method verdict passed critical_dt predicted_dt agrees message outcome reason"
_STABILITY += " set_by linear_verdict linear_dt accurate_dt id"
_DRIFT = (
    "method invariant verdict passed max_deviation drift rate scale dt dt_exponent "
    "phase_error amplitude_error message outcome reason id"
)
_COST = "method evaluations seconds spread bound"
_ESTIMATE = "method quantity value uncertainty unit message"
_FINDING = "title passed message outcome reason"


def _levels(case: CaseResult) -> Rows:
    for study in case.convergence:
        for refined, ladder in ((study.refined, study.levels), ("tolerance", study.tolerances)):
            yield from ([study.method, refined, *_values(x, _LEVEL), study.part] for x in ladder)


def _costs(case: CaseResult) -> Rows:
    if case.cheapest:
        yield from ([case.cheapest.target, *_values(cost, _COST)] for cost in case.cheapest.costs)


def _findings(case: CaseResult) -> Rows:
    for exhibit in (*case.solution, *case.evidence):
        if isinstance(exhibit, Statement):
            yield _values(exhibit, _FINDING)


def _curves(case: CaseResult) -> Rows:
    panels = [p for x in (*case.solution, *case.exhibits) if isinstance(x, Chart) for p in x.panels]
    panels += [Panel("dt", "log10 growth", x.growth, f"growth: {x.method}") for x in case.stability]
    panels += [
        Panel("t", "deviation", [x.deviation], f"{x.invariant}: {x.method}")
        for x in case.energy
        if x.deviation
    ]
    for panel in panels:
        for each in panel.series:
            labels = [panel.title, panel.x_label, panel.y_label, each.label, each.role]
            spread = each.spread or [None] * len(each.x)
            yield from ([*labels, *row] for row in zip(each.x, each.y, spread, strict=False))


def _cells(case: CaseResult) -> Rows:
    for table in (*case.solution, *case.exhibits):
        if isinstance(table, Table):
            for number, row in enumerate(table.rows, 1):
                for column, value in zip(table.columns, row, strict=False):
                    yield [table.caption, number, column, value]


TABLES: dict[str, tuple[str, Callable[[CaseResult], Rows]]] = {
    "convergence.csv": (_ORDER, lambda case: (_values(x, _ORDER) for x in case.convergence)),
    "levels.csv": (f"method refined {_LEVEL} of", _levels),
    "stability.csv": (_STABILITY, lambda case: (_values(x, _STABILITY) for x in case.stability)),
    "energy.csv": (_DRIFT, lambda case: (_values(x, _DRIFT) for x in case.energy)),
    "costs.csv": (f"target {_COST}", _costs),
    "estimates.csv": (_ESTIMATE, lambda case: (_values(x, _ESTIMATE) for x in case.estimates)),
    "findings.csv": (_FINDING, _findings),
    CURVES: ("panel x_label y_label series role x y spread", _curves),
    "tables.csv": ("table row column value", _cells),
}
"""Each file's columns after `case`, and its rows for one case."""


def csv_tables(results: Results) -> dict[str, str]:
    """The text of every table, by file name."""
    return {
        name: to_csv(
            ["case", *columns.split()],
            ([case.name, *row] for case in results.cases for row in rows(case)),
        )
        for name, (columns, rows) in TABLES.items()
    }
