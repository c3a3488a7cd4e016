"""What the judging functions return."""

from collections.abc import Sequence
from typing import Any, TypeVar

from testbench.results.findings import Finding, all_hold

Record = TypeVar("Record", bound=Finding)


class Findings(list[Record]):
    """A list of findings that draws itself in Jupyter.

    It is true only if something was checked and all of it held, so `assert tb.verify(...)` tests.
    When there is just one, its fields can be read from the list: `tb.converge(case, "rk4").order`.
    """

    @property
    def passed(self) -> bool | None:
        """True if something was checked and every check holds; None with only measurements."""
        return all_hold(self)

    def __bool__(self) -> bool:
        return bool(self.passed)

    def require(self) -> None:
        """Raise `AssertionError`, with the diagnosis, unless the result is true."""
        __tracebackhide__ = True
        require_true(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not len(self) or not hasattr(self[0], name):
            raise AttributeError(f"findings have no {name!r}")
        if len(self) > 1:
            raise AttributeError(
                f"there are {len(self)} findings; choose one, as in found[0].{name}"
            )
        return getattr(self[0], name)

    def __repr__(self) -> str:
        return "\n".join(map(_line, self)) or "No findings."

    def _repr_html_(self) -> str:
        from testbench.reporting.notebook import to_html

        return to_html(list(self))  # type: ignore[arg-type]


def require_true(findings: Sequence[Finding]) -> None:
    __tracebackhide__ = True
    passed = all_hold(findings)
    if passed is None:
        measured = "\n".join(map(_line, findings))
        raise AssertionError(f"Nothing was checked. Claim an order or a bound.\n{measured}".strip())
    if not passed:
        raise AssertionError("\n".join(_line(each) for each in findings if not each.passed))


def _line(finding: Any) -> str:
    keys = "case", "method", "invariant", "label", "title"
    names = [getattr(finding, key, None) for key in keys]
    if getattr(finding, "part", ""):
        axis = "space" if finding.refined == "spacing" else "time"
        return f"{finding.method}, {finding.part} in {axis}: {finding.verdict}. {finding.message}"
    verdict = getattr(finding, "verdict", finding.outcome)
    under = f"\n{finding.reading}" if getattr(finding, "levels", None) and finding.reading else ""
    return f"{', '.join(filter(None, names))}: {verdict}. {finding.message}{under}"
