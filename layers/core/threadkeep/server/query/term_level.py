"""Term-level queries. One that expands to many terms matches them all, at a constant score: the top N of the
shard's terms would depend on what other users wrote."""

from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query import parameters as p
from threadkeep.server.query.clauses import MATCH_ALL, MATCH_NONE, Query, any_of, apply_boost, build_constant_score
from threadkeep.server.query.context import CompileContext
from threadkeep.server.query.field_resolver import ResolvedField, build_key_filter, expand_field_pattern, resolve_field
from threadkeep.server.query.fields import METADATA_FIELD
from threadkeep.server.query.limits import MAX_CLAUSES, ClauseBudget
from threadkeep.server.query.metadata_index import (
    AFTER_QUOTED,
    DATES_START,
    NUMBERS_START,
    Scalar,
    encode_number_sort_key,
    encode_sort_key,
    format_scalar,
)
from threadkeep.server.query.parameters import Options
from threadkeep.server.query.regexp import estimate_regexp_states
from threadkeep.server.query.tokenizer import to_lowercase
from threadkeep.server.query.values import FieldTypeError, coerce_value, normalize_date

MAX_FUZZY_TERM_LENGTH = 128
_MAX_PATTERN_LENGTH = 1000
_MAX_TERMS = 65_536
_BOUNDS = ("gt", "gte", "lt", "lte")
_REGEXP_FLAG = "(?i:ALL|NONE|ANYSTRING|COMPLEMENT|EMPTY|INTERSECTION|INTERVAL)"

_check_values = p.build_list_check(p.check_scalar, _MAX_TERMS)
_TERM = {**p.COMMON_PARAMETERS, "value": p.check_scalar, "case_insensitive": p.check_boolean}
_PATTERNS: dict[str, dict[str, p.Check]] = {
    "prefix": {**_TERM, "rewrite": p.check_string},
    "wildcard": {**_TERM, "rewrite": p.check_string},
    "regexp": {
        **_TERM,
        "rewrite": p.check_string,
        "flags": p.build_pattern_check(rf"(?:{_REGEXP_FLAG}(?:\|{_REGEXP_FLAG}){{0,6}})?", "flag names joined by |"),
        "flags_value": p.check_count,
        "max_determinized_states": p.check_count,
    },
    "fuzzy": {
        **p.COMMON_PARAMETERS,
        "value": p.check_scalar,
        "rewrite": p.check_string,
        "fuzziness": p.check_fuzziness,
        "prefix_length": p.check_count,
        "max_expansions": p.check_count,
        "transpositions": p.check_boolean,
    },
}
_RANGE = {
    **p.COMMON_PARAMETERS,
    **dict.fromkeys((*_BOUNDS, "from", "to"), p.check_scalar),
    "include_lower": p.check_boolean,
    "include_upper": p.check_boolean,
    "format": p.build_pattern_check(r"[\w |:/.,'\[\]+-]{1,200}", "a date format"),
    "time_zone": p.check_time_zone,
    "relation": p.build_enum_check("intersects", "contains", "within"),
}
_TERMS_SET = {
    **p.COMMON_PARAMETERS,
    "terms": p.build_list_check(p.check_scalar, MAX_CLAUSES),
    "minimum_should_match_field": p.check_string,
}


def compile_term(context: CompileContext, body: Any) -> Query:
    target, options = context.parse_field_clause("term", body, _TERM, "value")
    context.budget.add_clauses()
    query = build_equality_query("term", target, options["value"], ignore_case=options.get("case_insensitive", False))
    return apply_boost(query, options.get("boost", 1))


def build_equality_query(clause: str, target: ResolvedField, value: Scalar, *, ignore_case: bool = False) -> Query:
    parameters: Options = {"value": coerce_value(clause, target, value)}
    if ignore_case and target.type not in ("date", "long"):
        if len(parameters["value"]) > _MAX_PATTERN_LENGTH:
            raise BadRequestError(f"[case_insensitive] takes a value of at most {_MAX_PATTERN_LENGTH} characters")
        parameters["case_insensitive"] = True
    if target.type != "info":
        return {"term": {target.index_field: parameters}}
    alternatives = [build_sort_key_filter(target, [value])]
    if ignore_case:
        alternatives.append({"term": {f"{target.index_field}.text.keyword": parameters}})
    return target.wrap_nested(build_constant_score(any_of(*alternatives)))


def build_sort_key_filter(target: ResolvedField, values: list[Scalar]) -> Query:
    """Entries that hold one of `values`. A number equals its string form, but two strings are equal only as strings."""
    sort_keys = []
    for value in values:
        number = encode_number_sort_key(value)
        sort_keys += [encode_sort_key(value)] if number is None else [number, encode_sort_key(format_scalar(value))]
    starts = range(0, len(sort_keys), _MAX_TERMS)
    return any_of(
        *[{"terms": {f"{target.index_field}.rank": sort_keys[start : start + _MAX_TERMS]}} for start in starts]
    )


def compile_terms(context: CompileContext, body: Any) -> Query:
    if not isinstance(body, dict):
        raise p.build_parsing_error("[terms] must be an object")
    name, raw_values = p.get_only_member(
        "field in [terms]", {k: v for k, v in body.items() if k not in p.COMMON_PARAMETERS}
    )
    if isinstance(raw_values, dict):
        raise BadRequestError("[terms] lookup is not allowed: it reads another document. List the values instead")
    options = p.parse_options(
        "terms",
        {**p.pick_options(body, "boost"), "values": raw_values},
        {**p.COMMON_PARAMETERS, "values": _check_values},
        "values",
    )
    target = resolve_field(context.fields, name)
    context.budget.add_clauses()
    values = [coerce_value("terms", target, value) for value in options["values"]]
    query: Query
    if target.type == "info":
        query = target.wrap_nested(build_constant_score(build_sort_key_filter(target, options["values"])))
    elif target.type == "date":
        # OpenSearch makes a clause of each date.
        context.budget.add_clauses(max(len(values) - 1, 0))
        query = build_constant_score(any_of(*[{"term": {target.index_field: {"value": value}}} for value in values]))
    else:
        query = {"terms": {target.index_field: values}}
    return apply_boost(query, options.get("boost", 1))


def compile_terms_set(context: CompileContext, body: Any) -> Query:
    target, options = context.parse_field_clause("terms_set", body, _TERMS_SET, "terms")
    if "minimum_should_match_field" not in options:
        raise p.build_parsing_error("[terms_set] requires [minimum_should_match_field]")
    count_field = resolve_field(context.fields, options["minimum_should_match_field"])
    if target.type == "info":
        raise FieldTypeError("terms_set", target, "to be written as [bool] with [minimum_should_match]")
    if count_field.type != "long":
        raise FieldTypeError("terms_set", count_field, "a number field as [minimum_should_match_field]")
    context.budget.add_clauses(len(options["terms"]) or 1)
    values = [coerce_value("terms_set", target, value) for value in options["terms"]]
    query = {
        "terms_set": {target.index_field: {"terms": values, "minimum_should_match_field": count_field.index_field}}
    }
    return apply_boost(query, options.get("boost", 1))


def compile_ids(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("ids", body, {**p.COMMON_PARAMETERS, "values": _check_values})
    context.budget.add_clauses()
    values = [format_scalar(value) for value in options.get("values", [])]
    return apply_boost({"terms": {resolve_field(context.fields, "_id").index_field: values}}, options.get("boost", 1))


def compile_exists(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("exists", body, {**p.COMMON_PARAMETERS, "field": p.check_string}, "field")
    targets = expand_field_pattern(context.fields, options["field"])
    context.budget.add_clauses(len(targets) or 1)
    return apply_boost(
        build_constant_score(any_of(*[build_exists_query(target) for target in targets])), options.get("boost", 1)
    )


def build_exists_query(target: ResolvedField) -> Query:
    if target.type != "info":
        return {"exists": {"field": target.index_field}}
    if target.keys is None:
        return target.wrap_nested(MATCH_ALL)
    path = target.name.removeprefix(METADATA_FIELD + ".")
    descendants = build_key_filter(target.index_field, [path + ".*"]) if "*" in path else None
    descendants = descendants or {"prefix": {f"{target.index_field}.key": {"value": (path + ".")[:200]}}}
    return target._replace(keys=None).wrap_nested(build_constant_score(any_of(target.keys, descendants)))


def compile_range(context: CompileContext, body: Any) -> Query:
    name, parameters = p.get_only_member("field in [range]", body)
    options = p.parse_options("range", parameters, _RANGE)
    if "from" in options:
        options["gte" if options.get("include_lower", True) else "gt"] = options["from"]
    if "to" in options:
        options["lte" if options.get("include_upper", True) else "lt"] = options["to"]
    context.budget.add_clauses()
    return apply_boost(
        build_range_query("range", resolve_field(context.fields, name), options), options.get("boost", 1)
    )


def build_range_query(clause: str, target: ResolvedField, options: Options) -> Query:
    # Of two bounds on one side, OpenSearch keeps the later.
    sides = {name[0]: name for name in options if name in _BOUNDS}
    bounds = p.pick_options(options, *sides.values())
    if not bounds:
        return build_exists_query(target)
    if target.type == "info":
        return target.wrap_nested(
            _build_metadata_range(target.index_field, bounds, p.pick_options(options, "format", "time_zone"))
        )
    date_options = p.pick_options(options, "format", "time_zone") if target.type == "date" else {}
    for name, value in bounds.items():
        bounds[name] = format_scalar(value) if "format" in date_options else coerce_value(clause, target, value)
    return {"range": {target.index_field: bounds | date_options}}


def _build_metadata_range(index_field: str, bounds: Options, date_options: Options) -> Query:
    """The bounds decide whether numbers, dates or strings are compared."""
    formatted = {name: format_scalar(value) for name, value in bounds.items()}
    if "format" in date_options:
        return {"range": {f"{index_field}.date": formatted | date_options}}
    numbers = {name: number for name, value in bounds.items() if (number := encode_number_sort_key(value))}
    if len(numbers) == len(bounds):
        sort_keys = {name: number + AFTER_QUOTED * (name in ("gt", "lte")) for name, number in numbers.items()}
        if "gt" not in sort_keys:
            sort_keys.setdefault("gte", NUMBERS_START)
        if "lte" not in sort_keys:
            sort_keys.setdefault("lt", DATES_START)
        return {"range": {f"{index_field}.rank": sort_keys}}
    dates = {name: normalize_date(value) for name, value in bounds.items()}
    if all(dates.values()):
        return {"range": {f"{index_field}.date": dates | date_options}}
    return {
        "bool": {
            "must": [{"range": {f"{index_field}.text.keyword": formatted}}],
            "filter": [build_text_entry_filter(index_field)],
        }
    }


def build_text_entry_filter(index_field: str) -> Query:
    return {"range": {f"{index_field}.rank": {"gte": DATES_START}}}


def compile_pattern(kind: str, context: CompileContext, body: Any) -> Query:
    """`prefix`, `wildcard`, `regexp` or `fuzzy`."""
    name, parameters = p.get_only_member(f"field in [{kind}]", body)
    if kind == "wildcard" and isinstance(parameters, dict):
        parameters = {"value" if key == kind else key: value for key, value in parameters.items()}
    target, options = context.parse_field_clause(kind, {name: parameters}, _PATTERNS[kind], "value")
    context.budget.add_clauses()
    return apply_boost(
        build_pattern_query(context.budget, kind, target, format_scalar(options["value"]), options),
        options.get("boost", 1),
    )


def build_pattern_query(
    budget: ClauseBudget,
    kind: str,
    target: ResolvedField,
    pattern: str,
    options: Options,
    *,
    lowercase_terms: bool = False,
) -> Query:
    """Terms that match a pattern. In `additional_info`, either a whole value or a word in one may match."""
    if target.type in ("date", "long"):
        raise FieldTypeError(kind, target, "a text or keyword field")
    max_length = MAX_FUZZY_TERM_LENGTH if kind == "fuzzy" else _MAX_PATTERN_LENGTH
    if len(pattern) > max_length:
        raise BadRequestError(f"[{kind}] takes a value of at most {max_length} characters")
    if kind != "prefix":
        budget.add_pattern(kind, _estimate_state_count(kind, pattern))
    parameters = p.pick_options(options, "case_insensitive", "flags", "fuzziness", "prefix_length", "transpositions")
    parameters["rewrite"] = "constant_score"
    patterns = {}
    if target.is_analyzed:
        patterns[target.analyzed_field] = to_lowercase(pattern) if lowercase_terms else pattern
    if target.type != "text":
        patterns[f"{target.index_field}.text.keyword" if target.type == "info" else target.index_field] = pattern
    alternatives = [{kind: {field: {"value": value, **parameters}}} for field, value in patterns.items()]
    query = alternatives[0] if len(alternatives) == 1 else build_constant_score(any_of(*alternatives))
    if kind == "fuzzy":
        exact = [{"term": {field: {"value": value}}} for field, value in patterns.items()]
        query = {"bool": {"must": [query], "should": exact}}
    return target.wrap_nested(query)


def _estimate_state_count(kind: str, pattern: str) -> int:
    return estimate_regexp_states(kind, pattern) if kind == "regexp" else len(pattern) * (2 if kind == "fuzzy" else 1)


def compile_match_all(context: CompileContext, body: Any) -> Query:
    context.budget.add_clauses()
    return apply_boost(MATCH_ALL, p.parse_options("match_all", body, p.COMMON_PARAMETERS).get("boost", 1))


def compile_match_none(context: CompileContext, body: Any) -> Query:
    context.budget.add_clauses()
    p.parse_options("match_none", body, p.COMMON_PARAMETERS)
    return MATCH_NONE
