"""Translates a request for a page into a search, and its hits into a page with cursors."""

from collections.abc import Callable, Mapping

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.domain.pagination import (
    INVALID_CURSOR_MESSAGE,
    MAX_RESULT_WINDOW,
    PageItem,
    ResultPage,
    SearchPageRequest,
    decode_cursor,
)
from threadkeep.server.errors import BadRequestError
from threadkeep.server.query.clauses import Query
from threadkeep.server.storage.index import Index, SearchRequest, SearchResult


def _hash_sort(request: SearchPageRequest) -> str:
    return compute_digest(request.sort)[:6]


def build_search_request(
    request: SearchPageRequest, scope_filter: Query, consistency_checks: Mapping[str, Query]
) -> SearchRequest:
    """The caller's query can only narrow `scope_filter`."""
    page = request.page
    if page.offset + page.size > MAX_RESULT_WINDOW:
        raise BadRequestError(f"from + size may be at most {MAX_RESULT_WINDOW}: use cursor to go further")
    if page.offset and (page.cursor or request.search_after):
        raise BadRequestError("from cannot be combined with cursor or search_after")
    # A unique last sort key means that no two pages disagree about a tie.
    (last,) = request.sort[-1].values()
    sort = [*request.sort, {"key": {"order": last["order"]}}]
    search_after = request.search_after and [*request.search_after, "~" if last["order"] == "asc" else "!"]
    if page.cursor:
        sort_hash, *search_after = decode_cursor(page.cursor)
        if sort_hash != _hash_sort(request) or len(search_after) != len(sort):
            raise BadRequestError(INVALID_CURSOR_MESSAGE)
    query = {"bool": {"must": request.query, "filter": scope_filter}} if request.query else scope_filter
    return SearchRequest(
        query, page.size, sort, page.offset, search_after, request.highlight, consistency_checks=consistency_checks
    )


def build_result_page[Document](
    request: SearchPageRequest, result: SearchResult, decode: Callable[[JsonObject], Document]
) -> ResultPage[Document]:
    sort_hash = _hash_sort(request)
    items = [PageItem(decode(hit["_source"]), [sort_hash, *hit["sort"]], hit) for hit in result.hits]
    return ResultPage(items, result.total, result.has_more)


def refresh_and_get_page[Document](
    index: Index, query: Query, request: SearchPageRequest, decode: Callable[[JsonObject], Document]
) -> ResultPage[Document]:
    search_request = build_search_request(request, query, {})
    index.refresh()
    return build_result_page(request, index.search(search_request), decode)
