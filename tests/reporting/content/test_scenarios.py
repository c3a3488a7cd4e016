from dataclasses import replace

import pytest

from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure, Heading, Paragraph, Table, with_print_flags
from testbench.results.exhibits import Panel, series


def printed(results, *cases):
    blocks = compose(replace(results, cases=list(cases))).blocks
    return [block for block, kept in with_print_flags(blocks) if kept]


def test_a_scenario_gets_one_picture_and_its_answer_after_the_failures(results):
    spring = replace(results.cases[0], scenario="Springs", error=0.031)
    limit = replace(spring.stability[1], accurate_dt=0.004)
    spring = replace(spring, stability=[spring.stability[0], limit])
    blocks = printed(results, spring, replace(spring, name="other", title="Another"))
    (card,) = [block for block in blocks if isinstance(block, Figure) and block.card_text]
    assert card.card_text[0].text.replace("\u00a0", " ") == (
        "Springs. The spring case's own method, verlet at 0.01 s, has an error of up to 3.1% of "
        "the solution's size, and keeps the error in the energy within 5%. The method is stable "
        "below 0.2 s, and accurate to 1% up to 0.004 s. For an error of 10⁻⁶ use rk4 (under "
        "100 µs)."
    )
    levels = {block.text: block.level for block in blocks if isinstance(block, Heading)}
    assert [levels[block] for block in ("Springs", "A spring", "Another", "Stability")] == [
        1,
        2,
        2,
        3,
    ]
    failure = next(
        block for block in blocks if isinstance(block, Paragraph) and "for mine" in block.text
    )
    assert blocks.index(failure) < blocks.index(card)


def test_a_case_that_is_nearly_all_exact_gets_a_paragraph_unless_it_fails(
    results, make_convergence
):
    exact = [make_convergence(f"m{i}", 2, verdict="exact") for i in range(6)]
    bare = replace(results.cases[0], stability=[], energy=[], cheapest=None)
    for verdict, tabulated in ("confirmed", False), ("lower", True):
        case = replace(bare, convergence=[*exact, make_convergence("verlet", 1, verdict=verdict)])
        blocks = printed(results, case)
        assert (
            any(isinstance(block, Table) and "orders" in block.anchor for block in blocks)
            == tabulated
        )
        assert any(
            isinstance(block, Paragraph) and "Exact: 6 methods" in block.text for block in blocks
        )


def in_short(results, **changes):
    blocks = printed(results, replace(results.cases[0], **changes), results.cases[1])
    return next(
        block.text for block in blocks if isinstance(block, Paragraph) and "In short" in block.text
    )


def test_a_method_that_failed_is_not_recommended(results):
    cheapest = results.cases[0].cheapest
    costs = [replace(cheapest.costs[0], method="mine", evaluations=1), *cheapest.costs]
    assert "use rk4" in in_short(results, cheapest=replace(cheapest, costs=costs))


def test_a_limit_alone_names_its_method(results):
    text = in_short(results, convergence=[], energy=[], cheapest=None).replace("\u00a0", " ")
    assert text == "In short. The case's own method, verlet at 0.01 s, is stable below 0.2 s."


def test_a_method_without_drift_is_not_said_to_conserve_what_the_physics_changes(results):
    exact = replace(results.cases[0].energy[1], verdict="conserved", message="A loss is taken off.")
    blocks = printed(results, replace(results.cases[0], energy=[exact]), results.cases[1])
    cells = [x for table in blocks if isinstance(table, Table) for r in table.rows for x in r.cells]
    words = " ".join(x.text for x in (*blocks, *cells) if hasattr(x, "text"))
    assert "adds no error to the energy" in words and "conserve" not in words.lower()


@pytest.mark.parametrize(
    ("limit", "shown"), [(0.2, "0.2"), (0.199999999, "0.2"), (0.27853, "0.278"), (0.9999, "0.999")]
)
def test_a_limit_is_never_rounded_into_the_unstable_steps(results, limit, shown):
    finding = replace(results.cases[0].stability[1], critical_dt=limit, accurate_dt=0.00176)
    text = in_short(results, stability=[finding], error=0.0571).replace("\u00a0", " ")
    assert f"stable below {shown} s" in text and "up to 0.0017 s" in text and "up to 5.8%" in text


def test_a_drift_from_another_run_names_that_run(results):
    drift = replace(results.cases[0].energy[1], dt=0.05)
    text = in_short(results, energy=[drift], span=[0, 2]).replace("\u00a0", " ")
    assert "within 5% at a step of 0.05 s up to t = 10 s" in text


def thumbnail(results, **changes):
    blocks = printed(results, replace(results.cases[0], **changes))
    (plot,) = next(x for x in blocks if isinstance(x, Figure) and x.card_text).panels
    return plot


def test_the_picture_shows_the_error(results):
    history = Panel("t", "error (%)", [series("verlet", [0, 1, 2], [0, 3.1, 2])])
    (curve,) = thumbnail(results, error_history=history).curves
    assert curve.y.tolist() == [0, 3.1, 2]


def test_results_without_an_error_history_show_the_error_against_the_step(results):
    (curve,) = thumbnail(results).curves
    assert curve.label == "verlet" and curve.y == pytest.approx(curve.x**2)
