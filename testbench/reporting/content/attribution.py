"""Which method each curve and panel of a figure shows, so that the picker can hide the others."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from testbench.reporting.document import Figure
from testbench.reporting.figures.plots import ParticlePlot, Plot, methods_in


def attribute_to_methods(figure: Figure, methods: Sequence[str]) -> Figure:
    """Return the figure with the `method` of its curves and panels filled in.

    A curve shows the method that its label names, and a panel without such curves the one that its
    title names. If no panel names any, all of them show the one that the caption names.
    """
    panels = [_attribute_panel(panel, methods) for panel in figure.panels]
    if not any(map(methods_in, panels)):
        method = method_named_in(figure.caption, methods)
        panels = [replace(panel, method=method) for panel in panels]
    return replace(figure, panels=cast("list[Plot] | list[ParticlePlot]", panels))


def _attribute_panel(panel: Plot | ParticlePlot, methods: Sequence[str]) -> Plot | ParticlePlot:
    if isinstance(panel, ParticlePlot):
        return replace(panel, method=method_named_in(panel.snapshot.title, methods))
    curves = [
        replace(curve, method=curve.method or method_named_in(curve.label, methods))
        for curve in panel.curves
    ]
    if any(curve.method for curve in curves):
        return replace(panel, curves=curves)
    return replace(panel, method=method_named_in(panel.title, methods))


def method_named_in(text: str, methods: Sequence[str]) -> str | None:
    """Return the one method whose whole name is in the text, or None if there is not just one."""
    # The longest name is tried first, so that "solve (2)" is not taken for "solve".
    names = "|".join(map(re.escape, sorted(methods, key=len, reverse=True)))
    found = set(re.findall(rf"(?<![\w-])(?:{names})(?![\w-])", text)) & set(methods)
    return found.pop() if len(found) == 1 else None
