"""The gate as a whole: which layers a request calls for, and running them."""

from pathlib import Path

from testbench.base.errors import InputError, require_positive
from testbench.base.progress import Progress, portion
from testbench.gate.checks import Outcome
from testbench.gate.timing.layer import DEFAULT_THRESHOLD, Comparison

DEFAULT_RECIPE = Path("reports/gate.toml")


def check(
    name: str | None,
    against: str | None,
    benchmarks: Path | None,
    threshold: float | None,
    progress: Progress,
) -> Outcome:
    require_positive("--threshold", threshold)
    if against is not None and name is None and not _default_recipe():
        return Comparison(against, benchmarks, threshold or DEFAULT_THRESHOLD).run(progress)

    from testbench.gate import against_baseline  # timing alone need not wait for numba
    from testbench.gate.recipe import load_gate_recipe

    recipe = load_gate_recipe(_recipe(name))
    if against is None:
        return against_baseline.check(recipe, progress)
    threshold = threshold or recipe.slowdown or DEFAULT_THRESHOLD
    comparison = Comparison(against, benchmarks or recipe.benchmarks, threshold)
    counted = against_baseline.check(recipe, portion(progress, 0, 0.4))
    timed = comparison.run(portion(progress, 0.4, 1))
    return Outcome(counted.checks + timed.checks, counted.notes + timed.notes)


def update(name: str | None, progress: Progress) -> Outcome:
    from testbench.gate import against_baseline
    from testbench.gate.recipe import load_gate_recipe

    return against_baseline.update(load_gate_recipe(_recipe(name)), progress)


def _recipe(name: str | None) -> str:
    if found := name or _default_recipe():
        return str(found)
    raise InputError(
        f"{DEFAULT_RECIPE}: does not exist. Give a RECIPE, or write that file with a line such as "
        'cases = ["my-case.toml"]. To time benchmarks only, give --against GIT_REF.'
    )


def _default_recipe() -> Path | None:
    """From here, or from a folder above within the same repository."""
    folders = [Path.cwd(), *Path.cwd().parents]
    depth = next((i for i, each in enumerate(folders) if (each / ".git").exists()), 0)
    places = (Path(*[".."] * up) / DEFAULT_RECIPE for up in range(depth + 1))
    return next(filter(Path.exists, places), None)
