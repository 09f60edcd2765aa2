"""The checkpoint of a pass. It is stored after every step, and every step is idempotent."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

from threadkeep.models.base import JsonObject
from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.migration.source import SourceInfo
from threadkeep.server.migration.statistics import MigrationStatistics

Steps = Iterator[None]
"""Yields whenever the checkpoint's statistics and cursor are consistent, and can be stored."""


@dataclass(slots=True)
class PassCheckpoint:
    source_info: SourceInfo
    """The state of the source when the pass began."""
    started_time: int = field(default_factory=get_time_ms)
    finished_time: int | None = None
    phase: int = 0
    cursor: JsonObject = field(default_factory=dict)
    """The position within `phase`."""
    statistics: MigrationStatistics = field(default_factory=MigrationStatistics)
    notices: list[str] = field(default_factory=list)

    @classmethod
    def from_document(cls, document: JsonObject) -> Self:
        return cls(
            source_info=SourceInfo.from_document(document["survey"]),
            started_time=document["started_time"],
            finished_time=document["finished_time"],
            phase=document["phase"],
            cursor=dict(document["cursor"]),
            statistics=MigrationStatistics.from_document(document["tally"]),
            notices=list(document["notices"]),
        )

    def to_document(self) -> JsonObject:
        return {
            "survey": self.source_info.to_document(),
            "started_time": self.started_time,
            "finished_time": self.finished_time,
            "phase": self.phase,
            "cursor": dict(self.cursor),
            "tally": self.statistics.to_document(),
            "notices": list(self.notices),
        }

    def copy(self) -> Self:
        return self.from_document(self.to_document())
