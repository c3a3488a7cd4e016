"""The best values of quantities that have no exact answer, for page one."""

import math
from collections.abc import Iterator, Sequence

from testbench.reporting.content.subject import Subject
from testbench.reporting.document import Block, Heading, Paragraph, Text
from testbench.reporting.wording import listed
from testbench.results.records import Estimate


def estimates_section(subjects: Sequence[Subject]) -> Iterator[Block]:
    if any(subject.case.estimates for subject in subjects):
        yield Heading("Best values", "estimates")
    for subject in subjects:
        for method in dict.fromkeys(each.method for each in subject.case.estimates):
            values = [_worded(each) for each in subject.case.estimates if each.method == method]
            name = f"{subject.case.name}, {method}"
            where = Text(name, link=f"{subject.slug}-evidence", strong=True)
            said = f": mean {listed(values)}. Each band takes in the spacing and the chaos."
            yield Paragraph([where, Text(said)], item=True)


def _worded(found: Estimate) -> str:
    """The value is given as far as the second digit of its uncertainty."""
    places = 1 - math.floor(math.log10(found.uncertainty)) if found.uncertainty else 6
    value, band = (f"{round(x, places):.12g}" for x in (found.value, found.uncertainty))
    figure = "\u00a0".join(filter(None, [value, "±", band, found.unit]))
    return f"{found.quantity.replace('_', ' ')} {figure}"
