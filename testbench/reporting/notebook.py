"""Findings and exhibits as HTML for a Jupyter notebook."""

import uuid
from collections.abc import Sequence

from testbench.reporting.content.outline import compose_excerpt
from testbench.reporting.formats.html import to_fragment
from testbench.reporting.formats.rendering import render
from testbench.results.exhibits import Exhibit
from testbench.results.records import Convergence, Drift, Stability

Displayable = Convergence | Stability | Drift | Exhibit


def to_html(records: Displayable | Sequence[Displayable]) -> str:
    """Return the report's tables and figures for these records, as self-contained HTML."""
    document = compose_excerpt(list(records) if isinstance(records, Sequence) else [records])
    return to_fragment(render(document, id_prefix=uuid.uuid4().hex))
