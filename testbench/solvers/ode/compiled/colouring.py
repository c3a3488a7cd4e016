"""Groups a sparse Jacobian's columns, so that one evaluation serves many of them."""

from testbench.base.arrays import Ints
from testbench.solvers.ode.compiled.primitives import entry


@entry
def colour(
    column_starts: Ints, rows: Ints, row_starts: Ints, columns: Ints, barred: Ints, colours: Ints
) -> None:
    """Give each column the first colour that no column sharing a row with it has.

    That is Curtis, Powell and Reid's rule (1974). The pattern is given by columns and by rows.
    `barred` and `colours` start at -1; `barred[c] == j` means that column j can't have colour c.
    """
    for j in range(len(colours)):
        for i in rows[column_starts[j] : column_starts[j + 1]]:
            for other in columns[row_starts[i] : row_starts[i + 1]]:
                if other < j:
                    barred[colours[other]] = j
        colours[j] = 0
        while barred[colours[j]] == j:
            colours[j] += 1
