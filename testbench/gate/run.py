"""The gate as a whole: which layers a request calls for, and running them."""

from pathlib import Path
from typing import TYPE_CHECKING

from testbench.base.errors import InputError, require_positive
from testbench.base.progress import Progress, portion
from testbench.gate import accept
from testbench.gate.build import BuildFailed, build
from testbench.gate.checks import Outcome
from testbench.gate.settings import Settings
from testbench.gate.timing import git
from testbench.gate.timing.layer import Comparison

if TYPE_CHECKING:
    from testbench.gate.recipe import GateRecipe

DEFAULT_RECIPE = Path("reports/gate.toml")
BEFORE_TIMING = 0.4
"""The part of the progress bar that accuracy and work take."""


def check(name: str | None, given: Settings, progress: Progress) -> Outcome:
    require_positive("--threshold", given.threshold)
    require_positive("--timeout", given.timeout)
    for_times = given.benchmarks, given.commands, given.threshold, given.timeout
    recipe = (
        _recipe(name)
        if name or _default_recipe() or not (given.against or any(for_times))
        else None
    )
    settings = given.over(recipe.settings) if recipe else given
    if any(for_times) and not settings.against:
        raise InputError(
            "--benchmarks, --command, --threshold and --timeout are for times, which are compared "
            "with a commit's. Add --against GIT_REF."
        )
    comparison = Comparison(settings) if settings.against else None
    outcome, share = Outcome([]), BEFORE_TIMING if comparison else 1
    if recipe and (recipe.file.cases or recipe.baseline.exists() or not comparison):
        from testbench.gate import against_baseline

        try:
            _build_in_place(settings, progress)
        except BuildFailed as error:
            return Outcome([error.check("accuracy")])
        outcome = against_baseline.check(recipe, portion(progress, 0, share))
    if comparison:
        outcome += comparison.run(portion(progress, share if outcome.checks else 0, 1))
    return _accepted(outcome, given, settings, comparison)


def update(name: str | None, given: Settings, progress: Progress) -> Outcome:
    from testbench.gate import against_baseline

    recipe = _recipe(name)
    try:
        _build_in_place(given.over(recipe.settings), progress)
    except BuildFailed as error:
        raise InputError(f"build: {error} Its last lines:\n{error.log}") from None
    return against_baseline.update(recipe, progress)


def _build_in_place(settings: Settings, progress: Progress) -> None:
    """A recipe's programs and modules are run where they lie."""
    if settings.build:
        progress("building the working tree", 0)
        build(settings.build, "the working tree", git.outside_hook())


def _accepted(
    outcome: Outcome, given: Settings, settings: Settings, comparison: Comparison | None
) -> Outcome:
    """A trailer holds against the commits that came before it, and no others."""
    stated = [
        accept.Acceptance(text, "--accept" if text in given.accept else "the recipe")
        for text in settings.accept
    ]
    since: dict[str | None, list[accept.Acceptance]] = {}
    for base in comparison.bases if comparison else ():
        since[base.ref] = accept.trailers(base.commit)
    since[None] = min(since.values(), key=len) if since else accept.trailers_of_head()
    accept.warn_of_strays(outcome.checks, stated + since[None])
    checks = []
    for ref in dict.fromkeys(each.against for each in outcome.checks):
        checks += accept.accepting(
            [x for x in outcome.checks if x.against == ref], stated + since[ref]
        )
    meant = [x for x in checks if x.result == "fail" and x.layer == "time" and not x.broken]
    mend = (
        "To let through a change of time that is meant, give --accept NAME, or end a commit's "
        "message with `Gate-Accept: NAME reason`."
    )
    return Outcome(checks, outcome.notes + [mend] * bool(meant))


def _recipe(name: str | None) -> "GateRecipe":
    from testbench.gate.recipe import load_gate_recipe  # timing alone need not wait for numba

    if found := name or _default_recipe():
        return load_gate_recipe(str(found))
    raise InputError(
        f"{DEFAULT_RECIPE}: does not exist. Give a RECIPE, or write that file with a line such as "
        'cases = ["my-case.toml"]. To time benchmarks only, give --against GIT_REF.'
    )


def _default_recipe() -> Path | None:
    """From here, or from a folder above within the same repository."""
    here = Path.cwd().resolve()
    depth = len(here.relative_to(git.root_of(here) or here).parts)
    places = (Path(*[".."] * up) / DEFAULT_RECIPE for up in range(depth + 1))
    return next(filter(Path.exists, places), None)
