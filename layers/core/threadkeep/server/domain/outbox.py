"""The part of a head that holds documents: those that may not be flushed yet, and copies of the latest messages."""

from collections.abc import Iterable
from typing import NamedTuple

from threadkeep.server.domain.message import Message, OutboxDocument

MAX_TAIL_MESSAGES = 20
# Every commit reads and writes the whole head, so these bound what an outbox adds to its cost.
_MAX_TAIL_BYTES = 48 << 10
_MAX_DEFERRED_ENTRIES = 20
_MAX_DEFERRED_MESSAGES = 10
_MAX_DEFERRED_BYTES = 24 << 10


class OutboxEntry(NamedTuple):
    document: OutboxDocument
    external_version: int
    """That of its commit. It orders the flush against other writes of the same document."""


class Outbox(NamedTuple):
    entries: tuple[OutboxEntry, ...] = ()
    """Committed, oldest first. The head may hold their only copy."""
    batch_commit_numbers: tuple[int, ...] = ()
    """The commits among them that have several messages, which no search may see in part."""
    is_deferred: bool = False
    """Whether entries were acknowledged without a flush, so that a search must flush them first."""
    tail: tuple[Message, ...] = ()
    """Copies of recent messages that are flushed, so that reading the last few takes no second call."""

    @property
    def messages(self) -> list[Message]:
        return [entry.document for entry in self.entries if isinstance(entry.document, Message)]

    @property
    def source_bytes(self) -> int:
        return sum(message.source_bytes for message in self.messages)

    @property
    def can_be_deferred(self) -> bool:
        """A conversation's first message is always flushed: it is how a message id leads to its head."""
        messages = self.messages
        return (
            len(self.entries) <= _MAX_DEFERRED_ENTRIES
            and len(messages) <= _MAX_DEFERRED_MESSAGES
            and self.source_bytes <= _MAX_DEFERRED_BYTES
            and all(message.seq != 1 for message in messages)
        )

    def find_document(self, document_id: str) -> OutboxDocument | None:
        return next((entry.document for entry in self.entries if entry.document.document_id == document_id), None)

    def to_flushed(self) -> Outbox:
        """Return the outbox as it is once its entries are known to be in the messages index."""
        return Outbox(tail=(*self.tail, *(message for message in self.messages if message.seq)))

    def extend(self, later: Outbox) -> Outbox:
        """Add the entries of a later commit, which replace any earlier copy of the same documents."""
        replaced_ids = {entry.document.document_id for entry in later.entries}
        return Outbox(
            (*(entry for entry in self.entries if entry.document.document_id not in replaced_ids), *later.entries),
            self.batch_commit_numbers + later.batch_commit_numbers,
            later.is_deferred,
            tuple(message for message in self.tail if message.document_id not in replaced_ids),
        )

    def trim_tail(self, latest_seqs: Iterable[int], policy_hash: str) -> Outbox:
        """Keep the copies of the messages of `latest_seqs`, newest first, as far as they fit.

        A copy of text that the policy would remove is never kept.
        """
        by_seq = {m.seq: m for m in self.tail if m.policy_hash == policy_hash and m.stored_content is None}
        tail, free_bytes = [], _MAX_TAIL_BYTES - self.source_bytes
        for seq in latest_seqs:
            if (message := by_seq.get(seq)) and (free_bytes := free_bytes - message.source_bytes) >= 0:
                tail.append(message)
        return self._replace(tail=tuple(reversed(tail)))
