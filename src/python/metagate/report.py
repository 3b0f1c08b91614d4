"""What a check found."""

from __future__ import annotations

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """The result of one check. It prints as the terminal report.

    Attributes:
        text: The terminal report.
        json: The JSON report, parsed; docs/reports.md lists its fields.
    """

    text: str
    json: dict[str, Any]

    @property
    def findings(self) -> list[dict[str, Any]]:
        """Every finding, warnings and expected failures included."""
        return list(self.json["findings"])

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of `cases`, of those `compared`, `both_refused` and `skipped`."""
        return dict(self.json["counts"])

    def __repr__(self) -> str:
        return self.text


class CheckFailed(AssertionError):
    """The gate is red, or could not check. The message is a headline and the terminal report.

    Attributes:
        report: The whole result; None if the engine stopped before it had one.
    """

    __module__ = "metagate"

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report
