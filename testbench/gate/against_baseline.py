"""The gate's first two layers, accuracy and work, and the writing of their baseline."""

import shlex
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from testbench.base.cache import code_digest, source_digest
from testbench.base.errors import InputError, located
from testbench.base.files import check_replaceable
from testbench.base.progress import Progress
from testbench.gate.baseline import Baseline, read_baseline, steady_part, write_baseline
from testbench.gate.checks import Check, Outcome
from testbench.gate.compare import compare, layer_of, shown
from testbench.gate.identity import identify
from testbench.gate.measures import Verdict
from testbench.gate.recipe import GateRecipe
from testbench.gate.subjects import Gated, Measured

DISTURBANCES = (2, -3)
"""In ulps of the start. They stand in for another processor's rounding."""
AMBIGUOUS = (
    "It has changed, and an entry with the same case and method has been added, so which is which "
    "can't be told. Give each a `name`."
)


def check(recipe: GateRecipe, progress: Progress) -> Outcome:
    if not (recipe.file.cases or recipe.baseline.exists()):
        raise InputError(
            f"{recipe.path}: cases: is missing. List some, or to time benchmarks give "
            "--against GIT_REF."
        )
    subjects = recipe.gated()
    baseline = read_baseline(recipe.baseline, _update_command(recipe))
    entries = [(name, runs[0]) for name, runs in _measure(recipe, subjects, (), progress)]
    keys, doubtful = identify(baseline, entries)
    measured = {
        key: each(baseline.get(key))
        for key, (_, each) in zip(keys, entries, strict=True)
        if key not in doubtful
    }
    checks = [
        replace(each, message=AMBIGUOUS) if each.name in doubtful else each
        for each in compare(baseline, measured)
    ]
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
    if not recipe.file.cases:
        raise InputError(f"{recipe.path}: lists no cases, and times need no baseline. Add some.")
    entries = list(_measure(recipe, recipe.gated(), DISTURBANCES, progress))
    keys, _ = identify(before, [(name, runs[0]) for name, runs in entries])
    after, measured = {}, {}
    for key, (_, runs) in zip(keys, entries, strict=True):
        found, *disturbed = (each(None) for each in runs)
        after[key], measured[key] = steady_part(found, disturbed), runs[0](before.get(key))
        for name, each in found.items():
            if isinstance(each, Verdict) and not each.sound:
                warnings.warn(f"{key}: {name} is stored as {each.value}. {each.why}", stacklevel=1)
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
    subjects: list[tuple[str, Gated]],
    disturbances: tuple[int, ...],
    progress: Progress,
) -> Iterator[tuple[str, list[Measured]]]:
    _require_own_code(recipe.path)
    for i, (name, subject) in enumerate(subjects):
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
