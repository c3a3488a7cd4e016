from testbench.sentences import timing


def test_a_time_has_its_unit_its_interval_and_its_pairs():
    assert timing.timed("fail", 9.5e-4, 1.1, (1.08, 1.12), 8) == (
        "The benchmark is slower: 950 µs to 1.05 ms, +10.0% (+8.0% to +12.0%, 8 pairs)."
    )
    assert timing.timed("pass", 0.9996, 1.0, (0.97, 1.03), 1) == (
        "The time is within the limit: 1 s to 1 s, +0.0% (-3.0% to +3.0%, 1 pair)."
    )


def test_a_fault_leaves_out_what_is_not_known():
    assert timing.raised("KeyError", "a.py, line 3", "'x'") == (
        "raised KeyError at a.py, line 3: 'x'"
    )
    assert timing.raised("KeyError", None, "") == "raised KeyError"
    assert timing.timed_out(2, None).endswith("2 s, which --timeout sets")


def test_a_fault_makes_one_sentence_and_is_followed_by_advice():
    advice = timing.fault_advice("b.py, line 1", lacks_file=True, has_build=False)
    assert timing.faulty_in_working_tree(timing.failed("no file."), advice) == (
        "In the working tree, the benchmark failed: no file. The benchmark is at b.py, line 1. "
        "Each side runs in a copy that lacks the files git ignores; --build can make them."
    )
    assert "--build" not in timing.fault_advice(None, lacks_file=True, has_build=True)


def test_edited_benchmarks_use_the_manuals_phrase():
    assert "can't be compared" in timing.edited_with_no_project_code("b.py")
    assert timing.neither_version_runs("was skipped", None) == (
        "The times can't be compared: the benchmark has been edited, and neither version runs on "
        "both sides. The old one on the new code was skipped; the new one on the old code is "
        "absent."
    )


def test_the_note_on_origins_claims_only_what_was_seen():
    nothing = {"shared_binaries": [], "programs_unchecked": False, "untimed_file": None}
    assert timing.origins_checked(own_modules=0, own_binaries=[], **nothing) == ""
    assert timing.origins_checked(own_modules=1, own_binaries=list("abcde"), **nothing) == (
        "The gate saw these come from each side's own copy: 1 Python module; a, b, c and 2 more."
    )
