"""The gate's entry points, which decide what layers a request calls for and run them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from testbench.base.errors import InputError, require_positive
from testbench.base.progress import Progress, sub_progress
from testbench.base.redaction import Redactor
from testbench.gate import accept
from testbench.gate.build import BuildFailed, run_build
from testbench.gate.checks import GateReport
from testbench.gate.settings import Settings
from testbench.gate.timing import git, history
from testbench.gate.timing.layer import TimeLayer
from testbench.sentences import timing as timing_sentences

if TYPE_CHECKING:
    from testbench.gate.recipe import GateRecipe

DEFAULT_RECIPE = Path("reports/gate.toml")
"""The recipe that is used if none is given."""
BASELINE_PROGRESS_FRACTION = 0.4
"""Accuracy and work take this fraction of the progress bar, if time is measured too."""


def check(recipe_name: str | None, options: Settings, progress: Progress) -> GateReport:
    """Run the gate. `options` are the command line's, which override the recipe's."""
    require_positive("--threshold", options.threshold)
    require_positive("--timeout", options.timeout)
    has_timing_options = any(
        [options.benchmarks, options.commands, options.threshold, options.timeout]
    )
    recipe = None
    if recipe_name or _find_default_recipe() or not (options.against or has_timing_options):
        recipe = _load_recipe(recipe_name)
    settings = options.with_defaults(recipe.settings) if recipe else options
    if has_timing_options and not settings.against:
        raise InputError(
            "--benchmarks, --command, --threshold and --timeout are for times, which are compared "
            "with a commit's. Add --against GIT_REF."
        )
    return _run_redacted(partial(_run_layers, recipe, options, settings), settings, progress)


def _run_redacted(
    work: Callable[[Progress], GateReport], settings: Settings, progress: Progress
) -> GateReport:
    """Do the work, and keep the commands' secrets out of its progress, errors and report."""
    redactor = Redactor(settings.command_lines)
    try:
        report = work(lambda label, done: progress(redactor.text(label), done))
    except InputError as error:
        raise InputError(redactor.text(str(error))) from None
    return report.redacted(redactor)


def _run_layers(
    recipe: "GateRecipe | None", options: Settings, settings: Settings, progress: Progress
) -> GateReport:
    """Check what the recipe lists against its baseline, and times against each commit."""
    time_layer = TimeLayer(settings) if settings.against else None
    baseline_share = BASELINE_PROGRESS_FRACTION if time_layer else 1
    report = GateReport([])
    if recipe and (recipe.file.cases or recipe.baseline.exists() or not time_layer):
        from testbench.gate import against_baseline

        try:
            _build_in_place(settings, progress)
        except BuildFailed as error:
            return GateReport([error.as_check("accuracy")])
        report = against_baseline.check(recipe, sub_progress(progress, 0, baseline_share))
    if time_layer:
        report += time_layer.run(sub_progress(progress, baseline_share if report.checks else 0, 1))
    return _apply_acceptances(report, options, settings, time_layer)


def update(recipe_name: str | None, options: Settings, progress: Progress) -> GateReport:
    """Build the project, write the recipe's baseline anew, and report what changed."""
    recipe = _load_recipe(recipe_name)
    settings = options.with_defaults(recipe.settings)
    return _run_redacted(partial(_build_and_update, recipe, settings), settings, progress)


def _build_and_update(recipe: "GateRecipe", settings: Settings, progress: Progress) -> GateReport:
    from testbench.gate import against_baseline

    try:
        _build_in_place(settings, progress)
    except BuildFailed as error:
        raise InputError(f"build: {error} The end of the build's log:\n{error.log}") from None
    return against_baseline.update(recipe, progress)


def _build_in_place(settings: Settings, progress: Progress) -> None:
    """Build the working tree itself, since a recipe's programs and modules run from there."""
    if settings.build:
        progress("building the working tree", 0)
        run_build(settings.build, "the working tree", git.environment_without_hook())


def _apply_acceptances(
    report: GateReport, options: Settings, settings: Settings, time_layer: TimeLayer | None
) -> GateReport:
    """Mark the checks that an option, the recipe or a commit's trailer accepts.

    A trailer holds against the commits that came before it, and no others.
    """
    stated = [
        accept.Acceptance(text, "--accept" if text in options.accept else "the recipe")
        for text in settings.accept
    ]
    # The key is a check's `against`, which is None for accuracy and work.
    trailers: dict[str | None, list[accept.Acceptance]] = {}
    if time_layer:
        for base in time_layer.bases:
            trailers[base.ref] = accept.trailers_since(base.commit)
    trailers[None] = min(trailers.values(), key=len) if trailers else accept.trailers_of_head()
    accept.warn_of_unmatched(report.checks, stated + trailers[None])
    checks = []
    for ref in dict.fromkeys(check.against for check in report.checks):
        against_ref = [check for check in report.checks if check.against == ref]
        checks += accept.apply_acceptances(against_ref, stated + trailers[ref])
    notes = list(report.notes)
    commits = {base.ref: base.commit for base in time_layer.bases} if time_layer else {}
    failed = {check.against for check in checks if check.result == "fail" and not check.broken}
    if any(history.is_cut_short(Path.cwd(), commits.get(ref or "")) for ref in failed):
        notes.append(timing_sentences.history_cut_short())
    elif failed - {None}:
        notes.append(timing_sentences.how_to_accept())
    return GateReport(checks, notes)


def _load_recipe(name: str | None) -> "GateRecipe":
    """Load the recipe with this name, or else the default one."""
    from testbench.gate.recipe import load_gate_recipe  # Timing alone need not wait for numba.

    if recipe := name or _find_default_recipe():
        return load_gate_recipe(str(recipe))
    raise InputError(
        f"{DEFAULT_RECIPE}: does not exist. Give a RECIPE, or write that file with a line such as "
        'cases = ["my-case.toml"]. To time benchmarks only, give --against GIT_REF.'
    )


def _find_default_recipe() -> Path | None:
    """Look for the default recipe from here, and from each folder above within the repository."""
    here = Path.cwd().resolve()
    depth = len(here.relative_to(git.find_checkout(here) or here).parts)
    candidates = (Path(*[".."] * levels) / DEFAULT_RECIPE for levels in range(depth + 1))
    return next(filter(Path.exists, candidates), None)
