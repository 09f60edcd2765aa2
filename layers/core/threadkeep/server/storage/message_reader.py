"""Realtime reads of a conversation's messages: no refresh, and the same cost at any length."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import batched

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.content import MESSAGE_CONTENT_FIELDS
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import (
    IdempotencyRecord,
    Message,
    build_idempotency_record_id,
    build_message_id,
    build_trace_counter_id,
    is_native_message_id,
    parse_message_id,
)
from threadkeep.server.query.clauses import Query, all_of, build_term_filters, build_terms_filter
from threadkeep.server.storage.codec.base import DocumentKind
from threadkeep.server.storage.codec.content import SEARCH_FIELDS
from threadkeep.server.storage.codec.messages import decode_idempotency_record, decode_message, decode_trace_counter
from threadkeep.server.storage.head_repository import HeadRepository, select_active
from threadkeep.server.storage.index import MAX_FETCH_BYTES, Index, SearchRequest
from threadkeep.server.storage.outbox_flusher import OutboxFlusher

_MAX_RESPONSE_BYTES = 6 << 20
_ID_BATCH_SIZE = 10_000
_METADATA_PAGE_SIZE = 2000


class MessageDocumentMissingError(Exception):
    """A message is not in the index, usually because its conversation was deleted after the head was read."""


def _is_outdated(stored: Message | None, committed: Message) -> bool:
    return stored is None or stored.change_count < committed.change_count


class MessageReader:
    """Its results are as stored: they are not yet masked under the current policy."""

    def __init__(self, index: Index, heads: HeadRepository, flusher: OutboxFlusher) -> None:
        self._index, self._heads, self._flusher = index, heads, flusher

    def get_documents(self, document_ids: Sequence[str]) -> list[Message | None]:
        """Exactly what the index holds, with no outbox or deferred update applied."""
        return self._get_decoded(document_ids, decode_message)

    def get_by_seq(self, head: ConversationHead, seqs: Sequence[int]) -> list[Message]:
        """Return the messages as of `head`, in the order of `seqs`. Stops once they exceed what a response can hold."""
        messages: list[Message] = []
        for batch in self.iterate_by_id(head, [build_message_id(head.incarnation, seq) for seq in seqs]):
            messages += batch
            if sum(message.source_bytes for message in messages) > _MAX_RESPONSE_BYTES:
                break
        return messages

    def iterate_by_id(self, head: ConversationHead, document_ids: Sequence[str]) -> Iterator[list[Message]]:
        """Yield the messages as of `head`, in batches of bounded size. Raises `MessageDocumentMissingError`."""
        fits_one_call = head.total_indexed_bytes <= MAX_FETCH_BYTES
        batch_size = max(1, len(document_ids) if fits_one_call else MAX_FETCH_BYTES // head.max_indexed_bytes)
        found = {message.document_id: message for message in head.outbox.tail}
        committed = {message.document_id: message for message in head.outbox.messages}
        if head.outbox.is_deferred or self._flusher.is_flushed(head):
            found |= committed
        for batch in batched(document_ids, batch_size, strict=False):
            to_fetch = [document_id for document_id in batch if document_id not in found]
            for document_id, message in zip(to_fetch, self.get_documents(to_fetch), strict=True):
                if document_id in committed and _is_outdated(message, committed[document_id]):
                    # Its writer has died. A search must find whatever a response has contained.
                    self._flusher.flush_for_reader([head])
                    message = committed[document_id]
                if message is None:
                    raise MessageDocumentMissingError
                found[document_id] = message
            yield [head.apply_deferred_updates(found.pop(document_id)) for document_id in batch]

    def find_by_id(self, user: str, message_ids: Sequence[str], incarnation: str | None = None) -> list[Message]:
        """Return those of the user's messages that have these public ids. Check each against its head before use.

        With `incarnation`, that conversation's outbox must have been flushed.
        """
        native_ids = [id for id in message_ids if is_native_message_id(id)]
        candidates = [
            message or (None if incarnation else self._find_deferred(user, message_id))
            for message_id, message in zip(native_ids, self.get_documents(native_ids), strict=True)
        ]
        messages = [m for m in candidates if m and m.user == user and incarnation in (None, m.incarnation)]
        # A migrated message keeps its legacy id, which says nothing of its document, even if it looks native.
        if legacy_ids := set(message_ids) - {message.id for message in messages}:
            filters = build_term_filters(kind=DocumentKind.MESSAGE, user=user, incarnation=incarnation)
            request = SearchRequest(all_of(build_terms_filter("id", legacy_ids), *filters), 10)
            messages += [
                decode_message(hit["_source"]) for hits in self._index.refresh_and_scan(request) for hit in hits
            ]
        return messages

    def reconcile_message(self, head: ConversationHead, message: Message) -> Message | None:
        """Bring a `message` that was read before `head` up to date with it. `None` if it has been purged since."""
        # A deferred update can have reached it, and left the head, between the two reads.
        if not (head.has_had_deferred_updates or head.outbox.find_document(message.document_id)):
            return message
        try:
            return next(self.iterate_by_id(head, [message.document_id]))[0]
        except MessageDocumentMissingError:
            return None

    def get_max_trace_numbers(self, head: ConversationHead, parent_ids: Sequence[str]) -> dict[str, int]:
        """The outbox of `head` must have been flushed."""
        counter_ids = [build_trace_counter_id(head.incarnation, parent_id) for parent_id in parent_ids]
        counters = self._get_decoded(counter_ids, decode_trace_counter)
        return {id: counter.trace_number if counter else 0 for id, counter in zip(parent_ids, counters, strict=True)}

    def get_idempotency_record(self, namespace: str, idempotency_key: str) -> IdempotencyRecord | None:
        (record,) = self._get_decoded(
            [build_idempotency_record_id(namespace, idempotency_key)], decode_idempotency_record
        )
        return record

    def find_idempotency_record(self, head: ConversationHead, idempotency_key: str) -> IdempotencyRecord | None:
        """Makes a call only for a key that the conversation has probably seen, and whose record has left the head."""
        record_id = build_idempotency_record_id(head.incarnation, idempotency_key)
        if isinstance(record := head.outbox.find_document(record_id), IdempotencyRecord):
            return record
        if head.key_filter and not head.key_filter.may_contain(record_id):
            return None
        return self.get_idempotency_record(head.incarnation, idempotency_key)

    def get_committed(self, head_ids: Sequence[str], document_ids: Sequence[str]) -> list[Message | None]:
        """Return one message of each head, whether or not it has been flushed."""
        messages = self.get_documents(document_ids)
        missing = [position for position, message in enumerate(messages) if message is None]
        for position, head in zip(missing, self._heads.get_heads([head_ids[p] for p in missing]), strict=True):
            messages[position] = self._get_from_head(select_active([head]), document_ids[position])
        return messages

    def _find_deferred(self, user: str, message_id: str) -> Message | None:
        """Find a message that is not in the index through its conversation's first message, which always is."""
        (first,) = self.get_documents([build_message_id(parse_message_id(message_id)[0], 1)])
        if first is None or first.user != user:
            return None
        return self._get_from_head(select_active(self._heads.get_heads([first.head_id])), message_id)

    def _get_from_head(self, heads: Sequence[ConversationHead], document_id: str) -> Message | None:
        for head in heads:
            if isinstance(message := head.outbox.find_document(document_id), Message):
                return message
        # It may have been flushed since it was looked for.
        return self.get_documents([document_id])[0]

    def scan_metadata(
        self, incarnations: Collection[str], message_ids: Sequence[str] | None = None
    ) -> Iterator[list[Message]]:
        """Yield the messages of these conversations, or those with the public `message_ids`, without their content."""
        filters = [build_terms_filter("incarnation", incarnations), *build_term_filters(kind=DocumentKind.MESSAGE)]
        queries: list[Query] = [all_of(*filters)]
        if message_ids is not None:
            batches = batched(message_ids, _ID_BATCH_SIZE, strict=False)
            queries = [all_of(build_terms_filter("id", batch), *filters) for batch in batches]
        excluded = (*MESSAGE_CONTENT_FIELDS, *SEARCH_FIELDS, "original")
        for query in queries:
            for hits in self._index.refresh_and_scan(
                SearchRequest(query, _METADATA_PAGE_SIZE, source_excludes=excluded)
            ):
                yield [decode_message(hit["_source"]) for hit in hits]

    def _get_decoded[Document](
        self, document_ids: Sequence[str], decode: Callable[[JsonObject], Document]
    ) -> list[Document | None]:
        # With no source filter: that costs OpenSearch half a millisecond for each document.
        return [decode(hit["_source"]) if hit else None for hit in self._index.get_documents(document_ids)]
