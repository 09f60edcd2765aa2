"""The `match` family, on one field or several."""

from collections.abc import Callable
from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query import parameters as p
from threadkeep.server.query.clauses import (
    MATCH_ALL,
    MATCH_NONE,
    Query,
    any_of,
    apply_boost,
    build_constant_score,
    build_dis_max,
)
from threadkeep.server.query.context import CompileContext
from threadkeep.server.query.field_resolver import ResolvedField, UnknownFieldError, expand_field_pattern
from threadkeep.server.query.fields import MAX_PREFIX_LENGTH
from threadkeep.server.query.limits import MAX_CLAUSES, ClauseBudget, find_word_spans
from threadkeep.server.query.metadata_index import Scalar, encode_number_sort_key, format_scalar, parse_epoch_millis
from threadkeep.server.query.parameters import Options
from threadkeep.server.query.term_level import (
    MAX_FUZZY_TERM_LENGTH,
    build_equality_query,
    build_pattern_query,
    build_sort_key_filter,
    build_text_entry_filter,
)
from threadkeep.server.query.tokenizer import COMMON_WORDS
from threadkeep.server.query.values import FieldTypeError

WeightedFields = list[tuple[ResolvedField, float]]

_COMMON_WORD_WEIGHT = 0.1
_MAX_WEIGHTED_WORDS = 64

check_field_list = p.build_list_check(p.check_string, MAX_CLAUSES)
check_multi_match_type = p.build_enum_check(
    "best_fields", "most_fields", "cross_fields", "phrase", "phrase_prefix", "bool_prefix"
)

_ANALYZED = {
    **p.COMMON_PARAMETERS,
    "query": p.check_scalar,
    "analyzer": p.check_analyzer,
    "zero_terms_query": p.build_enum_check("none", "all"),
    "lenient": p.check_boolean,
    "max_expansions": p.check_count,
}
_PHRASE = {**_ANALYZED, "slop": p.check_count}
_MATCH = {
    **_ANALYZED,
    "operator": p.check_operator,
    "minimum_should_match": p.check_minimum_should_match,
    "fuzziness": p.check_fuzziness,
    "prefix_length": p.check_count,
    "fuzzy_transpositions": p.check_boolean,
    "fuzzy_rewrite": p.check_string,
    "auto_generate_synonyms_phrase_query": p.check_boolean,
}
_MULTI_MATCH = {
    **_MATCH,
    **_PHRASE,
    "fields": check_field_list,
    "type": check_multi_match_type,
    "tie_breaker": p.check_fraction,
}
_KIND_OF_TYPE = {"phrase": "match_phrase", "phrase_prefix": "match_phrase_prefix", "bool_prefix": "match_bool_prefix"}


def compile_match(kind: str, context: CompileContext, body: Any) -> Query:
    """`match`, `match_phrase`, `match_phrase_prefix` or `match_bool_prefix`."""
    target, options = context.parse_field_clause(kind, body, _PHRASE if "phrase" in kind else _MATCH, "query")
    query = build_per_field(
        [(target, 1)], options, lambda target: _match_field(context, kind, target, options["query"], options)
    )
    return apply_boost(query, options.get("boost", 1))


def compile_multi_match(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("multi_match", body, _MULTI_MATCH, "query")
    return _match_listed_fields(context, options)


def compile_combined_fields(context: CompileContext, body: Any) -> Query:
    """OpenSearch's own version merges the fields' statistics, which are shared. This one matches the same documents."""
    options = p.parse_options("combined_fields", body, {**_MATCH, "fields": check_field_list}, "query", "fields")
    return _match_listed_fields(context, {**options, "type": "cross_fields", "tie_breaker": 1.0})


def _match_listed_fields(context: CompileContext, options: Options) -> Query:
    targets = resolve_weighted_fields(context, options.get("fields") or ["*"], options)
    return apply_boost(match_fields(context, targets, options["query"], options), options.get("boost", 1))


def resolve_weighted_fields(context: CompileContext, names: list[str], options: Options) -> WeightedFields:
    """Parse names such as `input^2` and `additional_info.*`. A pattern makes the query lenient by default."""
    by_key: dict[str, tuple[ResolvedField, float]] = {}
    for entry in names:
        name, caret, boost = entry.partition("^")
        weight = p.parse_options("fields", {"boost": boost}, p.COMMON_PARAMETERS)["boost"] if caret else 1.0
        if "*" in name:
            options.setdefault("lenient", True)
        try:
            targets = expand_field_pattern(context.fields, name)
        except UnknownFieldError:
            if options.get("lenient"):
                continue
            raise
        for target in targets:
            key = f"{target.index_field} {target.keys} {target.is_exact}" if target.keys else target.name
            by_key[key] = (target, weight * by_key[key][1] if key in by_key else weight)
    return list(by_key.values())


def build_per_field(
    targets: WeightedFields, options: Options, build: Callable[[ResolvedField], Query], tie_breaker: float = 0.0
) -> Query:
    queries = []
    for target, weight in targets:
        try:
            queries.append(apply_boost(build(target), weight))
        except FieldTypeError:
            if not options.get("lenient"):
                raise
    return build_dis_max(queries, options.get("tie_breaker", tie_breaker))


def match_fields(context: CompileContext, targets: WeightedFields, value: Scalar, options: Options) -> Query:
    """Build the query for `multi_match`."""
    match_type = options.get("type", "best_fields")
    if not targets:
        context.budget.add_clauses()
    if match_type == "cross_fields":
        return _match_cross_fields(context, targets, value, options)
    kind = _KIND_OF_TYPE.get(match_type, "match")
    tie_breaker = 1.0 if match_type in ("most_fields", "bool_prefix") else 0.0
    return build_per_field(
        targets, options, lambda target: _match_field(context, kind, target, value, options), tie_breaker
    )


def _match_cross_fields(context: CompileContext, targets: WeightedFields, value: Scalar, options: Options) -> Query:
    """Each word may be in a different field."""
    text = format_scalar(value)
    analyzed = [(target, weight) for target, weight in targets if target.is_analyzed]
    exact_targets = [(target, weight) for target, weight in targets if not target.is_analyzed]
    per_field_options = {**options, "type": "best_fields"}
    groups = [match_fields(context, exact_targets, value, per_field_options)] if exact_targets else []
    if analyzed:
        spans = find_word_spans(text)
        words = [match_fields(context, analyzed, text[start:end], per_field_options) for start, end in spans]
        if not words:
            context.budget.add_clauses()
            groups.append(_build_zero_terms_query(options))
        elif options.get("operator") == "and":
            groups.append({"bool": {"must": words}})
        else:
            minimum_match = p.pick_options(options, "minimum_should_match") if len(words) > 1 else {}
            groups.append({"bool": {"should": words, **minimum_match}})
    return build_dis_max(groups, options.get("tie_breaker", 0.0))


def _build_zero_terms_query(options: Options) -> Query:
    return MATCH_ALL if options.get("zero_terms_query") == "all" else MATCH_NONE


def _match_field(context: CompileContext, kind: str, target: ResolvedField, value: Scalar, options: Options) -> Query:
    text = format_scalar(value)
    context.budget.add_text(text)
    if not target.is_analyzed:
        context.budget.add_clauses()
        return _match_exact_value(context.budget, kind, target, value, options)
    spans = context.budget.add_words(text)
    field = target.analyzed_field
    if not spans and "analyzer" not in options:
        return _build_zero_terms_query(options)
    if kind == "match_phrase_prefix":
        query = _match_phrase_prefix(field, text, spans, options)
    elif kind == "match_phrase":
        query = {kind: {field: {"query": text, **p.pick_options(options, "analyzer", "slop", "zero_terms_query")}}}
    else:
        query = _match_words(context.budget, kind, field, text, options)
    if target.type == "info" and "prefix" not in kind and "fuzziness" not in options:
        query = _match_typed_value(target, value, query)
    return target.wrap_nested(query)


def _match_exact_value(
    budget: ClauseBudget, kind: str, target: ResolvedField, value: Scalar, options: Options
) -> Query:
    if "prefix" in kind:
        return build_pattern_query(budget, "prefix", target, format_scalar(value), {})
    if kind == "match" and "fuzziness" in options and target.type not in ("date", "long"):
        text = format_scalar(value)
        if len(text) <= MAX_FUZZY_TERM_LENGTH:
            return build_pattern_query(budget, "fuzzy", target, text, get_fuzzy_options(options))
    return build_equality_query(kind, target, value)


def get_fuzzy_options(options: Options) -> Options:
    return {
        **p.pick_options(options, "fuzziness", "prefix_length"),
        "transpositions": options.get("fuzzy_transpositions", True),
    }


def _match_words(budget: ClauseBudget, kind: str, field: str, text: str, options: Options) -> Query:
    parameters = {"query": text, **p.pick_options(options, "analyzer", "operator", "minimum_should_match")}
    if kind == "match":
        parameters |= p.pick_options(options, "zero_terms_query")
    if "fuzziness" not in options:
        return _boost_rare_words(field, parameters) if kind == "match" else {kind: {field: parameters}}
    # Another analyzer may keep the whole text as one word.
    for start, end in find_word_spans(text) if options.get("analyzer", "standard") == "standard" else [(0, len(text))]:
        if end - start > MAX_FUZZY_TERM_LENGTH:
            raise BadRequestError(f"[fuzziness] works on words of at most {MAX_FUZZY_TERM_LENGTH} characters")
        budget.add_pattern("fuzziness", 2 * (end - start))
    fuzzy = parameters | p.pick_options(options, "fuzziness", "prefix_length", "fuzzy_transpositions")
    # Fuzzy matches all have the same score, so the word itself is added to rank first.
    exact = {"match": {field: p.pick_options(parameters, "query", "analyzer")}}
    return {"bool": {"must": [{kind: {field: {**fuzzy, "fuzzy_rewrite": "constant_score"}}}], "should": [exact]}}


def _boost_rare_words(field: str, parameters: Options) -> Query:
    """Scores must not use the shard's term frequencies, so a fixed list identifies the common words."""
    text = parameters["query"]
    words = [text[start:end] for start, end in find_word_spans(text)]
    uncommon_words = [word for word in words if word.lower() not in COMMON_WORDS]
    if len(uncommon_words) == len(words) or len(words) > _MAX_WEIGHTED_WORDS or "analyzer" in parameters:
        return {"match": {field: parameters}}
    all_words = {"match": {field: {**parameters, "boost": _COMMON_WORD_WEIGHT}}}
    if not uncommon_words:
        return all_words
    rare_words = {"match": {field: {"query": " ".join(uncommon_words), "boost": 1 - _COMMON_WORD_WEIGHT}}}
    return {"bool": {"must": [all_words], "should": [rare_words]}}


def _match_phrase_prefix(field: str, text: str, spans: list[tuple[int, int]], options: Options) -> Query:
    analysis = p.pick_options(options, "analyzer")
    words_query = {"match_bool_prefix": {field: {"query": text, "operator": "and", **analysis}}}
    if len(spans) < 2:
        return words_query
    start, end = spans[-1]
    leading_text, last_prefix = text[:start], text[start:end][:MAX_PREFIX_LENGTH]
    positional_query: Query
    if options.get("slop"):
        positional_query = {
            "match_phrase": {
                f"{field}.starts": {"query": leading_text + last_prefix, "slop": options["slop"], **analysis}
            }
        }
    else:
        adjacent = {"mode": "ordered", "max_gaps": 0}
        parts: list[Options] = [
            {"query": leading_text, **adjacent},
            {"query": last_prefix, "use_field": f"{field}.starts"},
        ]
        intervals = [{"match": {**part, **analysis}} for part in parts]
        positional_query = {"intervals": {field: {"all_of": {"intervals": intervals, **adjacent}}}}
    return {"bool": {"must": [words_query], "filter": [positional_query]}}


def _match_typed_value(target: ResolvedField, value: Scalar, word_query: Query) -> Query:
    """As words, 5 would match -5 but not 5.0, and a date would match every date of its year."""
    text = format_scalar(value)
    if encode_number_sort_key(value) is not None:
        text_query = {"bool": {"must": [word_query], "filter": [build_text_entry_filter(target.index_field)]}}
        return any_of(build_sort_key_filter(target, [value]), text_query)
    if parse_epoch_millis(text) is not None:
        phrase = {"match_phrase": {target.analyzed_field: {"query": text}}}
        day_or_instant = {"range": {f"{target.index_field}.date": {"gte": text, "lte": text}}}
        return any_of(
            build_constant_score(day_or_instant) if len(text) == 10 else build_sort_key_filter(target, [value]), phrase
        )
    return word_query
