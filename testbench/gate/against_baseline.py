"""The gate's first two layers, accuracy and work, and the writing of their baseline."""

import shlex
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from testbench.base.cache import code_digest, source_digest
from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import check_replaceable
from testbench.base.progress import Progress
from testbench.gate.baseline import Baseline, read_baseline, reproducible_values, write_baseline
from testbench.gate.checks import Check, GateReport
from testbench.gate.compare import compare, layer_of
from testbench.gate.identity import assign_keys
from testbench.gate.measures import Measures, Verdict
from testbench.gate.recipe import GateRecipe
from testbench.gate.subjects import GatedSolver, MeasuresFor
from testbench.sentences import gate as gate_sentences

PERTURBATION_ULPS = (2, -3)
"""--update also runs from starts moved by these ulps, to mimic another processor's rounding."""


def check(recipe: GateRecipe, progress: Progress) -> GateReport:
    """Measure what the recipe lists, and compare that with its baseline."""
    if not (recipe.file.cases or recipe.baseline.exists()):
        raise InputError(
            f"{recipe.path}: cases: is missing. List some, or to time benchmarks give "
            "--against GIT_REF."
        )
    solvers = recipe.gated_solvers()
    baseline = read_baseline(recipe.baseline, _update_command(recipe))
    entries = [(name, runs[0]) for name, runs in _measure(recipe, solvers, (), progress)]
    keys, ambiguous = assign_keys(baseline, entries)
    measured = {
        key: measures_for(baseline.get(key))
        for key, (_, measures_for) in zip(keys, entries, strict=True)
        if key not in ambiguous
    }
    checks = compare(baseline, measured)
    for i, check in enumerate(checks):
        if check.name in ambiguous:
            checks[i] = replace(check, message=gate_sentences.ambiguous_entry())
    changed = any(check.result != "pass" for check in checks)
    command = _update_command(recipe) if changed else None
    return GateReport(checks, [gate_sentences.compared_with_baseline(recipe.baseline, command)])


def update(recipe: GateRecipe, progress: Progress) -> GateReport:
    """Write the recipe's baseline anew, and report how it differs from the last."""
    check_replaceable(recipe.baseline)
    try:
        before = read_baseline(recipe.baseline, _update_command(recipe))
    except InputError:
        before = {}
    if not recipe.file.cases:
        raise InputError(f"{recipe.path}: lists no cases, and times need no baseline. Add some.")
    entries = list(_measure(recipe, recipe.gated_solvers(), PERTURBATION_ULPS, progress))
    keys, _ = assign_keys(before, [(name, runs[0]) for name, runs in entries])
    after: Baseline = {}
    measured = {}
    for key, (_, runs) in zip(keys, entries, strict=True):
        unperturbed, *perturbed = (measures_for(None) for measures_for in runs)
        after[key] = reproducible_values(unperturbed, perturbed)
        measured[key] = runs[0](before.get(key))
        _warn_of_failing_verdicts(key, unperturbed)
    write_baseline(recipe.baseline, after)
    checks = {check.name: check for check in compare(before, measured)}
    changes = list(_list_changes(before, after, checks))
    value_count = sum(map(len, after.values()))
    note = gate_sentences.baseline_written(recipe.baseline, value_count, len(changes))
    return GateReport(changes, [note])


def _warn_of_failing_verdicts(subject: str, measures: Measures) -> None:
    for name, measure in measures.items():
        if isinstance(measure, Verdict) and not measure.passed:
            message = gate_sentences.failing_verdict_stored(
                subject, name, measure.value, measure.explanation
            )
            warnings.warn(message, stacklevel=1)


def _list_changes(before: Baseline, after: Baseline, checks: dict[str, Check]) -> Iterator[Check]:
    """Yield every difference, however small, with the result that it has in the gate's `checks`."""
    for subject in before | after:
        old, new = before.get(subject, {}), after.get(subject, {})
        if not (old and new):
            message = gate_sentences.entry_added() if new else gate_sentences.entry_removed()
            yield Check("accuracy", subject, checks[subject].result, message)
            continue
        for name in old | new:
            if old.get(name) == new.get(name):
                continue
            check_name = f"{subject}: {name}"
            message = gate_sentences.value_compared(old.get(name), new.get(name))
            if check_name in checks:
                yield replace(checks[check_name], message=message)
            else:
                yield Check(layer_of(name), check_name, "pass", message)


def _measure(
    recipe: GateRecipe,
    solvers: list[tuple[str, GatedSolver]],
    perturbations: tuple[int, ...],
    progress: Progress,
) -> Iterator[tuple[str, list[MeasuresFor]]]:
    """Yield each solver's name, with its measures from the true start and each perturbed one."""
    _require_running_checkout(recipe.path)
    for i, (name, solver) in enumerate(solvers):
        progress(name, i / len(solvers))
        with prefix_errors(f"{recipe.path}: {name}"):
            runs = [solver.measure(ulps) for ulps in (0, *perturbations)]
        yield name, runs


def _require_running_checkout(recipe: Path) -> None:
    """Refuse a recipe inside a checkout of the testbench that is not the code which is running.

    An installed copy would pass whatever was broken in the checkout.
    """
    for folder in recipe.resolve().parents:
        package = folder / "testbench"
        if (package / "gate" / Path(__file__).name).is_file():
            folders = sorted({file.parent for file in package.rglob("*.py")})
            if source_digest(*folders) != code_digest():
                raise InputError(
                    f"{recipe} is in a checkout of the testbench, but another copy is running. "
                    "Run `python -m testbench gate` in that checkout's top folder."
                )
            return


def _update_command(recipe: GateRecipe) -> str:
    return shlex.join(["testbench", "gate", recipe.name, "--update"])
