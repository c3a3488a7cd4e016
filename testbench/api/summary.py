"""One run as `testbench solve` gives it: the facts, and the table."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from testbench.base.errors import InputError
from testbench.base.files import check_replaceable, replacing_atomically
from testbench.base.ownership import holds_other_content
from testbench.results.records import COMPLETED
from testbench.results.tables import escape_formula
from testbench.solvers.ode.reference.overrun import describe_overrun
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.run import Run
from testbench.solvers.sde.run import SdeRun
from testbench.solvers.sph.run import SphRun

_FLOAT = rb"(-?(\d+\.\d+|[\d.]+e[+-]\d+|inf)|nan)"
_START_OF_TABLE = rb"\At,[^\n]*\n" + _FLOAT + rb"(," + _FLOAT + rb"?)+\r?\n"
"""A table of ours starts with the column `t`, and a row of numbers as Python prints floats."""


def summary(run: Run | SphRun | SdeRun) -> dict[str, Any]:
    """Return the facts about a run, as `testbench solve --json` prints them."""
    facts = {
        "status": run.status,
        "message": run.message,
        "t": float(run._reached.t[-1] if isinstance(run, Run) else run.t[-1]),
        "final": run.final,
        "events": [],
        "accumulation_time": None,
        "steps": run.steps,
        "evaluations": run.evaluations,
        "seconds": run.seconds,
        "error": run.error,
    }
    if isinstance(run, SdeRun):
        return facts | {"method": run.method, "paths": run.ends.shape[1]}
    if isinstance(run, SphRun):
        return facts | {"method": run.scheme, "particles": run.particles, "lost": run.lost}
    return facts | {
        "events": [event._asdict() for event in run.events],
        "accumulation_time": run.accumulation_time,
        "method": run.method,
        "index": run.index,
        "rejected": run.rejected,
        "jacobians": run.jacobians,
        **(_against_reference(run) if run.status in COMPLETED else {}),
    }


def _against_reference(run: Run) -> dict[str, str]:
    """Return any change to the status and message that only the reference can reveal."""
    if message := describe_overrun(run._case, run._reached):
        return {"status": "failed", "message": message}
    reference = reference_for(run._case)
    if not len(run.t):
        note = "The run reached no time in t_eval, so its error was not measured."
    elif run.error is None:
        note = f"The run's error can't be measured. {reference.source}"
    elif run.error < reference.floor and not reference.exact:
        note = f"The error is beyond the reference, which is good to {reference.error:.0e}."
    elif run.error > 0.5:
        note = "The run's error is as large as the solution, or larger."
        smallest = reference.numerical.scale.min()
        if smallest < 1e-5:
            note += f" A state is as small as {smallest:.0e}; atol must be well below that."
    else:
        return {}
    return {"message": f"{run.message} {note}"}


def check_csv(path: Path) -> None:
    """Refuse a path that can't be written, or that holds anything but an earlier run's table."""
    check_replaceable(path)
    if path.suffix.lower() in (".toml", ".py"):
        raise InputError(f"--csv: {path} could be a case file. Name a .csv.")
    if holds_other_content(path, _START_OF_TABLE):
        raise InputError(f"--csv: {path} is no table of a run. Name another file.")


def write_csv(run: Run | SphRun | SdeRun, path: Path) -> None:
    """Write a run as a table, with every number such that it reads back to the last bit."""
    if isinstance(run, SphRun):
        names, columns = list(run.quantities), np.array(list(run.quantities.values()))
    else:
        names, columns = list(run.final), run.y if isinstance(run, SdeRun) else run._solution.y
    with (
        replacing_atomically(path) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["t", *map(escape_formula, names)])
        rows = np.vstack([run.t, columns]).T
        if isinstance(run, SphRun):  # a dry gauge reads as empty
            rows = np.where(np.isnan(rows), np.array(None), rows)
        writer.writerows(row.tolist() for row in rows)
