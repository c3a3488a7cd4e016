"""Writes results as tidy CSV tables, with a row for each observation and all of its digits."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from testbench.results.exhibits import Chart, Panel, Particles, Statement, Table
from testbench.results.records import CaseResult, Results

Rows = Iterator[Sequence[object]]
CURVES = "curves.csv"


def escape_formula(text: str) -> str:
    """Return text that a spreadsheet will show and not run, with an apostrophe before a formula."""
    text = text.encode(errors="replace").decode()
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text


def to_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return the text of a CSV file that is safe to open in a spreadsheet."""
    # Without the byte-order mark, Excel reads UTF-8 as a local code page.
    text = io.StringIO()
    text.write("\ufeff")
    writer = csv.writer(text)
    writer.writerow(map(escape_formula, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _csv_cell(value: object) -> object:
    """Return a value as it is written: a float in full, or empty if it is not finite."""
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else ""
    return escape_formula(value) if isinstance(value, str) else value


def _read_fields(record: object, names: str) -> list[object]:
    """Return a record's fields, whose `names` are separated by spaces."""
    return [getattr(record, name) for name in names.split()]


def _record_rows(records: Iterable[object], columns: str) -> Rows:
    return (_read_fields(record, columns) for record in records)


_CONVERGENCE_COLUMNS = (
    "method refined verdict passed order uncertainty expected_order norm message "
    "outcome reason claimed_by worst_ratio field lost_at term factor next_run id"
)
_LEVEL_COLUMNS = (
    "h error used trusted steps evaluations seconds spread events event_error reason code"
)
_STABILITY_COLUMNS = (
    "method verdict passed critical_dt predicted_dt agrees message outcome reason "
    "set_by linear_verdict linear_dt accurate_dt id"
)
_DRIFT_COLUMNS = (
    "method invariant verdict passed max_deviation drift rate scale dt dt_exponent "
    "phase_error amplitude_error message outcome reason id"
)
_COST_COLUMNS = "method evaluations seconds spread bound"
_ESTIMATE_COLUMNS = "method quantity value uncertainty unit message"
_STATEMENT_COLUMNS = "title passed message outcome reason"


def _level_rows(case: CaseResult) -> Rows:
    """Yield a row for each run of each ladder."""
    for finding in case.convergence:
        ladders = (finding.refined, finding.levels), ("tolerance", finding.tolerances)
        for refined, levels in ladders:
            for level in levels:
                fields = _read_fields(level, _LEVEL_COLUMNS)
                yield [finding.method, refined, *fields, finding.component]


def _cost_rows(case: CaseResult) -> Rows:
    if case.cheapest:
        yield from (
            [case.cheapest.target, *_read_fields(cost, _COST_COLUMNS)]
            for cost in case.cheapest.costs
        )


def _statement_rows(case: CaseResult) -> Rows:
    for exhibit in (*case.solution, *case.evidence):
        if isinstance(exhibit, Statement):
            yield _read_fields(exhibit, _STATEMENT_COLUMNS)


def _curve_rows(case: CaseResult) -> Rows:
    """Yield a row for each point of each chart, growth curve, stability region and deviation."""
    panels = []
    for exhibit in (*case.solution, *case.exhibits):
        if isinstance(exhibit, Chart):
            panels += exhibit.panels
    for limit in case.stability:
        panels.append(Panel("dt", "log10 growth", limit.growth, f"growth: {limit.method}"))
        if limit.boundary:
            panels.append(Panel("Re λ·dt", "Im λ·dt", [limit.boundary], f"region: {limit.method}"))
    for finding in case.energy:
        if finding.deviation:
            title = f"{finding.invariant}: {finding.method}"
            panels.append(Panel("t", "deviation", [finding.deviation], title))
    for panel in panels:
        for curve in panel.series:
            labels = [panel.title, panel.x_label, panel.y_label, curve.label, curve.role]
            spread = curve.spread or [None] * len(curve.x)
            yield from ([*labels, *row] for row in zip(curve.x, curve.y, spread, strict=False))


def _map_rows(case: CaseResult) -> Rows:
    """Yield a row for each patch of each map. Particles are too many, and stay in the JSON."""
    for exhibit in (*case.solution, *case.exhibits):
        if isinstance(exhibit, Particles):
            figure = exhibit.caption.partition(". ")[0]
            for panel in (snapshot for snapshot in exhibit.snapshots if snapshot.cell):
                for point in zip(panel.x, panel.y, panel.values, strict=True):
                    yield [figure, panel.title, exhibit.quantity, *point]


def _table_cell_rows(case: CaseResult) -> Rows:
    """Yield a row for each cell of each table among the exhibits."""
    for table in (*case.solution, *case.exhibits):
        if isinstance(table, Table):
            for number, row in enumerate(table.rows, 1):
                for column, value in zip(table.columns, row, strict=False):
                    yield [table.caption, number, column, value]


TABLES: dict[str, tuple[str, Callable[[CaseResult], Rows]]] = {
    "convergence.csv": (
        _CONVERGENCE_COLUMNS,
        lambda case: _record_rows(case.convergence, _CONVERGENCE_COLUMNS),
    ),
    "levels.csv": (f"method refined {_LEVEL_COLUMNS} of", _level_rows),
    "stability.csv": (
        _STABILITY_COLUMNS,
        lambda case: _record_rows(case.stability, _STABILITY_COLUMNS),
    ),
    "energy.csv": (_DRIFT_COLUMNS, lambda case: _record_rows(case.energy, _DRIFT_COLUMNS)),
    "costs.csv": (f"target {_COST_COLUMNS}", _cost_rows),
    "estimates.csv": (
        _ESTIMATE_COLUMNS,
        lambda case: _record_rows(case.estimates, _ESTIMATE_COLUMNS),
    ),
    "findings.csv": (_STATEMENT_COLUMNS, _statement_rows),
    CURVES: ("panel x_label y_label series role x y spread", _curve_rows),
    "maps.csv": ("figure panel quantity x y value", _map_rows),
    "tables.csv": ("table row column value", _table_cell_rows),
}
"""Each file's columns after `case`, and its rows for one case."""


def csv_tables(results: Results) -> dict[str, str]:
    """Return the text of every table, by file name."""
    return {
        name: to_csv(
            ["case", *columns.split()],
            ([case.name, *row] for case in results.cases for row in rows(case)),
        )
        for name, (columns, rows) in TABLES.items()
    }
