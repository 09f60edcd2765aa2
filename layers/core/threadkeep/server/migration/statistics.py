"""The counters and skipped ids of a pass. They never include content."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Self

from threadkeep.models.base import JsonObject
from threadkeep.models.migration import Amount, Problem

Unit = Literal["conversations", "messages"]

_MAX_PROBLEMS_PER_REASON = 100


class CounterName(StrEnum):
    EXAMINED = "examined"
    COPIED = "copied"
    MODIFIED_IN_TARGET = "changed_here"
    MISSING_FROM_SOURCE = "vanished"
    DELETED = "deleted"
    IMPORTED = "held"
    """Imported from this source in any pass, and still stored."""


class SkipReason(StrEnum):
    """The values are stored, and appear in the status."""

    OWNERLESS = "ownerless"
    UNMAPPED = "unmapped"
    INVALID = "invalid"
    TOO_LARGE = "too_large"
    ID_TAKEN = "id_taken"
    ERASED_IN_TARGET = "erased_here"
    DELETED_IN_TARGET = "deleted_here"
    ORPHAN = "orphan"
    MEMORY_SKIPPED = "memory_skipped"


class SkipDocumentError(Exception):
    def __init__(self, reason: SkipReason, detail: str | None = None) -> None:
        self.reason, self.detail = reason, detail


@dataclass
class MigrationStatistics:
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def from_document(cls, stored: JsonObject) -> Self:
        return cls(Counter(stored.get("counts", {})), list(stored.get("problems", ())))

    def to_document(self) -> JsonObject:
        return {"counts": dict(+self.counts), "problems": list(self.problems)}

    def add(self, counter: CounterName | SkipReason, unit: Unit, count: int = 1) -> None:
        self.counts[f"{unit}.{counter}"] += count

    def get_count(self, counter: CounterName | SkipReason, unit: Unit) -> int:
        return self.counts[f"{unit}.{counter}"]

    def get_amount(self, counter: CounterName) -> Amount:
        return {
            "conversations": self.get_count(counter, "conversations"),
            "messages": self.get_count(counter, "messages"),
        }

    def get_skip_counts(self, unit: Unit) -> dict[str, int]:
        return {reason.value: self.get_count(reason, unit) for reason in SkipReason if self.get_count(reason, unit)}

    def record_skip(self, unit: Unit, id: str, error: SkipDocumentError) -> None:
        self.add(error.reason, unit)
        # The id of a document that was deleted or erased in the target must not be stored.
        if error.reason not in (SkipReason.ERASED_IN_TARGET, SkipReason.DELETED_IN_TARGET):
            problem: Problem = {"id": id, "type": "message" if unit == "messages" else "memory", "reason": error.reason}
            if error.detail:
                problem["detail"] = error.detail
            self._add_problem(problem)

    def merge(self, other: MigrationStatistics) -> None:
        self.counts.update(other.counts)
        for problem in other.problems:
            self._add_problem(problem)

    def _add_problem(self, problem: Problem) -> None:
        if sum(existing["reason"] == problem["reason"] for existing in self.problems) < _MAX_PROBLEMS_PER_REASON:
            self.problems.append(problem)
