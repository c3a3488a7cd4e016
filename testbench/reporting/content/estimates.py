"""The best values of quantities that have no exact answer, for page one."""

import math
from collections.abc import Iterator, Sequence

from testbench.reporting.content.case_view import CaseView, group_by
from testbench.reporting.document import Block, Heading, Paragraph, Text
from testbench.reporting.wording import list_all
from testbench.results.records import Estimate


def estimates_section(views: Sequence[CaseView]) -> Iterator[Block]:
    """Yield an item for each case and method that has estimates."""
    if any(view.case.estimates for view in views):
        yield Heading("Best values", "estimates")
    for view in views:
        by_method = group_by(view.case.estimates, lambda estimate: estimate.method)
        for method, estimates in by_method.items():
            name = Text(f"{view.case.name}, {method}", link=f"{view.slug}-evidence", strong=True)
            values = list_all([_format_estimate(estimate) for estimate in estimates])
            text = f": mean {values}. Each uncertainty covers the spacing and the flow's chaos."
            yield Paragraph([name, Text(text)], is_list_item=True)


def _format_estimate(estimate: Estimate) -> str:
    """Return "name value ± uncertainty unit", rounded at the uncertainty's second digit."""
    decimals = 1 - math.floor(math.log10(estimate.uncertainty)) if estimate.uncertainty else 6
    value = f"{round(estimate.value, decimals):.12g}"
    uncertainty = f"{round(estimate.uncertainty, decimals):.12g}"
    amount = "\u00a0".join(filter(None, [value, "±", uncertainty, estimate.unit]))
    return f"{estimate.quantity.replace('_', ' ')} {amount}"
