"""In-place updates of messages, which change documents without a commit."""

import time
from collections.abc import Callable, Sequence

from threadkeep.models.base import JsonObject
from threadkeep.server.deadlines import TimeBudget
from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.domain.message import Message
from threadkeep.server.infrastructure.opensearch import BulkAction, build_conditional_write
from threadkeep.server.query.clauses import Query, all_of, build_exists_filter, build_term_filters
from threadkeep.server.storage.codec.base import DocumentKind
from threadkeep.server.storage.codec.content import add_search_fields, set_sizes
from threadkeep.server.storage.codec.messages import (
    decode_idempotency_record,
    decode_message,
    encode_idempotency_record,
    encode_message,
)
from threadkeep.server.storage.index import Index, SearchRequest

# Redaction can take seconds for one message, so a page is sized, and its results are saved, by elapsed time.
SAVE_INTERVAL_SECONDS = 1.0
_MIN_PAGE_SIZE, _MAX_PAGE_SIZE = 50, 800


class MessageUpdater:
    def __init__(self, index: Index) -> None:
        self._index = index

    def update_messages(
        self,
        query: Query,
        update: Callable[[Message], Message],
        budget: TimeBudget,
        on_saved: Callable[[Sequence[Message]], None] | None = None,
    ) -> bool:
        """Apply `update` to every match of `query`. Its result must no longer match.

        Return True once nothing matches, or False if `budget` runs out first. At least one message is saved either way.
        """
        request = SearchRequest(query, _MIN_PAGE_SIZE)
        while True:
            if request.search_after is None:
                self._index.refresh()
            result = self._index.search(request)
            if not result.hits and request.search_after is None:
                return True
            save_at = time.monotonic() + SAVE_INTERVAL_SECONDS
            messages, actions = [], []
            for hit in result.hits:
                messages.append(update(decode_message(hit["_source"])))
                actions.append(_build_update(messages[-1], DocumentVersion.from_hit(hit)))
                if time.monotonic() >= save_at:
                    break
            versions = self._index.write_documents(actions)
            if on_saved:
                on_saved([message for message, version in zip(messages, versions, strict=True) if version])
            if budget.is_exhausted:
                return False
            is_page_done = len(messages) == len(result.hits)
            size = min(4 * request.size, _MAX_PAGE_SIZE) if is_page_done else len(messages)
            # After the last page, start again: a version conflict leaves its message matching.
            is_last_page = is_page_done and not result.has_more
            search_after = None if is_last_page else result.hits[len(messages) - 1]["sort"]
            request = request._replace(size=size, search_after=search_after)

    def remove_request_hashes(self, budget: TimeBudget, incarnation: str | None = None) -> bool:
        """Upgrade format 1 idempotency records, whose hash of the request could confirm a guess at removed text.

        Return True once none is left in that conversation, or by default in the org.
        """
        filters = build_term_filters(kind=DocumentKind.IDEMPOTENCY_RECORD, incarnation=incarnation)
        request = SearchRequest(all_of(*filters, must_not=[build_exists_filter("format")]), _MAX_PAGE_SIZE)
        for hits in self._index.refresh_and_scan(request):
            self._index.write_documents([_build_record_upgrade(hit) for hit in hits])
            if budget.is_exhausted:
                return False
        return True


def _build_update(message: Message, expected_version: DocumentVersion) -> BulkAction:
    source = encode_message(message)
    set_sizes(message, source)
    return build_conditional_write(add_search_fields(source), expected_version)


def _build_record_upgrade(hit: JsonObject) -> BulkAction:
    source = encode_idempotency_record(decode_idempotency_record(hit["_source"]))
    return build_conditional_write(source, DocumentVersion.from_hit(hit))
