import json
from functools import cache, partial

import numpy as np
import pytest

import testbench as tb
from testbench.problems.catalogue import built_in_cases
from tests.experiments.field.shock_schemes import (
    TUBES,
    godunov,
    hll,
    hllc,
    lax_friedrichs,
    lax_wendroff,
    roe,
    roe_without_fix,
    rusanov,
    scheme,
)

slow = pytest.mark.slow
OWN_SOD = """span = [0, 0.2]
[domain]
x = [0, 1]
[parameters]
gamma = 1.4
[definitions]
E = "p/(gamma - 1) + rho*u^2/2"
s = "(x - 0.5)/max(t, 1e-12)"
c = "(5 - s/sqrt(gamma))/6"
[equations]
rho = "d(rho, t) + d(rho*u, x)"
u = "d(rho*u, t) + d(rho*u^2 + p, x)"
p = "d(E, t) + d((E + p)*u, x)"
[exact]
rho = "piecewise(s < -1.18322, 1, s < -0.07027, c^5, s < 0.92745, 0.42632, s < 1.75216, 0.26557, 0.125)"
u = "piecewise(s < -1.18322, 0, s < -0.07027, (sqrt(gamma) + s)/1.2, s < 1.75216, 0.92745, 0)"
p = "piecewise(s < -1.18322, 1, s < -0.07027, c^7, s < 1.75216, 0.30313, 0.1)"
"""  # noqa: E501


@cache
def code(tube, flux, reconstruction=None, **options):
    return cache(scheme(TUBES[tube], flux, reconstruction, **options))


def files(solve, coarsest=80):
    return [solve(coarsest * 2**i) for i in range(3)]


@pytest.fixture
def case(case_file):
    return lambda tube: tube if tube in built_in_cases() else case_file(TUBES[tube].case_text())


@pytest.mark.parametrize(
    ("tube", "flux", "reconstruction", "options"),
    [
        ("sod", godunov, None, {"courant": 0.9}),
        ("sod", lax_friedrichs, None, {}),
        ("sod", lax_wendroff, None, {"courant": 0.8}),
        ("sod", hllc, "mc", {"conserved": True}),
        ("sod", hll, "superbee", {}),
        ("sod", rusanov, "weno", {"nodes": True}),
        ("sonic", roe, None, {}),
        ("sonic", godunov, None, {"courant": 0.9}),
        ("contact", hllc, "van-leer", {}),
        ("vacuum", hll, None, {"conserved": True}),
        ("stoker", roe, None, {"conserved": True}),
        ("ritter", rusanov, "minmod", {}),
        ("burgers-shock", godunov, None, {}),
        ("burgers-inside", godunov, None, {"courant": 0.9}),
        ("burgers-weak", rusanov, None, {}),
        ("burgers-fan", godunov, None, {}),
    ],
)
def test_correct_schemes_pass(case, tube, flux, reconstruction, options):
    grids = files(code(tube, flux, reconstruction, **options))
    for averages in (False,) if "nodes" in options else (False, True):
        found = tb.verify(case(tube), grids, averages=averages)
        found.require()
        assert {each.norm for each in found if each.outcome != "measured"} == {"L1"}


@slow
@pytest.mark.parametrize("flux", [lax_friedrichs, hll])
@pytest.mark.parametrize("tube", sorted(TUBES.keys() - {"blast"}))
def test_diffusive_schemes_pass_and_never_fail_on_coarse_files(case, tube, flux):
    solve = code(tube, flux, courant=0.8)
    tb.verify(case(tube), solve).require()
    assert tb.verify(case(tube), files(solve, 40)).outcome != "fail"


@pytest.mark.parametrize(("tube", "courant"), [("sod", 0.1), ("vacuum", 0.45), ("blast", 0.45)])
def test_a_slow_start_refutes_nothing(case, tube, courant):
    found = tb.verify(case(tube), files(code(tube, lax_friedrichs, courant=courant), 40))
    assert found.outcome == "undecided" and found.next_run == pytest.approx(1 / 320)


@pytest.mark.parametrize(
    ("tube", "flux", "options", "cause", "named"),
    [
        ("sod", None, {}, "conservation", "energy"),
        ("burgers-shock", None, {}, "conservation", "0.75"),
        ("sod", hll, {"constant": 1.41}, "constant", "about 1.4"),
        ("sod", hll, {"constant": 2.0, "conserved": True}, "constant", "about 2 "),
        ("stoker", hll, {"constant": 12}, "constant", "9.81"),
        ("stoker", roe_without_fix, {}, "entropy", "x = 0.5"),
        ("burgers-fan", roe_without_fix, {}, "entropy", "x = 0.5"),
        ("sod", hll, {"until": 0.21}, "end-time", "about 0.21"),
        ("sod", hll, {"right": (0.12, 0, 0.1)}, "end-state", "0.125"),
        ("sod", hll, {"ends": "wrap"}, "end-state", "x = 0 to"),
    ],
)
def test_faults_fail_with_their_cause(case, tube, flux, options, cause, named):
    found = tb.verify(case(tube), files(code(tube, flux, **options)))
    assert (found.outcome, found.cause) == ("fail", cause) and named in found.message


@slow
@pytest.mark.parametrize(
    ("tube", "flux", "options", "cause"),
    [
        ("sonic", roe_without_fix, {"courant": 0.9}, "entropy"),
        ("stoker", None, {}, "conservation"),
        ("ritter", hll, {"constant": 10}, "constant"),
        ("sod", hll, {"at": 0.48}, "start-position"),
    ],
)
def test_a_function_is_refined_until_the_cause_shows(case, tube, flux, options, cause):
    found = tb.verify(case(tube), code(tube, flux, **options), averages=True)
    assert (found.outcome, found.cause) == ("fail", cause)


def test_a_viscosity_that_does_not_shrink_with_the_cells_never_passes():
    def grids(name, viscosity, courant):
        def flux(tube, left, right, ratio, n):
            jump = tube.conserved(right) - tube.conserved(left)
            return hll(tube, left, right, ratio) - viscosity * n * jump

        return files(lambda n: scheme(TUBES[name], partial(flux, n=n), courant=courant)(n), 100)

    assert tb.verify("sod", grids("sod", 1.3e-3, 0.2)).outcome == "undecided"
    assert tb.verify("burgers-shock", grids("burgers-shock", 0.009, 0.1)).cause == "diffusion"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda rho, m, E: {"u": m, "p": 0.4 * (E - m**2 / rho / 2)}, "is the momentum"),
        (lambda rho, m, E: {"m": m, "E": E / rho}, "total energy per mass"),
        (lambda rho, m, E: {"m": m, "E": E - m**2 / rho / 2}, "internal energy per volume"),
    ],
)
def test_a_variable_under_the_name_of_another(change, named):
    grids = [
        {"x": run["x"], "rho": run["rho"], **change(run["rho"], run["m"], run["E"])}
        for run in files(code("sod", hll, conserved=True))
    ]
    found = tb.verify("sod", grids)
    assert found.cause == "variable" and named in found.message


def test_a_row_that_is_never_updated_is_not_put_on_gamma(case_file):
    strip = case_file(TUBES["sod"].case_text().replace("[riemann]", "y = [0, 1]\n[riemann]"))

    def solve(n):
        moved, stuck = code("sod", hll)(n), code("sod", hll, until=0)(n)
        rows = {name: np.transpose([moved[name]] * 7 + [stuck[name]]) for name in ("rho", "u", "p")}
        return {"x": moved["x"], "y": (np.arange(8) + 0.5) / 8, **rows}

    assert tb.verify(strip, files(solve)).cause == "not-planar"


def test_a_small_leak_is_not_put_on_the_start():
    def leaks(n):
        fields = code("ritter", hll)(n)
        return fields | {"h": fields["h"] - 4e-3 * (abs(fields["x"] - 0.3) < 0.05)}

    found = tb.verify("ritter", files(leaks))
    assert (found.outcome, found.cause) == ("fail", "total")


def test_a_users_own_jump_that_opens_into_a_fan(case_file):
    own = case_file(
        'span = [0, 0.2]\n[domain]\nx = [0, 1]\n[equations]\nu = "d(u, t) + d(u^2/2, x)"\n'
        '[exact]\nu = "clip((x - 0.5)/t, -1, 1)"'
    )
    fan = {"left": (-1,), "right": (1,), "at": 0.5, "until": 0.2}
    assert tb.verify(own, files(code("burgers-fan", godunov, **fan))).claimed_by == "theory"
    assert tb.verify(own, files(code("burgers-fan", roe_without_fix, **fan))).cause == "entropy"


@slow
def test_pyro_on_sods_tube(case_file, tmp_path, monkeypatch):
    pyro = pytest.importorskip("pyro")
    monkeypatch.chdir(tmp_path)  # pyro writes its settings to the working folder
    strip = case_file(TUBES["sod"].case_text().replace("[riemann]", "y = [0, 0.05]\n[riemann]"))

    def solve(n, gamma=1.4):
        solver = pyro.Pyro("compressible")
        settings = {"mesh.nx": n, "mesh.ny": 4, "eos.gamma": gamma, "driver.max_steps": 1000}
        solver.initialize_problem("sod", inputs_dict=settings)
        solver.run_sim()
        cells = solver.sim.cc_data
        grid = cells.grid
        fields = {name: np.array(cells.get_var(name).v()) for name in cells.names}
        return {"x": grid.x[grid.ng : -grid.ng], "y": grid.y[grid.ng : -grid.ng], **fields}

    tb.verify(strip, files(solve, 32), averages=True).require()
    found = tb.verify(strip, files(partial(solve, gamma=5 / 3), 32), averages=True)
    assert found.cause == "constant"


def test_theory_claims_what_the_waves_allow():
    for tube, order in (("burgers-shock", 1), ("sod", 0.5), ("ritter", 0.5)):
        found = tb.verify(tube, files(code(tube, hll)))
        assert (found.expected_order, found.claimed_by) == (order, "theory")


@pytest.mark.parametrize(
    ("order", "reason"),
    [
        (1, "as-claimed"),
        ({"L1": 0.5}, "as-claimed"),
        ({"L1": 1}, "below-claim"),
        (2, "case-limits-order"),
        ({"Linf": 1}, "not-smooth"),
    ],
)
def test_a_users_claims(order, reason):
    assert tb.verify("sod", files(code("sod", hll)), order=order).reason == reason


def test_the_norms_that_are_chosen():
    grids = files(code("sod", hll))
    found = tb.verify("sod", grids, norm="L2")
    assert found and {each.norm for each in found} == {"L2"} and found.expected_order == 0.25
    assert tb.verify("sod", grids, norm="Linf").reason == "not-smooth"
    with pytest.raises(tb.InputError, match="H1"):
        tb.verify("sod", grids, norm="H1")


def test_a_claim_that_no_scheme_could_meet_hides_no_fault():
    assert tb.verify("sod", files(code("sod", None)), order=2).cause == "conservation"


@slow
def test_a_users_own_solution_is_treated_alike(case_file):
    own = case_file(OWN_SOD)
    found = tb.verify(own, files(code("sod", hll, conserved=True)), averages=True)
    assert found and found.expected_order == 0.5 and set(found.widths) == {"contact", "shock"}
    assert tb.verify(own, files(code("sod", hll, constant=1.3))).cause == "constant"


@pytest.mark.parametrize("dimensions", [1, 2])
def test_an_advected_jump_must_have_its_speed(case_file, dimensions):
    axes = "xy"[:dimensions]
    box = "".join(f"{axis} = [0, 1]\n" for axis in axes)
    distance = "abs(x - t - 0.3)" if dimensions == 1 else "hypot(x - t - 0.3, y - 0.5)"
    own = case_file(
        f'span = [0, 0.3]\n[domain]\n{box}[equations]\nu = "d(u, t) + d(u, x)"\n'
        f'[exact]\nu = "{distance} < 0.2"'
    )

    def upwind(n, steps, speed=1.0):
        points = np.meshgrid(*[(np.arange(n) + 0.5) / n] * dimensions, indexing="ij")
        u = 1.0 * (sum((x - c) ** 2 for x, c in zip(points, (0.3, 0.5), strict=False)) < 0.04)
        for _ in range(steps):
            u -= speed * 0.3 * n / steps * (u - np.roll(u, 1, 0))
        return {**dict(zip(axes, points, strict=True)), "u": u}

    found = tb.verify(own, upwind)
    assert found and found.order == pytest.approx(0.5, abs=0.06)
    assert tb.verify(own, lambda n, steps: upwind(n, steps, 0.9)).cause == "position"


def test_overshoot_and_width_are_those_of_a_known_profile():
    def ramp(n):
        """A ramp of 10 cells, with one cell 7% too high and another as much too low."""
        x = (np.arange(n) + 0.5) / n
        u = np.clip(0.5 - (x - 0.75) * n / 10, 0, 1)
        u[3 * n // 4 - 8], u[3 * n // 4 - 9] = 1.07, 0.93
        return x, u

    found = tb.verify("burgers-shock", ramp)
    assert found.widths == pytest.approx({"shock": 8})
    assert found.overshoots == pytest.approx({"shock": 0.07})


@pytest.mark.parametrize("spike", [0, 0.07])
def test_a_state_at_the_wrong_level_is_no_overshoot(spike):
    x = (np.arange(200) + 0.5) / 200
    u = np.where(x < 0.75, 1.05, -0.02)
    u[148] += spike
    found = tb.verify("burgers-shock", {"x": x, "u": u})  # one run proves no plateau wrong
    assert found.overshoots == pytest.approx({"shock": spike})


@pytest.mark.parametrize("gamma", [1.401, 5 / 3])
def test_the_sharp_jumps_of_another_gas_have_no_overshoot(gamma):
    other = tb.mms(tb.load("sod").with_parameters({"gamma": gamma}))

    def sample(n):
        x = (np.arange(n) + 0.5) / n
        return x, other.exact_rho(x, 0.2), other.exact_u(x, 0.2), other.exact_p(x, 0.2)

    for finding in tb.verify("sod", files(sample, 200)):
        assert not any(getattr(finding, "overshoots", {}).values())
        assert finding.reason != "wrong-solution" or not finding.widths


def test_exact_averages_have_no_error_and_exact_values_lose_no_total():
    mms = tb.mms("sod")

    def averages(n):
        faces = np.linspace(0, 1, n + 1)
        return {"x": faces} | {
            f: getattr(mms, f"average_{f}")(faces, 0.2) for f in ("rho", "u", "p")
        }

    def values(n):
        x = (np.arange(n) + 0.5) / n
        return x, mms.exact_rho(x, 0.2), mms.exact_u(x, 0.2), mms.exact_p(x, 0.2)

    assert tb.verify("sod", files(averages), averages=True).reason == "exact"
    assert tb.verify("sod", files(values)).reason == "exact"


def test_the_velocity_of_a_dry_bed_is_not_held_against_a_code():
    def with_any_velocity(n):
        fields = dict(code("ritter", hll)(n))
        return fields | {"u": np.where(fields["h"] < 1e-11, np.nan, fields["u"])}

    assert tb.verify("ritter", files(with_any_velocity))


def test_a_strip_that_is_refined_along_the_tube_only(case_file):
    strip = case_file(TUBES["sod"].case_text().replace("[riemann]", "y = [0, 0.1]\n[riemann]"))

    def solve(n):
        line = code("sod", hll, conserved=True)(n)
        names = {"density": "rho", "x-momentum": "m", "energy": "E"}
        fields = {name: np.repeat(line[key][:, None], 4, axis=1) for name, key in names.items()}
        return {"x": line["x"], "y": (np.arange(4) + 0.5) / 40, **fields}

    on_a_line = tb.verify("sod", files(code("sod", hll)), averages=True)
    assert tb.verify(strip, files(solve), averages=True).order == pytest.approx(on_a_line.order)


def test_a_reflection_from_an_open_end_is_not_blamed_on_the_code():
    found = tb.verify("sod", files(code("sod", hll, until=0.4)), until=0.4)
    assert found.outcome != "fail"


def test_columns_may_have_their_full_names():
    names = {"x": "x", "density": "rho", "velocity": "u", "pressure": "p"}
    grids = [{name: run[key] for name, key in names.items()} for run in files(code("sod", hll))]
    assert tb.verify("sod", grids)


def test_tables_of_conserved_variables_on_the_command_line(command, tmp_path):
    paths = [tmp_path / f"{i}.csv" for i in range(3)]
    for path, run in zip(paths, files(code("stoker", roe, conserved=True)), strict=True):
        np.savetxt(path, np.transpose([*run.values()]), "%.8g", ",", header="x,h,q", comments="")
    result = command("verify", "stoker", *map(str, paths), "--averages", "--json")
    assert result.exit_code == 0, result.output
    assert "shock" in json.loads(result.output)[0]["widths"]


@slow
def test_the_report_marks_what_is_wrong(tmp_path):
    tb.verify("sod", files(code("sod", None)), out=tmp_path / "report")
    page = (tmp_path / "report" / "report.html").read_text("utf-8")
    assert "the total of energy" in page and "Overshoot" not in page
