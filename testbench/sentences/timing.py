"""The gate's sentences about the times and memory of benchmarks, and why some were not measured.

A *fault* is a phrase that completes "The benchmark ...", such as "raised ValueError at solver.py,
line 3". The functions that make one come first, and those that put one in a sentence follow.
"""

from collections.abc import Sequence

from testbench.sentences.phrases import counted, paragraph

MAX_BINARIES_NAMED = 3
"""A note names this many binaries, and counts the rest."""

_OPENINGS = {
    "fail": "The benchmark is slower",
    "improved": "The benchmark is faster",
    "inconclusive": "The change in time is too close to call",
    "crowded": "The machine is too busy for this time to be judged",
    "pass": "The time is within the limit",
}
_MEMORY_OPENINGS = {
    "fail": "The peak memory rose",
    "improved": "The peak memory fell",
    "inconclusive": "The peak memory varies too much from run to run to call",
    "pass": "The peak memory is within the limit",
}
_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


def raised(error_type: str, place: str | None, detail: str) -> str:
    """Return the fault of raising an exception. `place` is the project's last line on its way."""
    fault = f"raised {error_type} at {place}" if place else f"raised {error_type}"
    return _with_detail(fault, detail)


def skipped(detail: str = "") -> str:
    """Return the fault of being skipped, with any reason that the suite gave."""
    return _with_detail("was skipped", detail)


def expected_to_fail() -> str:
    """Return the fault of being marked with pytest's `xfail`."""
    return "was skipped, since it is marked as expected to fail"


def failed(detail: str) -> str:
    """Return the fault of failing in a way that only pytest's report describes."""
    return _with_detail("failed", detail)


def crashed(signal_name: str | None, place: str | None = None) -> str:
    """Return the fault of being ended by a signal."""
    return f"crashed ({signal_name}) at {place}" if place else f"crashed ({signal_name})"


def command_crashed(signal_name: str | None, output: str) -> str:
    """Return the fault of a timed command that a signal ended, with the last of its output."""
    return _with_detail(crashed(signal_name), output)


def command_exited(status: int, output: str) -> str:
    """Return the fault of a timed command whose status is not 0, with the last of its output."""
    return _with_detail(f"ended with status {status}", output)


def command_not_started(detail: str) -> str:
    """Return the fault of a timed command that the system could not start."""
    return _with_detail("can't be run", detail)


def command_not_parsed(detail: str) -> str:
    """Return the fault of a timed command that can't be split into words."""
    return _with_detail("can't be parsed", detail)


def process_exited(status: int, output: str) -> str:
    """Return the fault of ending the process that runs the suite."""
    return _with_detail(f"ended its process with status {status}", output)


def timed_out(seconds: float, place: str | None) -> str:
    """Return the fault of passing the time limit."""
    fault = f"was stopped at the time limit of {seconds:g} s, which --timeout sets"
    return f"{fault}, at {place}" if place else fault


def fixture_unused() -> str:
    """Return the fault of a test that asks for the `benchmark` fixture and does not call it."""
    return "never used its `benchmark` fixture"


def unstable_name() -> str:
    """Return the fault of a benchmark that a later process does not list."""
    return "has a name that changes from run to run. Give it a fixed id"


def does_not_build() -> str:
    """Return the fault of one version's benchmarks that don't build with the other's code."""
    return "does not build"


def _with_detail(fault: str, detail: str) -> str:
    return f"{fault}: {detail}" if detail else fault


def fault_advice(place: str | None, *, lacks_file: bool, has_build: bool) -> str:
    """Say where a faulty benchmark is written, and why a file that it needs may be missing."""
    sentences = []
    if place:
        sentences.append(f"The benchmark is at {place}.")
    if lacks_file:
        ending = "." if has_build else "; --build can make them."
        sentences.append(f"Each side runs in a copy that lacks the files git ignores{ending}")
    return paragraph(sentences)


def suite_cannot_run(version: str, fault: str, advice: str) -> str:
    """Say that no benchmark can be run in a version, such as "the working tree"."""
    return paragraph([f"The suite can't be run in {version}: it {fault.rstrip('.')}.", advice])


def faulty_in_working_tree(fault: str, advice: str) -> str:
    """Say that a benchmark is broken, or newly skipped, in the working tree."""
    return paragraph([f"In the working tree, the benchmark {fault.rstrip('.')}.", advice])


def faulty_in_commit(commit: str, fault: str, advice: str) -> str:
    """Say that a benchmark runs in the working tree, but not in the commit."""
    sentence = f"The benchmark was not timed, because in {commit} it {fault.rstrip('.')}."
    return paragraph([sentence, advice])


def not_timed(fault: str) -> str:
    """Say that a benchmark is skipped, and that the change did not cause this."""
    return f"The benchmark was not timed: it {fault.rstrip('.')}."


def vanished(commit: str) -> str:
    """Say that only the commit has a benchmark."""
    return f"The benchmark is in {commit}, but has been removed or renamed."


def not_in_commit(commit: str) -> str:
    """Say that only the working tree has a benchmark."""
    return f"The benchmark is not in {commit}, so it was not timed."


def nothing_in_common(commit: str) -> str:
    """Say that the two sides share no benchmark that runs."""
    return f"Nothing was timed: no benchmark runs in both {commit} and the working tree."


def commit_does_not_build(build_failure: str) -> str:
    """Say that the commit failed to build, given the sentence about that."""
    return f"Nothing was timed: {build_failure}"


def timed(
    result: str, seconds_before: float, ratio: float, interval: tuple[float, float], pairs: int
) -> str:
    """Give a benchmark's times, and its change with the confidence interval on that.

    `result` is the check's, or "crowded" if a busy machine made it inconclusive.
    """
    low, high = interval
    return (
        f"{_OPENINGS[result]}: {_duration(seconds_before)} to {_duration(seconds_before * ratio)}, "
        f"{ratio - 1:+.1%} ({low - 1:+.1%} to {high - 1:+.1%}, {counted(pairs, 'pair')})."
    )


def _duration(seconds: float) -> str:
    """Return a time to three digits, in the largest unit in which it rounds to 1 or more."""
    unit, size = next(
        ((unit, size) for unit, size in _TIME_UNITS if seconds >= 0.9995 * size), _TIME_UNITS[-1]
    )
    return f"{seconds / size:.3g} {unit}"


def timed_on_all_cores(cores_before: float, cores_after: float) -> str:
    """Say that a benchmark is parallel, and how many cores each side could keep busy."""
    sentence = "The benchmark uses several cores, so it was timed by the wall clock on all of them"
    if not (cores_before and cores_after):
        return f"{sentence}."
    return f"{sentence}; it had work for {cores_before:.1f} before, and {cores_after:.1f} now."


def machine_crowded() -> str:
    """Say why the wall clock decided nothing."""
    return "Other work took the cores that it needed. Run the gate again on a quiet machine."


def fixed_time() -> str:
    """Say that the whole time of a command shows nothing, and what would."""
    return (
        "The command seems to fit its work to a fixed time, so its whole time can't show a "
        "slowdown, and the two sides gave no figures to compare. Give it a fixed amount of work, "
        'or have it print {"benchmarks": [{"name": "solve", "seconds": 0.0012}]}. Name a Catch2 '
        "program in the command itself, or give it `--reporter xml`."
    )


def no_figure() -> str:
    """Say that a command names a benchmark, and gives no time for it that can be used."""
    return (
        "The command's figure for this benchmark can't be read. Have every run give a positive "
        "time, with at least three digits."
    )


def peak_memory(result: str, before: int, after: int, threshold: float, min_rise: int) -> str:
    """Give a benchmark's peaks, which are in bytes, and the limit on their rise."""
    change = f" ({after / before - 1:+.0%})" if before >= 10**6 else ""
    return (
        f"{_MEMORY_OPENINGS[result]}: {before / 1e6:.1f} MB to {after / 1e6:.1f} MB{change}. "
        f"A rise fails if it is over both {100 * threshold:g}% and {min_rise / 1e6:g} MB."
    )


def memory_not_measured() -> str:
    """Say that the system does not give a process's peak memory."""
    return "The peak memory can't be measured on this system. Run the gate on Linux."


def not_run_alone() -> str:
    """Say that a benchmark's memory could not be measured in a process of its own."""
    return (
        "The peak memory was not measured, since the benchmark did not run in a process of its "
        "own. Make it independent of the other benchmarks."
    )


def ran_commits_suite(edited_file: str, commit: str) -> str:
    """Say that an edited suite was timed in the commit's version."""
    return f"{edited_file} has been edited, so both sides ran the benchmarks of {commit}."


def ran_working_trees_benchmark() -> str:
    """Say that an edited benchmark was timed in the working tree's version."""
    return "Both sides ran the working tree's benchmark."


def edited_with_no_project_code(edited_file: str) -> str:
    """Say that all the code which is timed lies in the benchmarks, and that they have changed."""
    return (
        f"The times can't be compared: {edited_file} has been edited, and the benchmarks run no "
        "code of the project besides their own."
    )


def neither_version_runs(old_fault: str | None, new_fault: str | None) -> str:
    """Say why each version of an edited benchmark fails on the other's code. None is absence."""
    old, new = ((fault or "is absent").rstrip(".") for fault in (old_fault, new_fault))
    return (
        "The times can't be compared: the benchmark has been edited, and neither version runs on "
        f"both sides. The old one on the new code {old}; the new one on the old code {new}."
    )


def change_not_seen_to_run(changed_file: str) -> str:
    """Say that compiled source has changed, and that nothing of the project ran."""
    return (
        f"{changed_file} has changed, but no code of the project was seen to run, so the times "
        "may not show it. Give --build, and run the binaries by their paths in the repository."
    )


def origins_checked(
    *,
    own_modules: int,
    own_binaries: Sequence[str],
    shared_binaries: Sequence[str],
    programs_unchecked: bool,
    untimed_file: str | None,
) -> str:
    """Say what was seen to come from each side's own copy, and what could not be seen.

    `untimed_file` is compiled source that has changed, if no binary of the project ran.
    """
    own = []
    if own_modules:
        own.append(counted(own_modules, "Python module"))
    if own_binaries:
        own.append(_binaries(own_binaries))
    sentences = []
    if own:
        sentences.append(f"The gate saw these come from each side's own copy: {'; '.join(own)}.")
    if shared_binaries:
        sentences.append(f"Both sides use the same {_binaries(shared_binaries)}.")
    if programs_unchecked:
        sentences.append("The gate could not check what the benchmarks' programs load or start.")
    if untimed_file:
        sentences.append(
            f"No binary of the project was seen to run, so {untimed_file} is not timed."
        )
    return paragraph(sentences)


def _binaries(names: Sequence[str]) -> str:
    named = ", ".join(names[:MAX_BINARIES_NAMED])
    if len(names) > MAX_BINARIES_NAMED:
        return f"{named} and {len(names) - MAX_BINARIES_NAMED} more"
    return named


def compared_with_commit(commit: str, threshold: float, confidence: float) -> str:
    """Name the commit, the limit and the level of the intervals."""
    return (
        f"The working tree was timed against {commit}, with a limit of +{100 * threshold:g}% and "
        f"{confidence:.0%} confidence intervals."
    )


def same_files() -> str:
    """Say that the working tree does not differ from the commit."""
    return "The two versions hold the same files."


def build_reused(ref: str) -> str:
    """Say that the commit did not need to be built."""
    return f"The build of {ref} was kept from an earlier run."


def how_to_accept() -> str:
    """Say how to let a slowdown through."""
    return (
        "To accept an intended change, give --accept NAME, or end a commit's message with "
        "`Gate-Accept: NAME reason`."
    )


def history_cut_short() -> str:
    """Say that a trailer may lie in the commits that a shallow clone lacks."""
    return (
        "This is a shallow clone whose history is cut short, so a `Gate-Accept` trailer in one of "
        "the missing commits was not seen. Run `git fetch --unshallow`; in GitHub Actions, give "
        "actions/checkout `fetch-depth: 0`."
    )
