"""The size h of each run's grid: as the user gave it, as the run states it, or from its points."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from testbench.analysis.runs.lattice import Lattice
from testbench.analysis.runs.layouts import Layouts, grid_sizes, unrefined_axes
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.readers.grids import MAX_SIZE_RATIO
from testbench.readers.roles import CELL_COUNT_NAME, SPACING_NAME, name_key
from testbench.readers.runs.reader import GridRun
from testbench.sentences import grid_runs as run_sentences
from testbench.sentences.phrases import paragraph
from testbench.studies.grids.options import GridOptions

MIN_REFINEMENT = 1.05
"""Grids whose points are closer in size than this are two meshes of one size."""


class Sizes(NamedTuple):
    """The sizes of the grids, in the order of the runs."""

    h: Floats
    cells: list[int]
    """The number of cells or points, if that is known."""
    reading: str
    from_points: bool = False
    """Whether the runs' points are taken to be their grids, and not just samples."""


def find_sizes(
    runs: Sequence[GridRun],
    layouts: Layouts | None,
    axes: Sequence[str],
    options: GridOptions,
    trusts_points: bool,
) -> Sizes:
    """Return the grids' sizes, or raise InputError if nothing tells them, or they are not refined.

    With `trusts_points`, points that are refined overrule the sizes that were given. A code that is
    given n may make n cells or n points of it.
    """
    own = _sizes_of_points(layouts, axes) if layouts else None
    refined = own if own and _closest_pair(own.h)[0] >= MIN_REFINEMENT else None
    if refined and (trusts_points or (not options.size and axes != ["t"])):
        return refined
    stated = {
        name: [run.sizes[name] for run in runs]
        for name in runs[0].sizes
        if len({run.sizes.get(name) for run in runs} - {None}) == len(runs)
    }
    if given := options.size or stated:
        sizes = _given_sizes(given, len(runs), refined, len(axes), options.dimensions)
        if refined and axes != ["t"] and (np.argsort(sizes.h) != np.argsort(refined.h)).any():
            raise InputError(
                f"size: is in another order than the runs, whose points make "
                f"{runs[int(refined.h.argmin())].source} the finest. Correct the order."
            )
        return sizes
    if refined:
        return refined
    if own is None:
        cause = "the runs are histories or single values, which do not tell the grids' sizes."
        if runs[0].varies_in == "time" and not options.kind:
            cause = paragraph([cause, run_sentences.how_to_read_otherwise("history")])
    else:
        _, i, j = _closest_pair(own.h)
        cause = (
            f"{runs[i].source} and {runs[j].source} have as fine a grid, so by their points the "
            "runs are not refined. They may be only sampled alike."
        )
    raise InputError(
        f"{cause} Give the sizes in the order of the runs, as in --size cells=1152,4608,18432, "
        "--size h=0.1,0.05,0.025 or --size dt=0.04,0.02,0.01."
    )


def _closest_pair(h: Floats) -> tuple[float, int, int]:
    """Return the smallest ratio between two grids, and which they are."""
    order = np.argsort(h, kind="stable")
    ratios = h[order][1:] / h[order][:-1]
    i = int(ratios.argmin())
    return float(ratios[i]), int(order[i]), int(order[i + 1])


def _sizes_of_points(layouts: Layouts, axes: Sequence[str]) -> Sizes:
    cells = [round(math.prod(x.cells)) if isinstance(x, Lattice) else x.count for x in layouts]
    sentences = [run_sentences.sizes_from_points(len(axes))]
    if unrefined := unrefined_axes(layouts):
        sentences.append(run_sentences.not_refined_along([axes[i] for i in unrefined]))
    cells = [] if axes == ["t"] else cells
    return Sizes(grid_sizes(layouts), cells, paragraph(sentences), from_points=True)


def _given_sizes(
    given: Mapping[str, Sequence[float]],
    count: int,
    own: Sizes | None,
    axis_count: int,
    dimensions: int | None,
) -> Sizes:
    """Return the sizes under the first name that is given. `own` are those of the points."""
    name, values = next(iter(given.items()))
    if len(values) != count:
        raise InputError(f"size: has {len(values)} values for {count} runs. Give one for each.")
    sizes = np.array(values, float)
    if sizes.max() / MAX_SIZE_RATIO > sizes.min():
        raise InputError(f"size: its values span over {MAX_SIZE_RATIO:g} times. Correct them.")
    cells = own.cells if own else []
    if SPACING_NAME.fullmatch(name_key(name)):
        return Sizes(sizes, cells, run_sentences.sizes_given(name, None))
    if not (CELL_COUNT_NAME.fullmatch(name_key(name)) or (name == "N" and dimensions)):
        return Sizes(1 / sizes, cells, run_sentences.sizes_given(name, 1))
    if dimensions is None and own:
        dimensions = round(np.ptp(np.log(sizes)) / np.ptp(np.log(own.h)))
    elif dimensions is None and axis_count > 1:
        dimensions = axis_count
    if dimensions is None or dimensions not in (1, 2, 3):
        raise InputError(
            f"size: '{name}' counts cells, so h depends on the dimensions. Add --dimensions 2 or 3."
        )
    reading = run_sentences.sizes_given(name, dimensions)
    return Sizes(sizes ** (-1 / dimensions), [round(size) for size in sizes], reading)
