"""The documents of an org's messages index."""

import re
from copy import replace
from dataclasses import dataclass
from typing import NamedTuple

from threadkeep.server.domain.document import ContentDocument, ImportState
from threadkeep.server.domain.hashing import compute_digest

_MESSAGE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[01][0-9a-f]{11}")


def build_message_id(incarnation: str, number: int, *, is_trace: bool = False) -> str:
    """A UUID-shaped id, so that a page of messages can be fetched by `seq` with no search."""
    return f"{incarnation}-{is_trace:d}{number:011x}"


def parse_message_id(message_id: str) -> tuple[str, int | None]:
    """Return the incarnation and, unless it is a trace's, the `seq` of an id from `build_message_id`."""
    incarnation, _, number = message_id.rpartition("-")
    return incarnation, int(number, 16) if number.startswith("0") else None


def is_native_message_id(message_id: str) -> bool:
    return _MESSAGE_ID.fullmatch(message_id) is not None


def build_trace_counter_id(incarnation: str, parent_id: str) -> str:
    return f"tally-{compute_digest(incarnation, parent_id)}"


def build_idempotency_record_id(namespace: str, idempotency_key: str) -> str:
    """`namespace` is an incarnation, or for a create, the user."""
    return f"receipt-{compute_digest(namespace, idempotency_key)}"


@dataclass(slots=True, kw_only=True)
class Message(ContentDocument):
    """A message, which has a `seq`, or a trace, which has a `parent_id`."""

    id: str
    """The public id. It equals `document_id`, except that a migrated message keeps its legacy id."""
    head_id: str
    commit_number: int
    commit_id: str
    """With `commit_number`, identifies the commit that created it."""
    seq: int | None = None
    root_seq: int
    """The `seq` of this message, or of the one at the root of this trace. 0 if that is unknown."""
    parent_id: str | None = None
    trace_number: int | None = None
    ancestor_ids: tuple[str, ...] = ()
    retracted_time: int | None = None
    destroyed_time: int | None = None
    import_state: ImportState | None = None

    @property
    def change_count(self) -> int:
        """Edits and imports. Of two copies of a message, the one with the higher count is newer."""
        return self.edit_count + (self.import_state.import_count if self.import_state else 0)

    def to_destroyed(self, destroyed_time: int) -> Message:
        return replace(self, content={}, stored_content=None, fingerprint=None, destroyed_time=destroyed_time)


class TraceCounter(NamedTuple):
    """The highest trace number under one parent."""

    document_id: str
    user: str
    head_id: str
    incarnation: str
    commit_number: int
    commit_id: str
    trace_number: int


class AppendResult(NamedTuple):
    message_ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class RetractionResult:
    count: int
    seqs: tuple[int, ...]
    fingerprint: str
    """A hash of the request, which holds no content."""


class IdempotencyRecord(NamedTuple):
    """The result of a request that had an idempotency key.

    It holds no hash of content: that would let a caller confirm a guess at text that has since been removed.
    """

    document_id: str
    user: str
    head_id: str
    incarnation: str | None = None
    """`None` for a create, whose record is written before the conversation exists."""
    commit_number: int | None = None
    commit_id: str | None = None
    policy_hash: str | None = None
    result: AppendResult | RetractionResult | None = None


class BatchMarker(NamedTuple):
    """Exists while a batch is being flushed, so that a search can tell when its snapshot holds only a part."""

    document_id: str
    user: str
    head_id: str
    incarnation: str


type OutboxDocument = Message | TraceCounter | IdempotencyRecord
