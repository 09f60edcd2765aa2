"""`function_score` without scripts.

OpenSearch may score another user's document before it filters it out, and fails on a score that is negative or not a
number. Such a failure would reveal that document, so no score may be able to fail on any document.
"""

import math
import random
from collections.abc import Callable
from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query import parameters as p
from threadkeep.server.query.clauses import MATCH_ALL, Query, apply_boost, get_subqueries
from threadkeep.server.query.context import CompileContext
from threadkeep.server.query.field_resolver import ResolvedField, resolve_field
from threadkeep.server.query.limits import MAX_CLAUSES
from threadkeep.server.query.parameters import Options
from threadkeep.server.query.values import FieldTypeError, coerce_value

_MAX_SCORE = 1e33
_MAX_FIELD_VALUE = 1e15
_DECAYS = ("gauss", "exp", "linear")
# Each modifier with the least input that gives a finite result of zero or more.
_MODIFIERS: dict[str, tuple[Callable[[float], float], float]] = {
    "none": (float, 0),
    "sqrt": (math.sqrt, 0),
    "square": (lambda value: value * value, 0),
    "reciprocal": (lambda value: 1e9, 1e-9),
    **dict.fromkeys(("log", "ln"), (math.log1p, 1)),
    **dict.fromkeys(("log1p", "log2p", "ln1p", "ln2p"), (math.log1p, 0)),
}

check_score = p.build_number_check(0, 3.5e38)
_FUNCTIONS = dict.fromkeys((*_DECAYS, "field_value_factor", "random_score"), p.accept_any)
_FUNCTION = {**_FUNCTIONS, "weight": p.check_weight, "filter": p.accept_any, "_name": p.check_string}
_FUNCTION_SCORE = {
    **p.COMMON_PARAMETERS,
    **_FUNCTIONS,
    "weight": p.check_weight,
    "query": p.accept_any,
    "functions": p.build_list_check(p.accept_any, MAX_CLAUSES),
    "score_mode": p.build_enum_check("multiply", "sum", "avg", "first", "max", "min"),
    "boost_mode": p.build_enum_check("multiply", "replace", "sum", "avg", "max", "min"),
    "max_boost": check_score,
    "min_score": check_score,
}
_FACTOR = {
    "field": p.check_string,
    "factor": p.build_number_check(1e-15, 1e9),
    "modifier": p.build_enum_check(*_MODIFIERS),
    "missing": p.check_weight,
}
_check_scale = p.build_pattern_check(r"[1-9]\d{0,8}(?:ms|[smhd])", "a duration such as 10d")
_check_offset = p.build_pattern_check(r"\d{1,9}(?:ms|[smhd])|0", "a duration such as 1d")
_DECAY = {
    "date": {
        "origin": p.check_scalar,
        "scale": _check_scale,
        "offset": _check_offset,
        "decay": p.build_number_check(1e-9, 1 - 1e-9),
    },
    "long": {
        "origin": p.check_scalar,
        "scale": p.build_number_check(1e-9, 1e18),
        "offset": p.build_number_check(0, 1e18),
        "decay": p.build_number_check(1e-9, 1 - 1e-9),
    },
}


def compile_function_score(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("function_score", body, _FUNCTION_SCORE)
    inline = p.pick_options(options, "weight", *_FUNCTIONS)
    if inline and "functions" in options:
        raise p.build_parsing_error("[function_score] takes either [functions] or one function")
    compiled = {
        "query": context.compile_subquery(options.get("query", MATCH_ALL)),
        "functions": [
            _compile_function(context, function) for function in ([inline] if inline else options.get("functions", []))
        ],
        **p.pick_options(options, "score_mode", "boost_mode", "max_boost", "min_score"),
    }
    return apply_boost({"function_score": compiled}, options.get("boost", 1))


def _compile_function(context: CompileContext, body: Any) -> Options:
    options = p.parse_options("function_score", body, _FUNCTION)
    kinds = list(p.pick_options(options, *_FUNCTIONS))
    if len(kinds) > 1 or not (kinds or "weight" in options):
        raise p.build_parsing_error("each of [functions] needs one function or a [weight]")
    function = p.pick_options(options, "weight")
    filters = [context.compile_subquery(options["filter"])] if "filter" in options else []
    if kinds or not filters:
        context.budget.add_clauses()
    for kind in kinds:
        if kind == "random_score":
            function[kind] = _compile_random_score(context, options[kind])
        elif kind == "field_value_factor":
            function[kind], has_result = _compile_field_value_factor(context, options[kind])
            filters.append(has_result)
        else:
            function[kind] = _compile_decay(context, kind, options[kind])
    if filters:
        function["filter"] = context.budget.fit_leaf_limit({"bool": {"filter": filters}})
    return function


def _compile_random_score(context: CompileContext, body: Any) -> Options:
    """Seeded by the public id: OpenSearch's default, the position in the shard, reveals other users' writes."""
    options = p.parse_options("random_score", body, {"seed": p.check_scalar, "field": p.check_string})
    seed = str(options.get("seed", random.getrandbits(31)))
    field = options.get("field", "_id")
    target = resolve_field(context.fields, "_id" if field == "_seq_no" else field)
    if target.type in ("text", "info"):
        raise FieldTypeError("random_score", target, "a keyword, number or date field")
    return {"seed": seed, "field": target.index_field}


def _resolve_numeric_field(context: CompileContext, clause: str, name: str) -> ResolvedField:
    target = resolve_field(context.fields, name)
    if target.type not in ("date", "long"):
        raise FieldTypeError(clause, target, "a number or date field")
    return target


def _compile_field_value_factor(context: CompileContext, body: Any) -> tuple[Options, Query]:
    """The function, and a filter for the documents on which it has a result. It leaves the others as they are."""
    options = {"factor": 1.0, "modifier": "none", **p.parse_options("field_value_factor", body, _FACTOR, "field")}
    field = options["field"] = _resolve_numeric_field(context, "field_value_factor", options["field"]).index_field
    min_input = _MODIFIERS[options["modifier"]][1]
    # OpenSearch holds the factor in 32 bits, which may round it down.
    is_exact = options["factor"] == 1
    min_value = min_input / options["factor"] * (1 if is_exact else 1.000001)
    valid_inputs: list[Query] = [{"range": {field: {"gte": math.ceil(min_value), "lte": int(_MAX_FIELD_VALUE)}}}]
    if options.get("missing", -1) >= min_value:
        valid_inputs.append({"bool": {"must_not": [{"exists": {"field": field}}]}})
    return options, {"bool": {"should": valid_inputs}}


def _compile_decay(context: CompileContext, kind: str, body: Any) -> Options:
    if isinstance(body, dict):
        body = {name: value for name, value in body.items() if name != "multi_value_mode"}
    name, parameters = p.get_only_member(f"field in [{kind}]", body)
    target = _resolve_numeric_field(context, kind, name)
    required = ("scale",) if target.type == "date" else ("scale", "origin")
    options = p.parse_options(kind, parameters, _DECAY[target.type], *required)
    if "origin" in options:
        options["origin"] = coerce_value(kind, target, options["origin"])
    return {target.index_field: options}


def check_scores_are_finite(query: Query) -> None:
    if _compute_max_score(query) > _MAX_SCORE:
        raise BadRequestError("[boost], [weight] and [factor] multiply to a score that is too large")


def _compute_max_score(query: Query) -> float:
    ((kind, body),) = query.items()
    max_score = max(map(_compute_max_score, get_subqueries(query)), default=1.0)
    if kind == "bool":
        max_score *= max(body.get("boost", 1.0), 1.0)
    elif kind == "boosting":
        max_score *= max(body["negative_boost"], 1.0)
    elif kind == "function_score":
        for function in body["functions"]:
            if "filter" in function:
                check_scores_are_finite(function["filter"])
        maxima = [max(_compute_function_max(function), 1.0) for function in body["functions"]]
        max_score *= math.prod(maxima) if body.get("score_mode", "multiply") == "multiply" else sum(maxima, 1.0)
    return max_score


def _compute_function_max(function: Options) -> float:
    maximum: float = function.get("weight", 1.0)
    if factor := function.get("field_value_factor"):
        maximum = max(maximum, 1.0) * _MODIFIERS[factor["modifier"]][0](factor["factor"] * _MAX_FIELD_VALUE)
    return maximum
