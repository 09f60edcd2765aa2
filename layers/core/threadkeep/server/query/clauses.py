"""Builders for OpenSearch query clauses, and traversal of a compiled query."""

from collections.abc import Callable, Iterable
from typing import Any

Query = dict[str, Any]

MATCH_ALL: Query = {"match_all": {}}
MATCH_NONE: Query = {"match_none": {}}
OCCURRENCES = ("must", "filter", "should", "must_not")

_SUBQUERIES = {
    "bool": OCCURRENCES,
    "boosting": ("positive", "negative"),
    "constant_score": ("filter",),
    "dis_max": ("queries",),
    "function_score": ("query",),
    "nested": ("query",),
}


def build_term_filters(**values: Any) -> list[Query]:
    """A term clause for each value that is not `None`."""
    return [{"term": {field: value}} for field, value in values.items() if value is not None]


def build_terms_filter(field: str, values: Iterable[Any]) -> Query:
    return {"terms": {field: list(values)}}


def build_exists_filter(field: str) -> Query:
    return {"exists": {"field": field}}


def build_range_filter(field: str, **bounds: int | None) -> Query:
    """A range clause with the bounds (`gt`, `gte`, `lt`, `lte`) that are not `None`."""
    return {"range": {field: {name: bound for name, bound in bounds.items() if bound is not None}}}


def all_of(*clauses: Query, must_not: Iterable[Query] = ()) -> Query:
    return {"bool": {"filter": list(clauses), "must_not": list(must_not)}}


def any_of(*clauses: Query) -> Query:
    """With no clauses this matches nothing, whereas an empty `bool` query would match every document."""
    if len(clauses) > 1:
        return {"bool": {"should": list(clauses)}}
    return clauses[0] if clauses else MATCH_NONE


def build_dis_max(queries: list[Query], tie_breaker: float = 0.0) -> Query:
    if len(queries) > 1:
        return {"dis_max": {"queries": queries, "tie_breaker": tie_breaker}}
    return any_of(*queries)


def build_constant_score(query: Query) -> Query:
    return {"constant_score": {"filter": query}}


def apply_boost(query: Query, boost: float) -> Query:
    return query if boost == 1 else {"bool": {"must": [query], "boost": boost}}


def get_subqueries(query: Query) -> list[Query]:
    ((kind, body),) = query.items()
    queries: list[Query] = []
    for name in _SUBQUERIES.get(kind, ()):
        inner = body.get(name, [])
        queries += inner if isinstance(inner, list) else [inner]
    return queries


def map_subqueries(query: Query, transform: Callable[[Query], Query]) -> Query:
    ((kind, body),) = query.items()
    transformed = {
        name: [transform(inner) for inner in body[name]] if isinstance(body[name], list) else transform(body[name])
        for name in _SUBQUERIES.get(kind, ())
        if name in body
    }
    return {kind: body | transformed}
