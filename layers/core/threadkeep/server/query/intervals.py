"""The `intervals` query, without the rules that expand to the shard's terms and fail when there are many."""

from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query import parameters as p
from threadkeep.server.query.clauses import Query, apply_boost
from threadkeep.server.query.context import CompileContext
from threadkeep.server.query.field_resolver import resolve_field
from threadkeep.server.query.fields import MAX_PREFIX_LENGTH
from threadkeep.server.query.limits import MAX_CLAUSES
from threadkeep.server.query.tokenizer import to_lowercase
from threadkeep.server.query.values import FieldTypeError

_check_rules = p.build_list_check(p.accept_any, MAX_CLAUSES)
_SPACING = {
    "max_gaps": p.build_integer_check(-1),
    "ordered": p.check_boolean,
    "mode": p.build_enum_check("ordered", "unordered", "unordered_no_overlap"),
}
_RULES: dict[str, dict[str, p.Check]] = {
    "match": {"query": p.check_string, "analyzer": p.check_analyzer, "filter": p.accept_any, **_SPACING},
    "prefix": {"prefix": p.check_string},
    "all_of": {"intervals": _check_rules, "filter": p.accept_any, **_SPACING},
    "any_of": {"intervals": _check_rules, "filter": p.accept_any},
}
_RELATIONS = dict.fromkeys(
    (
        "after",
        "before",
        "contained_by",
        "containing",
        "overlapping",
        "not_contained_by",
        "not_containing",
        "not_overlapping",
    ),
    p.accept_any,
)


def compile_intervals(context: CompileContext, body: Any) -> Query:
    name, parameters = p.get_only_member("field in [intervals]", body)
    options = p.parse_options("intervals", parameters, {**p.COMMON_PARAMETERS, **dict.fromkeys(_RULES, p.accept_any)})
    target = resolve_field(context.fields, name)
    if not target.is_analyzed:
        raise FieldTypeError("intervals", target, "a text field")
    rule = _compile_rule(context, target.analyzed_field, p.pick_options(options, *_RULES), 1)
    return apply_boost(target.wrap_nested({"intervals": {target.analyzed_field: rule}}), options.get("boost", 1))


def _compile_rule(context: CompileContext, field: str, rule: Any, depth: int) -> Query:
    context.budget.add_subquery(depth)
    kind, body = p.get_only_member("rule in [intervals]", rule)
    if kind not in _RULES:
        raise p.build_parsing_error(f"[intervals] does not allow {p.quote_name(kind)}")
    options = p.parse_options(f"intervals.{kind}", body, _RULES[kind], next(iter(_RULES[kind])))
    if kind == "prefix":
        if not 0 < len(options["prefix"]) <= MAX_PREFIX_LENGTH:
            raise BadRequestError(f"[prefix] of [intervals] must have 1 to {MAX_PREFIX_LENGTH} characters")
        context.budget.add_clauses()
        return {
            "match": {"query": to_lowercase(options["prefix"]), "analyzer": "keyword", "use_field": f"{field}.starts"}
        }
    if kind == "match":
        context.budget.add_words(options["query"])
    elif not options["intervals"]:
        raise p.build_parsing_error(f"[intervals.{kind}] requires [intervals]")
    else:
        options["intervals"] = [_compile_rule(context, field, inner, depth + 1) for inner in options["intervals"]]
    if options.pop("ordered", False):
        options["mode"] = "ordered"
    if "filter" in options:
        relations = p.parse_options("intervals.filter", options["filter"], _RELATIONS)
        relation, inner = p.get_only_member("relation in [intervals.filter]", relations)
        options["filter"] = {relation: _compile_rule(context, field, inner, depth + 1)}
    return {kind: options}
