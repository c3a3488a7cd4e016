from testbench.sentences import tank_runs


def test_a_step_over_its_limit_is_blamed_for_a_divergence():
    cause = tank_runs.density_off(0.8)
    assert tank_runs.diverged(0.25, cause, 0, dt=0.01, limit_name="acoustic", limit_dt=0.002) == (
        "Diverged at t = 0.25: the density is off by 80%. Try a dt under 0.002, the acoustic limit."
    )


def test_a_divergence_within_the_limit_gets_other_advice_and_counts_what_was_lost():
    cause = tank_runs.energy_created()
    assert tank_runs.diverged(1, cause, 3, dt=0.002, limit_name="viscous", limit_dt=0.002) == (
        "Diverged at t = 1: the run has created more energy than the flow had. Particles lost out "
        "of bounds: 3. Try a smaller dt, or a higher fluid.speed or viscosity."
    )


def test_the_other_causes_of_divergence():
    assert tank_runs.value_not_finite() == (
        "a particle's position, velocity or density is no longer finite"
    )
    assert tank_runs.kernel_crossed_in_one_step() == "a particle crosses a whole kernel in one step"
    assert tank_runs.particles_piled_up(499) == "499 particles have piled up within one kernel"


def test_a_run_that_ends_without_diverging():
    assert tank_runs.finished(2.0, lost=0) == "Finished at t = 2."
    assert tank_runs.finished(2.0, lost=7) == "Finished at t = 2. Particles lost out of bounds: 7."
    assert tank_runs.all_fluid_lost(0.31416) == (
        "All the fluid had left the bounds by t = 0.3142. Widen `bounds`."
    )


def test_the_cautions_on_a_finished_run():
    assert tank_runs.solid_penetrated(1.26) == "Fluid went 1.3 spacings into a solid."
    assert tank_runs.unstable_in_theory(0.001234) == (
        "In theory a dt over 0.00123 is unstable: a longer run may diverge."
    )
    assert tank_runs.high_mach_number(0.456) == (
        "The flow reached Mach 0.46: raise fluid.speed to keep it incompressible."
    )


def test_the_objections_to_a_scheme():
    assert tank_runs.needs_enclosed_fluid() == (
        "the scheme needs the fluid to fill a closed tank or a periodic box"
    )
    assert tank_runs.lacks_negative_pressure() == (
        "the scheme has no negative pressure, which a flow without a free surface needs"
    )
