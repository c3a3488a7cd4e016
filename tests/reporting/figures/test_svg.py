from testbench.reporting.content.outline import compose
from testbench.reporting.document import Figure
from testbench.reporting.figures import painting, svg
from testbench.reporting.figures.fonts import choose_fonts


def test_a_panel_is_the_same_on_reused_axes_as_on_new_ones(results, monkeypatch):
    figures = [block for block in compose(results).blocks if isinstance(block, Figure)]
    one_of_each = {type(figure.panels[0]): figure for figure in figures}
    assert len(one_of_each) == 2

    def draw():
        drawings = (svg.draw_figure(each, choose_fonts("")) for each in [*one_of_each.values()] * 2)
        return [panel.svg for drawing in drawings for panel in drawing.panels]

    reused = draw()
    monkeypatch.setattr(svg, "reused_figure", painting.blank_figure)
    assert reused == draw()
