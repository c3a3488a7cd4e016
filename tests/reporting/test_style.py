from testbench.reporting.style import REFERENCE_STYLE, style_of, styles_of

FAMILIES = [
    "euler midpoint heun ssprk3 rk4",
    "symplectic-euler verlet yoshida4 yoshida6 ab2 abm4",
    "ode45 bs3 dopri5 tsit5 dop853",
    "backward-euler trapezoid implicit-midpoint gauss4 bdf2 radau5",
    "scipy:RK23 scipy:RK45 scipy:DOP853 scipy:Radau scipy:BDF scipy:LSODA",
    "classic delta corrected",
    "euler symplectic-euler backward-euler",
]


def test_methods_drawn_together_differ_both_in_colour_and_in_grey():
    for family in FAMILIES:
        styles = [style_of(method) for method in family.split()]
        assert len({x.marker for x in styles}) == len({x.colour for x in styles}) == len(styles)


def test_no_two_methods_look_alike_even_with_many_of_the_users_own():
    methods = {*" ".join(FAMILIES).split(), *(f"mine-{i}" for i in range(30))}
    styles = styles_of(methods)
    assert len(set(styles.values()) - {REFERENCE_STYLE}) == len(methods)
    assert styles["rk4"] == style_of("rk4")
