"""From a caller's search body to the page that it requests. Importing this loads the query compiler."""

from dataclasses import dataclass
from typing import Any

from threadkeep.models.base import JsonObject
from threadkeep.models.replies import Hit
from threadkeep.server.domain.pagination import PageItem, PageRequest, SearchPageRequest
from threadkeep.server.query.fields import Fields
from threadkeep.server.query.highlight import serialize_highlight
from threadkeep.server.query.search import Search, parse_search
from threadkeep.server.services.context import RequestContext
from threadkeep.server.storage.unmasked_search import parse_unmasked_search

DEFAULT_SEARCH_SIZE = 10


@dataclass(frozen=True)
class ParsedSearch:
    search: Search
    fields: Fields

    def to_page_request(self, size: int, tie_order: str) -> SearchPageRequest:
        """Equally good matches come in `tie_order` of their creation."""
        search = self.search
        sort = search.sort or [{"_score": {"order": "desc"}}, {"created_time": {"order": tie_order}}]
        page = PageRequest(size, search.start, search.cursor)
        return SearchPageRequest(page, sort, search.query, search.search_after, search.highlight)

    def serialize_hit(self, item: PageItem[Any]) -> Hit:
        """The sort values and highlights that the search asked for."""
        hit, result = item.hit or {}, Hit()
        if self.search.sort:
            result["sort"] = hit["sort"][: len(self.search.sort)]
        if "highlight" in hit:
            result["highlight"] = serialize_highlight(hit["highlight"], self.fields)
        return result


def parse_search_body(context: RequestContext, body: JsonObject, fields: Fields) -> ParsedSearch:
    parse = parse_unmasked_search if context.reads_unmasked else parse_search
    return ParsedSearch(parse(body, fields), fields)
