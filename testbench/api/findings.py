"""What all the results of the judging functions share: a list of findings with a truth value."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from testbench.analysis.gci import Extrapolation
from testbench.results.exhibits import Statement
from testbench.results.findings import Finding, Outcome, Reason, all_hold
from testbench.results.records import Convergence, Drift, Stability

if TYPE_CHECKING:
    import pandas as pd

Record = TypeVar("Record", bound=Finding)
Value = TypeVar("Value")

listeners: list[Callable[[Sequence[Finding]], None]] = []
"""Each of these is given every result as it is made. The pytest plugin gathers its report so."""


class FindingField(Generic[Value]):
    """Declares that a result has the same field as the finding that speaks for it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, result: None, owner: type) -> Self: ...

    @overload
    def __get__(self, result: "Findings[Any]", owner: type) -> Value: ...

    def __get__(self, result: "Findings[Any] | None", owner: type) -> "Value | Self":
        if result is None:
            return self
        return getattr(result._representative(self.name), self.name)


class Findings(list[Record]):
    """A list of findings that is true only if something was checked and every check holds."""

    id = FindingField[str]()
    outcome = FindingField[Outcome]()
    reason = FindingField[Reason]()
    message = FindingField[str]()

    def __init__(self, findings: Iterable[Record] = ()) -> None:
        super().__init__(findings)
        for listener in listeners:
            listener(self)

    @property
    def passed(self) -> bool | None:
        """Whether every check holds, or None if there are only measurements."""
        return all_hold(self)

    def __bool__(self) -> bool:
        return bool(self.passed)

    def require(self) -> None:
        """Raise an error unless something was checked and every check holds.

        Raises
        ------
        AssertionError
            Its message has each finding that did not pass, with the diagnosis.

        Examples
        --------
        >>> import testbench as tb
        >>> tb.gci({"h": [0.4, 0.2, 0.1], "error": [0.16, 0.04, 0.01]}, order=2).require()
        """
        __tracebackhide__ = True
        require_all_hold(self)

    def to_frame(self) -> "pd.DataFrame":
        """Return the findings as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each finding, and a column for each field that holds a single value.

        Examples
        --------
        >>> import testbench as tb
        >>> table = {"h": [0.4, 0.2, 0.1], "drag": [1.16, 1.04, 1.01]}
        >>> tb.gci(table).to_frame()["order"].round(2).tolist()
        [2.0]
        """
        return frame_of(self)

    def _representative(self, field: str) -> Record:
        """Return the finding whose fields can be read from the list itself."""
        if len(self) != 1:
            raise AttributeError(
                f"this result has {len(self)} findings, so it has no single {field}. Choose a "
                f"finding, as in result[0].{field}."
            )
        return self[0]

    def __repr__(self) -> str:
        return "\n".join(map(_describe, self)) or "No findings."

    def _repr_html_(self) -> str:
        from testbench.reporting.notebook import to_html

        return to_html(list(self))  # type: ignore[arg-type]


def require_all_hold(findings: Sequence[Finding]) -> None:
    """Raise `AssertionError`, with the diagnosis, unless there are checks and all of them hold."""
    __tracebackhide__ = True
    if text := diagnosis(findings):
        raise AssertionError(text)


def diagnosis(findings: Sequence[Finding]) -> str:
    """Return why the findings do not make a true result, or "" if they do."""
    if all_hold(findings) is None:
        measured = "\n".join(map(_describe, findings))
        return f"Nothing was checked. Claim an order or a bound.\n{measured}".strip()
    return "\n".join(_describe(each) for each in findings if not each.passed)


def frame_of(records: Iterable[Any]) -> "pd.DataFrame":
    """Return a table of dataclass instances, without the fields that hold curves or lists."""
    import pandas as pd  # slow to import

    rows = [{x.name: getattr(record, x.name) for x in fields(record)} for record in records]
    nested = {
        name
        for row in rows
        for name, value in row.items()
        if not isinstance(value, str | int | float | None)
    }
    # A statement's template would only repeat its title.
    return pd.DataFrame(rows).drop(columns=[*nested, "template"], errors="ignore")


def _describe(finding: Finding) -> str:
    """Return a finding's subject, verdict and message, as a result's `repr` shows them."""
    match finding:
        case Convergence() if finding.part:
            axis = "space" if finding.refined == "spacing" else "time"
            subject = f"{finding.method}, {finding.part} in {axis}"
            return f"{subject}: {finding.verdict}. {finding.message}"
        case Convergence():
            detail = finding.title or finding.component
            parts = dict.fromkeys([finding.case, finding.method, detail])
            subject = ", ".join(filter(None, parts))
            line = f"{subject}: {finding.verdict}. {finding.message}"
            return f"{line}\n{finding.reading}" if finding.levels and finding.reading else line
        case Stability():
            return f"{finding.case}, {finding.method}: {finding.verdict}. {finding.message}"
        case Drift():
            subject = f"{finding.case}, {finding.method}, {finding.invariant}"
            return f"{subject}: {finding.verdict}. {finding.message}\n{finding.reading}".strip()
        case Extrapolation():
            return f"{finding.label}: {finding.verdict}. {finding.message}"
    assert isinstance(finding, Statement)
    return f"{finding.title}: {finding.outcome}. {finding.message}"
