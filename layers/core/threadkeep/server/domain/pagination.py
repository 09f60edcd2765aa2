"""Pages and cursors. A cursor holds only a position, so it grants nothing."""

import base64
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import orjson

from threadkeep.models.base import MAX_PAGE_SIZE, JsonObject
from threadkeep.server.errors import BadRequestError

DEFAULT_LIST_SIZE = 50
MAX_RESULT_WINDOW = 10_000
INVALID_CURSOR_MESSAGE = "cursor: not one that this list, with this order or sort, has issued"


def encode_cursor(position: Sequence[Any]) -> str:
    return base64.urlsafe_b64encode(orjson.dumps(position)).decode().rstrip("=")


def decode_cursor(cursor: str) -> list[Any]:
    try:
        position = orjson.loads(base64.urlsafe_b64decode(cursor + "=="))
    except ValueError:
        raise BadRequestError(INVALID_CURSOR_MESSAGE) from None
    if not isinstance(position, list) or not position or any(isinstance(part, list | dict) for part in position):
        raise BadRequestError(INVALID_CURSOR_MESSAGE)
    return position


def clamp_page_size(size: int | None, default: int = DEFAULT_LIST_SIZE) -> int:
    return default if size is None else min(size, MAX_PAGE_SIZE)


class PageRequest(NamedTuple):
    """One page of a list."""

    size: int
    offset: int = 0
    cursor: str | None = None
    order: str | None = None
    """`None` for the list's default order."""


class SearchPageRequest(NamedTuple):
    """One page of a list or search, with its sort and query in OpenSearch's DSL."""

    page: PageRequest
    sort: Sequence[JsonObject]
    query: JsonObject | None = None
    """`None` for a list, which can reveal nothing about content."""
    search_after: Sequence[Any] | None = None
    highlight: JsonObject | None = None

    @classmethod
    def for_list(cls, page: PageRequest, sort_field: str, default_order: str) -> Self:
        return cls(page, [{sort_field: {"order": page.order or default_order}}])

    def may_use_field(self, name_prefix: str) -> bool:
        """False if neither the query nor the sort names a stored field that starts with `name_prefix`."""
        return f'"{name_prefix}'.encode() in orjson.dumps([self.query, self.sort])


class PageItem[Document](NamedTuple):
    document: Document
    position: Sequence[Any]
    """Where the next page starts if this is the last item."""
    hit: JsonObject | None = None
    """In a search: OpenSearch's `_score`, `sort` and `highlight`."""


class ResultPage[Document](NamedTuple):
    items: list[PageItem[Document]]
    total: int
    has_more: bool

    @property
    def documents(self) -> list[Document]:
        return [item.document for item in self.items]

    def replace_documents(self, documents: Sequence[Document]) -> ResultPage[Document]:
        """With fewer `documents` than items, the page ends early."""
        items = [
            PageItem(document, old.position, old.hit) for document, old in zip(documents, self.items, strict=False)
        ]
        return ResultPage(items, self.total, self.has_more or len(items) < len(self.items))
