"""Grouping a sparse Jacobian's columns, so that one evaluation serves many of them."""

from testbench.base.arrays import Ints
from testbench.solvers.ode.compiled.primitives import entry


@entry
def colour(
    starts: Ints, rows: Ints, row_starts: Ints, columns: Ints, barred: Ints, out: Ints
) -> None:
    """Give each column the first colour that no column sharing a row with it has.

    That is Curtis, Powell and Reid's rule (1974). The pattern is given by columns and by rows.
    `barred` and `out` start at -1.
    """
    for j in range(len(out)):
        for i in rows[starts[j] : starts[j + 1]]:
            for other in columns[row_starts[i] : row_starts[i + 1]]:
                if other < j:
                    barred[out[other]] = j
        out[j] = 0
        while barred[out[j]] == j:
            out[j] += 1
