"""The gate's first two layers, accuracy and work, and the writing of their baseline."""

import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path

from testbench.base.cache import code_digest, source_digest
from testbench.base.errors import InputError, located
from testbench.base.files import check_replaceable
from testbench.base.progress import Progress
from testbench.gate.baseline import Baseline, read_baseline, steady_part, write_baseline
from testbench.gate.checks import Check, Outcome
from testbench.gate.compare import compare, layer_of, shown
from testbench.gate.measures import Measures, Verdict
from testbench.gate.recipe import GateRecipe
from testbench.gate.subjects import Gated, gated_by

DISTURBANCES = (2, -3)
"""In ulps of the start. They stand in for another processor's rounding."""


def check(recipe: GateRecipe, progress: Progress) -> Outcome:
    subjects = gated_by(recipe)
    baseline = read_baseline(recipe.baseline, _update_command(recipe))
    measured = {name: runs[0] for name, runs in _measure(recipe, subjects, (), progress)}
    checks = compare(baseline, measured)
    note = f"Accuracy and work: against {recipe.baseline}."
    if any(each.result != "pass" for each in checks):
        note += f" To accept a change that is meant, run `{_update_command(recipe)}`."
    return Outcome(checks, [note])


def update(recipe: GateRecipe, progress: Progress) -> Outcome:
    check_replaceable(recipe.baseline)
    try:
        before = read_baseline(recipe.baseline, "")
    except InputError:
        before = {}
    after, measured = {}, {}
    for name, (found, *disturbed) in _measure(recipe, gated_by(recipe), DISTURBANCES, progress):
        after[name], measured[name] = steady_part(found, disturbed), found
        for key, each in found.items():
            if isinstance(each, Verdict) and not each.sound:
                warnings.warn(f"{name}: {key} is stored as {each.value}. {each.why}", stacklevel=1)
    write_baseline(recipe.baseline, after)
    changes = list(_changes(before, after, {c.name: c for c in compare(before, measured)}))
    count = sum(map(len, after.values()))
    summary = f"{len(changes)} change{'s' * (len(changes) != 1)}" if changes else "nothing changed"
    return Outcome(changes, [f"Wrote {count} values to {recipe.baseline}; {summary}."])


def _changes(before: Baseline, after: Baseline, judged: dict[str, Check]) -> Iterator[Check]:
    """Every difference, however small, with what the gate would have made of it."""
    for subject in before | after:
        old, new = before.get(subject, {}), after.get(subject, {})
        if not (old and new):
            word = "Added" if new else "Removed"
            yield Check("accuracy", subject, judged[subject].result, f"{word}.")
            continue
        for name in old | new:
            if old.get(name) != new.get(name):
                label = f"{subject}: {name}"
                text = f"From {shown(old.get(name))} to {shown(new.get(name))}."
                seen = judged.get(label, Check(layer_of(name), label, "pass", text))
                yield Check(seen.layer, label, seen.result, text, seen.before, seen.after)


def _measure(
    recipe: GateRecipe,
    subjects: dict[str, Gated],
    disturbances: tuple[int, ...],
    progress: Progress,
) -> Iterator[tuple[str, list[Measures]]]:
    _require_own_code(recipe.path)
    for i, (name, subject) in enumerate(subjects.items()):
        progress(name, i / len(subjects))
        with located(f"{recipe.path}: {name}"):
            runs = [subject.measure(ulps) for ulps in (0, *disturbances)]
        yield name, runs


def _require_own_code(recipe: Path) -> None:
    """In a checkout of the testbench, an installed copy would pass whatever was broken there."""
    for folder in recipe.resolve().parents:
        package = folder / "testbench"
        if (package / "gate" / Path(__file__).name).is_file():
            folders = sorted({file.parent for file in package.rglob("*.py")})
            if source_digest(*folders) != code_digest():
                raise InputError(
                    f"{package} is not the code that is running, which is in "
                    f"{Path(__file__).parents[1]}. Run `python -m testbench gate` in {folder}."
                )
            return


def _update_command(recipe: GateRecipe) -> str:
    return shlex.join(["testbench", "gate", recipe.name, "--update"])
