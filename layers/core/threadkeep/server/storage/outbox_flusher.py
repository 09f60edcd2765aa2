"""Moves committed documents from a head to the messages index. Anyone may, any number of times."""

from collections.abc import Sequence

from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import BatchMarker
from threadkeep.server.domain.outbox import Outbox
from threadkeep.server.errors import DiskFullError, WriteBlockedError
from threadkeep.server.infrastructure.cache import TtlCache
from threadkeep.server.infrastructure.opensearch import BulkAction, build_delete, build_versioned_write
from threadkeep.server.query.clauses import all_of, build_term_filters
from threadkeep.server.storage.codec.content import add_search_fields
from threadkeep.server.storage.codec.heads import PendingTask
from threadkeep.server.storage.codec.messages import encode_batch_marker, encode_outbox_document
from threadkeep.server.storage.head_repository import HeadRepository, select_active
from threadkeep.server.storage.index import Index

# A flush writes at its commit's version, and applies only over a lower one. In-place updates and deletes each add one,
# so a slow flush undoes neither: OpenSearch remembers a delete for longer than a request can run.
_VERSION_STRIDE = 1 << 20


def _build_batch_markers(head: ConversationHead) -> list[BatchMarker]:
    return [
        BatchMarker(
            document_id=f"copying-{head.incarnation}-{commit_number}",
            user=head.user,
            head_id=head.document_id,
            incarnation=head.incarnation,
        )
        for commit_number in head.outbox.batch_commit_numbers
    ]


def _build_flush_actions(head: ConversationHead) -> list[BulkAction]:
    entries = head.outbox.entries
    sources = [(encode_batch_marker(marker), entries[0].external_version) for marker in _build_batch_markers(head)]
    sources += [(add_search_fields(encode_outbox_document(document)), version) for document, version in entries]
    return [build_versioned_write(source, version * _VERSION_STRIDE) for source, version in sources]


class OutboxFlusher:
    def __init__(self, heads: HeadRepository, messages: Index, flushed_commits: TtlCache[bool]) -> None:
        self._heads, self._messages, self._flushed_commits = heads, messages, flushed_commits

    def is_flushed(self, head: ConversationHead) -> bool:
        """Whether this instance knows that it is. Another may have flushed it too."""
        if not head.outbox.entries or head.flushed_version == head.external_version:
            return True
        # A restored snapshot can undo the flush of a deferred outbox, so only this request's own is trusted.
        return not head.outbox.is_deferred and bool(
            self._flushed_commits.get((head.incarnation, head.external_version))
        )

    def flush(self, heads: Sequence[ConversationHead]) -> None:
        """Write the entries of each head's outbox to the messages index. Idempotent.

        Must succeed before an entry is dropped from its head, which may hold the document's only copy.
        """
        heads = [head for head in heads if not self.is_flushed(head)]
        self._messages.write_documents([action for head in heads for action in _build_flush_actions(head)])
        # In a call of its own, since a bulk continues past an item that fails.
        markers = [marker for head in heads for marker in _build_batch_markers(head)]
        self._messages.write_documents([build_delete(marker.document_id) for marker in markers])
        for head in heads:
            head.flushed_version = head.external_version
            if not head.outbox.is_deferred:
                self._flushed_commits.put((head.incarnation, head.external_version), True)

    def flush_for_reader(self, heads: Sequence[ConversationHead]) -> bool:
        """Reads must keep working under a write block. Return False if one stopped a flush that was not deferred.

        A deferred entry was acknowledged, so a search cannot leave it out. It is small enough for a full disk.
        """
        try:
            self.flush(heads)
        except WriteBlockedError as error:
            deferred = [head for head in heads if head.outbox.is_deferred and not self.is_in_index(head)]
            if deferred and isinstance(error, DiskFullError):
                self._messages.lift_disk_block()
            self.flush(deferred)
            return False
        return True

    def is_in_index(self, head: ConversationHead) -> bool:
        return all(self._messages.get_documents([entry.document.document_id for entry in head.outbox.entries]))

    def clear_outboxes(self, heads: Sequence[ConversationHead], *, keep_tail: bool) -> list[ConversationHead]:
        """Flush each outbox, and store its head without the entries. Return the heads that had a version conflict."""
        self.flush(heads)
        for head in heads:
            head.set_outbox(head.outbox.to_flushed() if keep_tail else Outbox())
        return [head for head, is_saved in zip(heads, self._heads.save_heads(heads), strict=True) if not is_saved]

    def flush_deferred(self, user: str | None = None) -> None:
        """Afterwards, a refresh makes every acknowledged message of `user`, or of the org, searchable."""
        for heads in self._heads.scan_heads(
            all_of(*build_term_filters(todo=PendingTask.FLUSH_BEFORE_SEARCH, user=user))
        ):
            self.flush_for_reader(select_active(heads))
