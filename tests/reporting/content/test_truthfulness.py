"""A report says each thing once, and says it of what it belongs to."""

from dataclasses import replace

from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure, Paragraph, Table, with_print_flags
from testbench.results.exhibits import Panel, series
from testbench.results.records import CaseResult, Jump, Results


def printed(kind, *cases, provenance=None):
    blocks = compose(Results("", list(cases), provenance or {})).blocks
    return [block for block, kept in with_print_flags(blocks) if kept and isinstance(block, kind)]


def cells(table):
    return [cell.text.replace("\u00a0", " ") for row in table.rows for cell in row.cells]


def test_an_exact_method_is_pictured_by_its_solution_and_not_by_its_round_off(
    results, make_convergence
):
    round_off = Panel("t", "error (%)", [series("verlet", [0, 1], [0, 1e-13])])
    exact = [make_convergence("verlet", 2, verdict="exact")]
    case = replace(results.cases[0], convergence=exact, error_history=round_off)
    assert printed(Figure, case)[0].panels[0].y_label == "x (m)"


def test_the_only_case_is_concluded_once_and_one_method_gets_no_matrix(results, make_convergence):
    spring = results.cases[0]
    assert not any("In short" in paragraph.text for paragraph in printed(Paragraph, spring))
    assert printed(Figure, spring)[0].card_text
    alone = CaseResult("spring", convergence=[make_convergence("mine", 2)])
    assert not any(table.is_matrix for table in printed(Table, alone))


def test_the_key_explains_only_the_marks_that_the_matrix_has(make_convergence):
    case = CaseResult("spring", convergence=[make_convergence(name, 2) for name in "ab"])
    (matrix,) = [table for table in printed(Table, case) if table.is_matrix]
    assert "✓" in matrix.caption
    assert not any(word in matrix.caption for word in ("✗", "dash", "arrow", "no mark"))


def test_the_battery_links_to_its_worst_problem_and_does_not_repeat_it(results, make_convergence):
    worst = replace(make_convergence("mine", 1), reading="A step.")
    battery = CaseResult("battery", kind="external", convergence=[worst])
    problem = CaseResult("forced", equations=results.cases[0].equations, convergence=[worst])
    assert all(x.anchor.startswith("2-forced") for x in printed(Figure, battery, problem))
    paragraphs = printed(Paragraph, battery, problem)
    assert "1 method on 1 case." in paragraphs[0].text
    assert sum("A step." in paragraph.text for paragraph in paragraphs) == 1
    assert any(span.link == "2-forced-order" for each in paragraphs for span in each.spans)


def test_a_dae_shows_its_lowest_order_and_does_not_call_a_constraint_a_variable(
    results, make_convergence
):
    orders = [
        replace(make_convergence("euler", order), field=name, variable_index=index, norm="Largest")
        for name, order, index in (("x", 5, 1), ("lam", 3, 2))
    ]
    drift = replace(results.cases[0].energy[0], invariant="lam")
    tables = printed(Table, CaseResult("rod", convergence=orders, energy=[drift]))
    assert "✓ 3.00 (lam)" in cells(tables[0])
    assert "the constraint for lam" in tables[-1].caption


def test_a_log_that_fails_by_a_jump_is_not_shown_as_bounded_without_a_word(results):
    bounded = results.cases[0].energy[1]
    log = replace(bounded, reason="misses-target", jumps=[Jump(5, 0.2)])
    case = CaseResult("log", energy=[log])
    table, (figure,) = printed(Table, case)[-1], printed(Figure, case)
    assert "✗ not as expected" in cells(table)
    assert "jumps" in table.caption and "jumps" in figure.caption


def test_a_tank_without_an_exact_flow_is_not_ranked_by_its_changes(make_convergence):
    ladders = [replace(make_convergence(name, 1), refined="spacing") for name in ("a", "b")]
    assert (
        "does not rank"
        in printed(Figure, CaseResult("t", "", "sph", convergence=ladders))[-1].caption
    )


def test_a_size_keeps_its_own_symbol_and_a_slope_of_zero_has_no_sign(make_convergence):
    finding = replace(make_convergence("error", -0.001), refined="h")
    finding = replace(finding, levels=[replace(x, used=True) for x in finding.levels])
    runs = printed(Table, CaseResult("test", convergence=[finding]))[-1]
    assert runs.columns[0] == "h" and "0.00" in cells(runs) and "−0.00" not in cells(runs)


def test_a_name_that_a_merge_gave_is_explained_on_page_one(results):
    names = {"names": "mine-2 is the solver that its own results call mine"}
    texts = [x.text for x in printed(Paragraph, results.cases[0], provenance=names)]
    assert [i for i, text in enumerate(texts) if "mine-2" in text] == [1]
