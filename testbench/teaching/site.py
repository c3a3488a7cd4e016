"""Writing the lessons. Each page is one file that needs nothing else."""

import warnings
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2

from testbench.base.errors import InputError
from testbench.base.files import check_replaceable, replacing
from testbench.base.progress import Progress, portion, silent
from testbench.base.templates import escaping_templates
from testbench.problems.catalogue import Case
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.functions import FunctionCase
from testbench.teaching import lessons
from testbench.teaching.comparison import Comparison, compare_methods
from testbench.teaching.explorer import explorer
from testbench.teaching.handout import handout
from testbench.teaching.page import Page
from testbench.teaching.tank import tank

HANDOUT = "handout.pdf"
SCRIPTS = {
    "engine": "special algebra eigenvalues work steppers search impacts events solve reference "
    "growth stability",
    "views": "wording typed dial controls player plot shapes stage departures verdicts",
}
"""In the order that they are loaded in."""
LEAD = (
    "A mass hangs on a spring, and should swing for ever with the same energy. Three methods, "
    "each called Euler's, differ only in which values a step uses. One gains energy at every dt, "
    "one holds until dt = 2/ω and then explodes, and one is always stable while it damps the "
    "motion away."
)


def write_site(case: Case | None, out: Path, progress: Progress = silent) -> Comparison:
    """The five lessons, or the page of one case, with the handout. Returns the handout's table."""
    if isinstance(case, FunctionCase):
        raise InputError(
            f"{case.name} is a Python function, and a live lesson needs formulas that a browser "
            "can run. Write it as a case file, or use `testbench animate`."
        )
    if case is not None and not isinstance(case, FormulaCase):
        raise InputError(
            f"{case.name} is an SPH case, which a browser is too slow to run. Use `testbench "
            "animate` for it, or leave CASE out for the lessons, which include the tank."
        )
    if case and case.file.tables:
        raise InputError(
            f"{case.name} has [tables], and a live lesson needs formulas that a browser can run. "
            "Write them as formulas, or use `testbench animate`."
        )
    for name in ("index.html", HANDOUT):
        check_replaceable(out / name)
    progress("running the methods", 0.0)
    if case:
        pages, comparison = [explorer(case)], compare_methods(case)
        sheet, notes = handout(case, comparison, case.title, case.description)
    else:
        pages = [lessons.divergence(), lessons.order(), lessons.frames(), lessons.ball()]
        spring = lessons.built_in("hanging-spring")
        comparison = compare_methods(spring)
        sheet, notes = handout(spring, comparison, pages[0].title, LEAD)
        pages.append(tank(portion(progress, 0.3, 1)))
    contents = {page.file: render(page, pages).encode(errors="replace") for page in pages}
    for name, content in (contents | {HANDOUT: sheet}).items():
        with replacing(out / name) as scratch:
            scratch.write_bytes(content)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return comparison


def render(page: Page, pages: list[Page]) -> str:
    """`pages` are those that it links to, itself among them."""
    names = [f"{folder}/{name}.js" for folder, each in SCRIPTS.items() for name in each.split()]
    script = "".join(map(_asset, [*names, f"lessons/{page.script}.js"]))
    template = _templates().get_template(f"{page.template}.html")
    return template.render(page=page, pages=pages, script=script, style=_asset("lessons.css"))


def _asset(name: str) -> str:
    return (files(__package__) / "web" / name).read_text(encoding="utf-8")


@cache
def _templates() -> jinja2.Environment:
    environment = escaping_templates(__package__)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    return environment
