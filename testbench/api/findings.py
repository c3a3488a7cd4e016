"""What the judging functions return."""

from typing import Any, TypeVar

Record = TypeVar("Record")


class Findings(list[Record]):
    """A list of findings that draws itself in Jupyter.

    When there is just one, its fields can be read from the list: `tb.converge(case, "rk4").order`.
    """

    @property
    def passed(self) -> bool:
        """Whether there are findings, and every one of them holds."""
        return bool(self) and all(finding.passed for finding in self)  # type: ignore[attr-defined]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not self or not hasattr(self[0], name):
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


def _line(finding: Any) -> str:
    names = [getattr(finding, key, None) for key in ("case", "method", "invariant", "label")]
    if getattr(finding, "part", ""):
        axis = "space" if finding.refined == "spacing" else "time"
        return f"{finding.method}, {finding.part} in {axis}: {finding.verdict}. {finding.message}"
    under = f"\n{finding.reading}" if getattr(finding, "levels", None) and finding.reading else ""
    return f"{', '.join(filter(None, names))}: {finding.verdict}. {finding.message}{under}"
