"""Results that draw themselves in Jupyter."""

import uuid
from collections.abc import Sequence

from testbench.reporting.content.outline import excerpt
from testbench.reporting.formats.html import to_fragment
from testbench.reporting.formats.rendering import render
from testbench.results.exhibits import Exhibit
from testbench.results.records import Convergence, Drift, Stability

Shown = Convergence | Stability | Drift | Exhibit


def to_html(records: Shown | Sequence[Shown]) -> str:
    """The report's tables and figures for these records, as a self-contained piece of HTML."""
    document = excerpt(list(records) if isinstance(records, Sequence) else [records])
    return to_fragment(render(document, prefix=uuid.uuid4().hex))
