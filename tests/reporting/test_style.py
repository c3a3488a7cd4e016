from itertools import combinations

import numpy as np
import pytest
from matplotlib.markers import MarkerStyle

from testbench.reporting.style import INK, PALETTE, nth_style, style_of, styles_of

FAMILIES = [
    "euler midpoint heun ssprk3 rk4",
    "symplectic-euler verlet yoshida4 yoshida6 ab2 abm4",
    "ode45 bs3 dopri5 tsit5 dop853 taylor",
    "backward-euler trapezoid implicit-midpoint gauss4 bdf2 radau5",
    "scipy:RK23 scipy:RK45 scipy:DOP853 scipy:Radau scipy:BDF scipy:LSODA",
    "euler-maruyama milstein stochastic-heun",
    "classic delta corrected",
    "euler symplectic-euler backward-euler",
]
BUILT_IN = sorted(set(" ".join(FAMILIES).split()))


def colours_of(methods):
    return [style.colour for style in styles_of(methods).values()]


def test_the_methods_of_a_family_differ_both_in_colour_and_in_grey():
    for family in FAMILIES:
        styles = [style_of(method) for method in family.split()]
        assert len({x.marker for x in styles}) == len({x.colour for x in styles}) == len(styles)


def test_any_two_methods_get_two_colours_of_the_palette():
    for pair in combinations([*BUILT_IN, *(f"mine-{i}" for i in range(12))], 2):
        assert len(set(colours_of(pair)) & set(PALETTE)) == 2


@pytest.mark.parametrize("other", ["milstein", "euler", "delta"])
def test_a_users_solver_gives_way_to_a_built_in_method(other):
    names = (f"a{i}" for i in range(1000))
    mine = next(name for name in names if style_of(name).colour == style_of(other).colour)
    styles = styles_of([mine, other])
    assert styles[other] == style_of(other) and styles[mine].colour != styles[other].colour


def test_the_palette_is_used_up_before_any_other_colour():
    assert set(colours_of(BUILT_IN[: len(PALETTE)])) == set(PALETTE)


def test_all_the_methods_for_odes_are_visibly_apart():
    colours = [INK, "#ffffff", *colours_of(" ".join(FAMILIES[:4]).split())]
    rgb = [np.array(list(bytes.fromhex(colour[1:]))) for colour in colours]
    assert min(np.linalg.norm(one - other) for one, other in combinations(rgb, 2)) > 40


def test_colours_do_not_run_out_or_depend_on_the_order_of_the_names():
    methods = [*BUILT_IN, *(f"mine-{i}" for i in range(30))]
    assert len(set(colours_of(methods))) == len(methods)
    assert styles_of(methods) == styles_of(reversed(methods))
    assert len({nth_style(i).colour for i in range(15)}) == 15


def test_methods_that_never_meet_keep_their_colours():
    styles = styles_of(["euler", "rk4"], ["classic", "delta"], ["euler", "radau5"])
    assert styles["classic"].colour == styles["euler"].colour != styles["radau5"].colour


def test_four_solvers_of_a_user_differ_in_grey():
    for start in range(20):
        styles = styles_of(f"mine-{i}" for i in range(start, start + 4))
        assert len({style.marker for style in styles.values()}) == 4


def test_every_method_has_a_marker_that_can_be_drawn_open():
    styles = styles_of([f"solver-{i}" for i in range(12)]).values()
    assert all(MarkerStyle(style.marker).is_filled() for style in styles)
