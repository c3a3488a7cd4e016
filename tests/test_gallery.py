"""The gallery's scripts are run, and their numbers are held to mathematics and to their pages."""

import math
import os
import re
import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from tests.conftest import installed

GALLERY = Path(__file__).parents[1] / "docs/gallery"
redraw = SimpleNamespace(**runpy.run_path(str(GALLERY / "redraw.py")))
NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:e[-+]\d+)?")
FROM_THEORY = {"stiff": ["3.3"], "thrown-balls": ["1", "2"]}
"""The numbers in answers that no script prints. The entry's own test asserts them."""
every_entry = pytest.mark.parametrize("name", redraw.ENTRIES)


def page_of(name):
    return (GALLERY / f"{name}.md").read_text("utf-8")


@pytest.fixture
def entry(tmp_path):
    """Runs an entry's script, checks that it prints what its page shows, and gives its names."""

    def run(name):
        printed, names = redraw.run_script(page_of(name), tmp_path)
        shown = redraw.block(page_of(name), "text")
        library = re.match(r"(Boost|NodePy) \S+\n", printed)
        if library and not shown.startswith(library[0]):
            pytest.skip(f"the entry is not about {library[0]}")
        assert printed == shown, f"run `python docs/gallery/redraw.py {name}`, and check the answer"
        assert (tmp_path / f"{name}.png").exists()
        return SimpleNamespace(**names)

    return run


@every_entry
def test_an_entry_is_in_the_index_and_has_a_test(name):
    index = page_of("index")
    assert f"[{page_of(name).splitlines()[0].removeprefix('# ')}]({name}.md)" in index
    assert f"{name}.png" in index
    assert f"test_{name.replace('-', '_')}" in globals()


@every_entry
def test_a_script_uses_only_the_public_api(name):
    script = redraw.block(page_of(name), "python")
    assert re.findall(r"^(?:import|from) testbench.*", script, re.M) == ["import testbench as tb"]
    assert not re.search(r"\._(?!_)", script)


@every_entry
def test_the_numbers_in_an_answer_are_those_that_the_script_prints(name):
    page = page_of(name)
    answer = re.sub(r"\$\$?[^$]+\$\$?|`[^`]*`", "", page.partition("## The answer")[2])
    known = [float(number) for number in NUMBER.findall(redraw.block(page, "text"))]
    assert answer.strip()
    for number in {*NUMBER.findall(answer)} - {*FROM_THEORY.get(name, ())}:
        decimals = len(number.partition(".")[2])
        assert float(number) in [round(each, decimals) for each in known], number


@pytest.mark.slow
def test_thrown_balls(entry):
    script = entry("thrown-balls")
    gap = 9.80665 * 0.03 * script.run.t / 2
    for method, error in {"euler": gap, "verlet": 0 * gap, "symplectic-euler": -gap}.items():
        assert script.height_errors[method] == approx(error, abs=1e-9)


@pytest.mark.slow
def test_spring(entry):
    script = entry("spring")
    assert script.limits[1].critical_dt == approx(2 / 10)
    assert script.drifts[0].max_deviation == approx((1 + 10**2 * 0.01**2) ** 1000 - 1)
    # The method conserves v² + ω²ξ² − h·ω²·ξ·v, and the last term is at most hω/2 of the others.
    stretch = 10 - 9.80665 / 100
    energy = 10**2 + 100 * stretch**2
    lowest = (energy - 0.01 * 100 * stretch * 10) / (1 + 0.01 * 10 / 2)
    highest = (energy - 0.01 * 100 * stretch * 10) / (1 - 0.01 * 10 / 2)
    swing = max(1 - lowest / energy, highest / energy - 1)
    assert script.drifts[1].max_deviation == approx(swing, rel=1e-3)


@pytest.mark.slow
def test_circle(entry):
    script = entry("circle")
    angle = 2 * np.pi / 60
    # As complex numbers, the steps of half a turn are a geometric series.
    halfway = 100 + 100j * angle * -2 / (np.exp(1j * angle) - 1)
    assert script.distance.max() == approx(abs(halfway + 100))
    assert script.distance[-1] < 1e-10


@pytest.mark.slow
def test_bouncing_ball(entry):
    script = entry("bouncing-ball")
    speed = math.sqrt(10**2 + 2 * 9.8 * 2)
    flights = [(10 + speed) / 9.8, *(2 * speed / 9.8 * 0.9 ** np.arange(1, 20))]
    assert script.impacts[:20] == approx(np.cumsum(flights), abs=1e-9)
    assert script.run.accumulation_time == approx(flights[0] + 2 * speed / 9.8 * 9, abs=1e-9)


@pytest.mark.slow
def test_blade(entry):
    assert entry("blade").early[0.01] == approx(9.146384, abs=1e-6)  # by the lecture's own program


@pytest.mark.slow
def test_wrong_coefficient(entry):
    script = entry("wrong-coefficient")
    assert script.result.outcome == "fail"
    assert [finding.order for finding in script.findings] == approx([2, 4], abs=0.15)
    # On y' = y a step gives 1 + h + h²/2 + h³/12, where the series has h³/6.
    assert script.faulty(lambda t, y: y, 0, 1, 0.5) == approx(1 + 0.5 + 0.125 + 0.125 / 12)


@pytest.mark.slow
def test_wrong_boundary(entry):
    faulty, mended = entry("wrong-boundary").results.values()
    assert (faulty.outcome, faulty.lost_at, mended.outcome) == ("fail", "face x = 1", "pass")
    assert [faulty.order, mended.order] == approx([1, 2], abs=0.1)


@pytest.mark.slow
def test_error_bars(entry):
    script = entry("error-bars")
    ratio = (1 + 5 / 48) / (1 - 5 / 48)  # The differences have the solutions 1 and ratio**i.
    assert script.band.values == approx((ratio ** np.arange(49) - 1) / (ratio**48 - 1))
    assert np.all(np.abs(script.error) <= script.band.uncertainty)
    assert script.result.uncertainty < 2 * np.abs(script.error).max()


@pytest.mark.slow
def test_stiff(entry):
    script = entry("stiff")
    # The limit is where the stability polynomial of Dormand and Prince's method returns to 1.
    roots = np.roots([1 / 600, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1])
    (reach,) = -roots[roots.imag == 0].real
    assert round(reach, 1) == 3.3
    assert script.limit == approx(reach / 1e4, rel=1e-3)
    assert script.runs["dopri5"][-1].steps == approx(10 * 1e4 / reach, rel=0.02)
    assert all(run.error < 1e-3 for runs in script.runs.values() for run in runs)


@pytest.mark.slow
def test_milstein(entry):
    for finding, order in zip(entry("milstein").result, [0.5, 1, 1, 1], strict=True):
        assert finding.order == approx(order, abs=finding.uncertainty)


@pytest.mark.slow
def test_boost(entry):
    header = b"#include <boost/version.hpp>"
    if subprocess.run([installed("g++"), "-E", "-xc++", "-"], input=header).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Boost's headers are missing")
    in_place, two_arrays = entry("boost").results.values()
    assert (in_place.outcome, two_arrays.outcome) == ("fail", "pass")
    assert [in_place.order, two_arrays.order] == approx([1, 5], abs=0.15)


@pytest.mark.slow
def test_nodepy_orders(entry):
    """NodePy's own test of the order conditions is the second opinion."""
    script = entry("nodepy-orders")
    methods = script.loadRKM("All")
    for name, result in script.results.items():
        assert result.order == approx(methods[name].order(), abs=0.15)
    assert (methods["SS3"].embedded_method.order(), methods["BS3"].order()) == (3, 3)

    lambert = methods["Lambert65"].__num__()
    mended = lambert.A.copy()
    assert mended[2, :2].tolist() == [1 / 8, 1 / 8]
    mended[2, :2] = 3 / 16, 1 / 16
    assert type(lambert)(mended, lambert.b).order() == 5


@pytest.mark.slow
def test_nodepy_stability(entry):
    script = entry("nodepy-stability")
    assert script.limits["rk4"] == approx(math.sqrt(8))
    limit = script.limits["tsit5"]
    assert np.abs(script.R(1j * np.linspace(0, 0.999 * limit, 2000))).max() < 1 + 1e-15
    assert abs(script.R(1.001j * limit)) > 1 + 1e-10
