"""Writing the lessons. Each page is one file that needs nothing else."""

import warnings
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2

from testbench.base.errors import InputError
from testbench.base.files import check_replaceable, replacing_atomically
from testbench.base.ownership import require_absent_or_marked
from testbench.base.progress import Progress, no_progress, sub_progress
from testbench.base.templates import escaping_templates
from testbench.problems.catalogue import Case
from testbench.problems.ode.formulas import FormulaCase
from testbench.problems.ode.functions import FunctionCase
from testbench.problems.sde.case import SdeCase
from testbench.teaching import lessons
from testbench.teaching.comparison import MethodComparison, compare_methods
from testbench.teaching.explorer import explorer_page
from testbench.teaching.handout import make_handout
from testbench.teaching.page import Page
from testbench.teaching.tank import tank_page

HANDOUT = "handout.pdf"
LESSON_FILES = ("index.html", "order.html", "frames.html", "ball.html", "tank.html")
"""The pages of the five lessons. A case has only the first."""
_PAGE_MARKS = (rb"\nconst SLIDERS = ", rb"\nconst METHODS = ", rb"\nconst MODELS = \[")
"""A page of any release has these, by which it is told from a user's file of the same name."""
_HANDOUT_MARKS = (rb"/Creator ?\(Typst", rb"/Title ?\(Predict, then try it on the page\)")
SHARED_SCRIPTS = {
    "engine": "special algebra eigenvalues work steppers search impacts events solve reference "
    "growth stability",
    "views": "wording typed dial controls player plot shapes stage departures verdicts",
}
"""The scripts that every page has, by their folder in web/, in the order in which they load."""
HANDOUT_INTRODUCTION = (
    "A mass hangs on a spring, and should oscillate for ever with the same energy. Three methods, "
    "each named after Euler, differ only in which values a step uses. Forward Euler gains energy "
    "at every dt. Semi-implicit Euler is stable until dt = 2/ω, and then explodes. Backward Euler "
    "is always stable, but damps the motion away."
)


def write_site(case: Case | None, out: Path, progress: Progress = no_progress) -> MethodComparison:
    """Write the page of a case, or with no case the five lessons, and the handout.

    Return the comparison of methods that the handout shows.
    """
    case = None if case is None else _require_formulas(case)
    page_files = LESSON_FILES[:1] if case else LESSON_FILES
    for name, marks in {**dict.fromkeys(page_files, _PAGE_MARKS), HANDOUT: _HANDOUT_MARKS}.items():
        check_replaceable(out / name)
        require_absent_or_marked(out / name, *marks)
    progress("running the methods", 0.0)
    if case:
        pages = [explorer_page(case)]
        comparison = compare_methods(case)
        handout, font_warnings = make_handout(case, comparison, pages[0], case.description)
    else:
        pages = [
            lessons.divergence_page(),
            lessons.order_page(),
            lessons.frames_page(),
            lessons.ball_page(),
        ]
        spring = lessons.load_formula_case("hanging-spring")
        comparison = compare_methods(spring)
        handout, font_warnings = make_handout(spring, comparison, pages[0], HANDOUT_INTRODUCTION)
        pages.append(tank_page(sub_progress(progress, 0.3, 1)))
    contents = {page.file: render_page(page, pages).encode(errors="replace") for page in pages}
    contents[HANDOUT] = handout
    for name, content in contents.items():
        with replacing_atomically(out / name) as scratch:
            scratch.write_bytes(content)
    for warning in font_warnings:
        warnings.warn(warning, stacklevel=2)
    return comparison


def _require_formulas(case: Case) -> FormulaCase:
    """Return the case if a browser can run it, and refuse it otherwise."""
    if isinstance(case, FunctionCase):
        raise InputError(
            f"{case.name} is a Python function, and a live lesson needs formulas that a browser "
            "can run. Write it as a case file, or use `testbench animate`."
        )
    if isinstance(case, SdeCase):
        raise InputError(
            f"{case.name} has noise, and a live lesson runs only ODEs. Use `testbench report`."
        )
    if not isinstance(case, FormulaCase):
        raise InputError(
            f"{case.name} is an SPH case, which a browser is too slow to run. Use `testbench "
            "animate` for it, or leave CASE out for the lessons, which include the tank."
        )
    if case.dae:
        raise InputError(
            f"{case.name} is a DAE, and a live lesson runs only ODEs. Use `testbench animate`."
        )
    if case.file.tables:
        raise InputError(
            f"{case.name} has [tables], and a live lesson needs formulas that a browser can run. "
            "Write them as formulas, or use `testbench animate`."
        )
    return case


def render_page(page: Page, all_pages: list[Page]) -> str:
    """Return the page as HTML, with links to `all_pages`, which include the page itself."""
    scripts = [
        f"{folder}/{name}.js" for folder, names in SHARED_SCRIPTS.items() for name in names.split()
    ]
    scripts.append(f"lessons/{page.script}.js")
    template = _templates().get_template(f"{page.template}.html")
    return template.render(
        page=page,
        pages=all_pages,
        script="".join(map(_read_asset, scripts)),
        style=_read_asset("lessons.css"),
    )


def _read_asset(name: str) -> str:
    return (files(__package__) / "web" / name).read_text(encoding="utf-8")


@cache
def _templates() -> jinja2.Environment:
    environment = escaping_templates(__package__)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    return environment
