"""The search of an exempt caller, who receives what was stored. So that is what the query must match."""

from dataclasses import replace

from threadkeep.models.base import JsonObject
from threadkeep.server.query.clauses import any_of
from threadkeep.server.query.fields import Fields
from threadkeep.server.query.search import Search, parse_search
from threadkeep.server.storage.filters import HAS_MASKED_COPY


def parse_unmasked_search(body: JsonObject, fields: Fields) -> Search:
    search = parse_search(body, fields, copies=2)
    stored_content_query = parse_search(body, fields.with_prefix("original"), copies=2).query
    matches_unmasked = {"bool": {"must": search.query, "must_not": HAS_MASKED_COPY}}
    matches_masked = {"bool": {"must": stored_content_query, "filter": HAS_MASKED_COPY}}
    return replace(search, query=any_of(matches_unmasked, matches_masked))
