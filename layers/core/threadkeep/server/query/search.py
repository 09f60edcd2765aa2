"""A search body, validated and compiled. The storage layer wraps the result in the scope filters."""

from dataclasses import dataclass
from typing import Any

from threadkeep.server.query import parameters as p
from threadkeep.server.query.clauses import MATCH_ALL
from threadkeep.server.query.compiler import compile_query
from threadkeep.server.query.context import CompileContext
from threadkeep.server.query.fields import Fields
from threadkeep.server.query.function_score import check_score, check_scores_are_finite
from threadkeep.server.query.highlight import parse_highlight
from threadkeep.server.query.sorting import parse_sort
from threadkeep.server.query.source_filter import SourceFilter, parse_source

_IGNORED_PARAMETERS = ("track_total_hits", "track_scores", "timeout", "version", "seq_no_primary_term")


def _require_false(value: Any) -> bool:
    if p.check_boolean(value):
        raise ValueError("false: it would show the statistics of other users' documents")
    return False


_BODY: dict[str, p.Check] = {
    **dict.fromkeys(("query", "post_filter", "sort", "search_after", "highlight", "_source"), p.accept_any),
    **dict.fromkeys(_IGNORED_PARAMETERS, p.check_scalar),
    "from": p.check_count,
    "size": p.build_integer_check(0, 2**63 - 1),
    "cursor": p.check_string,
    "min_score": check_score,
    "explain": _require_false,
    "profile": _require_false,
}


@dataclass(frozen=True)
class Search:
    query: dict[str, Any]
    sort: list[dict[str, Any]]
    start: int
    size: int | None
    search_after: list[Any] | None
    cursor: str | None
    highlight: dict[str, Any] | None
    source_filter: SourceFilter


def parse_search(body: dict[str, Any], fields: Fields, *, copies: int = 1) -> Search:
    """Raises `BadRequestError`, naming the clause, parameter or field, for whatever is not known to be safe.

    `copies` is how many such queries one OpenSearch request will hold, since they share its limit on clauses.
    """
    options = p.parse_options("search", body, _BODY)
    context = CompileContext(fields, compile_query, copies)
    query = main_query = compile_query(context, options.get("query", MATCH_ALL))
    if "post_filter" in options:
        query = {"bool": {"must": [query], "filter": [context.compile_subquery(options["post_filter"])]}}
    if "min_score" in options:
        query = {"function_score": {"query": query, "functions": [], "min_score": options["min_score"]}}
    check_scores_are_finite(query)
    sort, search_after = parse_sort(options.get("sort", []), options.get("search_after"), fields)
    if search_after is not None and options.get("from"):
        raise p.build_parsing_error("[search_after] cannot be used with [from]")
    return Search(
        query=context.budget.fit_leaf_limit(query),
        sort=sort,
        start=options.get("from", 0),
        size=options.get("size"),
        search_after=search_after,
        cursor=options.get("cursor"),
        highlight=parse_highlight(context, options["highlight"], main_query) if "highlight" in options else None,
        source_filter=parse_source(options.get("_source")),
    )
