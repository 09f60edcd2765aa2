"""The documents of an org's conversations index."""

import uuid
from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.content import build_preview
from threadkeep.server.domain.document import ContentDocument, DocumentVersion, ImportState
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.domain.key_filter import KeyFilter
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.outbox import MAX_TAIL_MESSAGES, Outbox

_EMPTY_OUTBOX = Outbox()


def build_head_id(user: str, conversation_id: str) -> str:
    return compute_digest(user, conversation_id)


def build_erasure_lock_id(user: str) -> str:
    return f"bar-{compute_digest(user)}"


def create_incarnation() -> str:
    """The first four groups of a UUID. A message's id completes it with the message's number."""
    return str(uuid.uuid4())[:23]


def iterate_descending(ranges: Sequence[range]) -> Iterator[int]:
    return chain.from_iterable(reversed(seqs) for seqs in reversed(ranges))


class RetractRange(NamedTuple):
    """A deferred update: mark the messages from `first_seq` to `last_seq`, and their traces, as retracted."""

    first_seq: int
    last_seq: int
    retracted_time: int

    def apply_to(self, message: Message) -> Message:
        if self.first_seq <= message.root_seq <= self.last_seq and message.retracted_time is None:
            return replace(message, retracted_time=self.retracted_time)
        return message


class DestroyTraces(NamedTuple):
    """A deferred update: destroy every trace that descends from `ancestor_id`."""

    ancestor_id: str
    destroyed_time: int

    def apply_to(self, message: Message) -> Message:
        if self.ancestor_id in message.ancestor_ids and message.destroyed_time is None:
            return message.to_destroyed(self.destroyed_time)
        return message


type DeferredUpdate = RetractRange | DestroyTraces
"""A committed change to any number of messages. Readers apply it themselves until it has reached every document."""


@dataclass(slots=True, kw_only=True)
class HeadImportState(ImportState):
    updated_time: str | None = None
    """As the source wrote it. It is returned while the head's own `updated_time` equals `updated_ms`."""
    updated_ms: int | None = None
    commit_count: int = 0
    """The head's `commit_count` if only the migration has written to it."""
    imported_count: int = 0
    """Messages and traces."""
    source_name: str | None = None
    source_generation: str | None = None
    change_hash: str | None = None
    """Of the legacy memory and its messages, when they were last read in full."""
    statistics: JsonObject | None = None


@dataclass(slots=True, kw_only=True)
class ConversationHead(ContentDocument):
    """A conversation's own document. Every change to the conversation is one compare-and-set of it."""

    updated_time: int
    message_count: int = 0
    """Without traces and retracted messages."""
    last_seq: int = 0
    trace_count: int = 0
    retracted_ranges: tuple[tuple[int, int], ...] = ()
    """Inclusive ranges of `seq`, in order."""
    commit_count: int = 0
    recent_commit_ids: tuple[str, ...] = ()
    external_version: int = 0
    """Rises with each commit, and is the version that its documents are flushed with."""
    max_indexed_bytes: int = 0
    total_indexed_bytes: int = 0
    outbox: Outbox = _EMPTY_OUTBOX
    key_filter: KeyFilter | None = None
    """`None` if a format 1 writer has committed, since its idempotency records are in no filter."""
    is_metadata_indexed: bool = True
    """False while large `additional_info` is stored without its search fields, which are slow to index."""
    metadata_query_time: int = 0
    """When a search last had to index that metadata."""
    flushed_version: int | None = None
    """The `external_version` as of which this request has flushed the outbox. It is not stored."""
    deferred_updates: tuple[DeferredUpdate, ...] = ()
    has_had_deferred_updates: bool = False
    """Tells a reader that this conversation's messages can change with no commit."""
    incarnations_to_purge: tuple[str, ...] = ()
    """Inherited from the tombstone that this head replaced."""
    pending_since: int | None = None
    """When the oldest unfinished deferred update or purge was committed."""
    import_state: HeadImportState | None = None
    version: DocumentVersion | None = None
    """`None` until it is first stored."""

    def get_visible_ranges(self, *, include_retracted: bool = False) -> list[range]:
        """The `seq` values that a list shows."""
        ranges, first = [], 1
        for low, high in () if include_retracted else self.retracted_ranges:
            ranges.append(range(first, low))
            first = high + 1
        return [*ranges, range(first, self.last_seq + 1)]

    def get_latest_seqs(self, count: int) -> list[int]:
        """Of visible messages, newest first."""
        return list(islice(iterate_descending(self.get_visible_ranges()), count))

    def apply_deferred_updates(self, message: Message) -> Message:
        """Return `message` as it will be once the deferred updates have reached it."""
        for update in self.deferred_updates:
            message = update.apply_to(message)
        return message

    def add_deferred_update(self, update: DeferredUpdate, committed_time: int) -> None:
        self.deferred_updates += (update,)
        self.has_had_deferred_updates = True
        self.pending_since = self.pending_since or committed_time

    def retract_from(self, first_seq: int, retracted_time: int) -> None:
        """Hide every message from `first_seq` on. 0 also covers legacy traces whose parent is missing."""
        start = min([max(first_seq, 1), *(low for low, high in self.retracted_ranges if high >= first_seq - 1)])
        earlier = [(low, high) for low, high in self.retracted_ranges if high < start]
        self.retracted_ranges = (*earlier, (start, self.last_seq))
        self.message_count = sum(map(len, self.get_visible_ranges()))
        self.add_deferred_update(RetractRange(first_seq, self.last_seq, retracted_time), retracted_time)
        self.updated_time = retracted_time

    def update_preview(self, last_message: Message | None) -> None:
        """`last_message` must be under this head's policy."""
        visible = unmasked = build_preview(last_message.content) if last_message else {}
        if last_message and last_message.stored_content is not None:
            unmasked = build_preview(last_message.stored_content)
        self.merge_content(unmasked, visible, ["preview"])

    def set_outbox(self, outbox: Outbox) -> None:
        self.outbox = outbox.trim_tail(self.get_latest_seqs(MAX_TAIL_MESSAGES), self.policy_hash)

    def to_tombstone(self, deleted_time: int) -> Tombstone:
        return Tombstone(
            document_id=self.document_id,
            user=self.user,
            incarnations_to_purge=(*self.incarnations_to_purge, self.incarnation),
            pending_since=self.pending_since or deleted_time,
            version=self.version,
        )


@dataclass(slots=True, kw_only=True)
class Tombstone:
    """Replaces a deleted conversation's head until its documents have been purged. It holds no content."""

    document_id: str
    user: str
    incarnations_to_purge: tuple[str, ...]
    pending_since: int | None = None
    version: DocumentVersion | None = None


@dataclass(slots=True, kw_only=True)
class ErasureLock:
    """Hides all of one user's conversations, and rejects new ones, while an erasure deletes them."""

    document_id: str
    user: str
    erasure_id: str
    version: DocumentVersion | None = None


type HeadOrTombstone = ConversationHead | Tombstone
