"""A Sphinx extension that typesets formulas as MathML, which browsers show without a script."""

from html import escape

from docutils import nodes
from math_core import LatexError, LatexToMathML
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

_CONVERTER = LatexToMathML(fancy_error=False)


def _write_formula(translator: HTML5Translator, node: nodes.math | nodes.math_block) -> None:
    is_block = isinstance(node, nodes.math_block)
    latex = node.astext().strip("`")  # GitHub also takes a formula between $` and `$.
    try:
        markup = _CONVERTER.convert_with_local_state(latex, displaystyle=is_block)
    except LatexError as error:
        message = f"The formula {latex} can't be typeset: {error}"
        logging.getLogger(__name__).warning(message, location=node)
        markup = escape(latex)
    translator.body.append(f'<div class="formula">{markup}</div>' if is_block else markup)
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_write_formula, None), (_write_formula, None))
