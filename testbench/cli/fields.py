"""Findings on fields, for a terminal."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import click

from testbench.cli.output import print_paragraph, print_table

if TYPE_CHECKING:
    from testbench.results.records import Convergence


def show_fields(found: Sequence["Convergence"]) -> None:
    """Print, for each field and axis, the errors in every norm and the worst finding."""
    from testbench.results.findings import worst_finding
    from testbench.sentences.fields import each_sentence_once

    readings = []
    first_field_by_message: dict[str, str | None] = {}
    for (field, refined), group in groupby(found, lambda each: (each.field, each.refined)):
        norms, axis = list(group), "space" if refined == "spacing" else "time"
        errors = [{level.h: level.error for level in each.levels} for each in norms]
        rows: list[list[str | None]] = [
            [f"{h:.5g}", *(None if x.get(h) is None else f"{x[h]:.3e}" for x in errors)]
            for h in sorted(set().union(*errors), reverse=True)
        ]
        rows.append(["order", *(None if x.order is None else f"{x.order:.2f}" for x in norms)])
        rows.append(["outcome", *(x.outcome for x in norms)])
        headings = [f"nodal {x.norm}" if "nodal" in x.limits else x.norm for x in norms]
        print_table([refined, *headings], rows)
        worst = worst_finding(norms[::-1])
        first_field = first_field_by_message.setdefault(worst.message, field)
        message = worst.message if first_field == field else f"The same as for {first_field}."
        print_paragraph(f"\n{field} in {axis}: {worst.verdict}. {worst.norm}: {message}")
        if worst.worst_at and not worst.passed:
            place = ", ".join(f"{name} = {x:.4g}" for name, x in worst.worst_at.items())
            click.echo(f"The error is largest at {place}.")
        click.echo()
        readings.append(max(norms, key=lambda x: (x.norm == "H1", x.norm == "L2")).reading)
    print_paragraph(each_sentence_once(readings))
