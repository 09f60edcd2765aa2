"""The allow-list of query types, and the compound queries. No part of a caller's query is forwarded unvalidated."""

from collections.abc import Callable
from functools import partial
from typing import Any

from threadkeep.server.query import full_text, term_level
from threadkeep.server.query import parameters as p
from threadkeep.server.query.clauses import (
    MATCH_ALL,
    OCCURRENCES,
    Query,
    apply_boost,
    build_constant_score,
    build_dis_max,
)
from threadkeep.server.query.context import CompileContext
from threadkeep.server.query.function_score import compile_function_score
from threadkeep.server.query.intervals import compile_intervals

_BOOL = {
    **p.COMMON_PARAMETERS,
    **dict.fromkeys(OCCURRENCES, p.accept_any),
    "minimum_should_match": p.check_minimum_should_match,
    "adjust_pure_negative": p.check_boolean,
}
_BOOSTING = {
    **p.COMMON_PARAMETERS,
    "positive": p.accept_any,
    "negative": p.accept_any,
    "negative_boost": p.check_weight,
}
_DIS_MAX = {**p.COMMON_PARAMETERS, "queries": p.accept_any, "tie_breaker": p.check_fraction}
_REJECTION_REASONS = {
    **dict.fromkeys(("script", "script_score"), "it runs code"),
    **dict.fromkeys(
        ("more_like_this", "percolate", "has_child", "has_parent", "parent_id"), "it reads other documents"
    ),
    **dict.fromkeys(("wrapper", "template"), "it hides another query"),
    "common": "it draws on other users' words",
    "nested": "no field is nested; name a path such as additional_info.order.id in an ordinary query",
}


def compile_query(context: CompileContext, query: Any) -> Query:
    kind, body = p.get_only_member("query type", query)
    if compile_clause := _COMPILERS.get(kind):
        return compile_clause(context, body)
    if kind in _REJECTION_REASONS:
        raise p.build_parsing_error(f"[{kind}] query is not allowed: {_REJECTION_REASONS[kind]}")
    raise p.build_parsing_error(f"unknown query {p.quote_name(kind)}")


def _compile_subqueries(context: CompileContext, queries: Any) -> list[Query]:
    return [context.compile_subquery(query) for query in (queries if isinstance(queries, list) else [queries])]


def _compile_bool(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("bool", body, _BOOL)
    compiled = {
        name: _compile_subqueries(context, options[name]) for name in OCCURRENCES if options.get(name, []) != []
    }
    if compiled.keys() <= {"must_not"}:
        context.budget.add_clauses()
    query = {"bool": compiled | p.pick_options(options, "minimum_should_match")} if compiled else MATCH_ALL
    return apply_boost(query, options.get("boost", 1))


def _compile_boosting(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("boosting", body, _BOOSTING, "positive", "negative", "negative_boost")
    compiled = {name: context.compile_subquery(options[name]) for name in ("positive", "negative")}
    return apply_boost({"boosting": compiled | p.pick_options(options, "negative_boost")}, options.get("boost", 1))


def _compile_constant_score(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("constant_score", body, {**p.COMMON_PARAMETERS, "filter": p.accept_any}, "filter")
    return apply_boost(build_constant_score(context.compile_subquery(options["filter"])), options.get("boost", 1))


def _compile_dis_max(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("dis_max", body, _DIS_MAX, "queries")
    queries = _compile_subqueries(context, options["queries"])
    if not queries:
        context.budget.add_clauses()
    return apply_boost(build_dis_max(queries, options.get("tie_breaker", 0.0)), options.get("boost", 1))


def _compile_string_query(kind: str, context: CompileContext, body: Any) -> Query:
    # Compiling the two grammars would slow every cold start.
    from threadkeep.server.query import query_string

    compile_clause = (
        query_string.compile_query_string if kind == "query_string" else query_string.compile_simple_query_string
    )
    return compile_clause(context, body)


_COMPILERS: dict[str, Callable[[CompileContext, Any], Query]] = {
    "bool": _compile_bool,
    "boosting": _compile_boosting,
    "constant_score": _compile_constant_score,
    "dis_max": _compile_dis_max,
    "function_score": compile_function_score,
    "match_all": term_level.compile_match_all,
    "match_none": term_level.compile_match_none,
    "term": term_level.compile_term,
    "terms": term_level.compile_terms,
    "terms_set": term_level.compile_terms_set,
    "ids": term_level.compile_ids,
    "exists": term_level.compile_exists,
    "range": term_level.compile_range,
    **{kind: partial(term_level.compile_pattern, kind) for kind in ("prefix", "wildcard", "regexp", "fuzzy")},
    **{
        kind: partial(full_text.compile_match, kind)
        for kind in ("match", "match_phrase", "match_phrase_prefix", "match_bool_prefix")
    },
    "multi_match": full_text.compile_multi_match,
    "combined_fields": full_text.compile_combined_fields,
    "intervals": compile_intervals,
    **{kind: partial(_compile_string_query, kind) for kind in ("query_string", "simple_query_string")},
}
