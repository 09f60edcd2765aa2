"""`query_string` and `simple_query_string`, compiled to ordinary clauses.

OpenSearch never parses a caller's string: it would reach every field, and expand fuzzy terms from the whole shard.
"""

import re
from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query import parameters as p
from threadkeep.server.query.clauses import MATCH_ALL, MATCH_NONE, Query, any_of, apply_boost, build_constant_score
from threadkeep.server.query.context import CompileContext
from threadkeep.server.query.field_resolver import ResolvedField
from threadkeep.server.query.full_text import (
    WeightedFields,
    build_per_field,
    check_field_list,
    check_multi_match_type,
    get_fuzzy_options,
    match_fields,
    resolve_weighted_fields,
)
from threadkeep.server.query.limits import find_word_spans
from threadkeep.server.query.metadata_index import format_scalar
from threadkeep.server.query.parameters import Options
from threadkeep.server.query.query_string_parser import Group, Member, Node, Range, Text, parse_query_string
from threadkeep.server.query.simple_query_string_parser import FLAGS, SimpleParser
from threadkeep.server.query.term_level import build_exists_query, build_pattern_query, build_range_query
from threadkeep.server.query.tokenizer import to_lowercase

_MAX_QUERY_LENGTH = 65_536
_COMPARISON = re.compile(r"([<>])(=?)(.+)", re.DOTALL)
_RESERVED = re.compile(r'[\\+\-!():^\[\]"{}~*?|&/]')
_FLAG = f"(?i:ALL|NONE|SLOP|{'|'.join(FLAGS)})"

_SHARED = {
    **p.COMMON_PARAMETERS,
    "query": p.check_scalar,
    "fields": check_field_list,
    "default_operator": p.check_operator,
    "analyzer": p.check_analyzer,
    "analyze_wildcard": p.check_boolean,
    "lenient": p.check_boolean,
    "minimum_should_match": p.check_minimum_should_match,
    "quote_field_suffix": p.build_pattern_check(r"[\w.]{0,64}", "the end of a field name"),
    "auto_generate_synonyms_phrase_query": p.check_boolean,
    "fuzzy_prefix_length": p.check_count,
    "fuzzy_max_expansions": p.check_count,
    "fuzzy_transpositions": p.check_boolean,
}
_SIMPLE = {**_SHARED, "flags": p.build_pattern_check(rf"-1|{_FLAG}(?:\|{_FLAG}){{0,12}}", "flag names joined by |")}
_CLASSIC = {
    **_SHARED,
    "default_field": p.check_string,
    "type": check_multi_match_type,
    "tie_breaker": p.check_fraction,
    "quote_analyzer": p.check_analyzer,
    "phrase_slop": p.check_count,
    "fuzziness": p.check_fuzziness,
    "allow_leading_wildcard": p.check_boolean,
    "enable_position_increments": p.check_boolean,
    "escape": p.check_boolean,
    "max_determinized_states": p.check_count,
    "time_zone": p.check_time_zone,
    "rewrite": p.check_string,
    "fuzzy_rewrite": p.check_string,
}


def compile_query_string(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("query_string", body, _CLASSIC, "query")
    if options.get("fields") and "default_field" in options:
        raise p.build_parsing_error("[query_string] takes either [fields] or [default_field]")
    text = _get_query_text("query_string", options)
    tree = parse_query_string(_RESERVED.sub(r"\\\g<0>", text) if options.get("escape") else text)
    builder = _QueryBuilder(context, options)
    return builder.finalize_query(builder.build_node(tree, None, p.pick_options(options, "minimum_should_match")))


def compile_simple_query_string(context: CompileContext, body: Any) -> Query:
    options = p.parse_options("simple_query_string", body, _SIMPLE, "query")
    text = _get_query_text("simple_query_string", options)
    builder = _QueryBuilder(context, {**options, "type": "most_fields", "tie_breaker": 1.0})
    if text.strip() == "*":
        context.budget.add_clauses()
        return builder.finalize_query(MATCH_ALL)
    flag_names = options.get("flags", "ALL").upper().replace("SLOP", "NEAR").split("|")
    flags = () if "NONE" in flag_names else FLAGS if "ALL" in flag_names or "-1" in flag_names else flag_names
    parser = SimpleParser(text, flags, builder.default_occurrence, context.budget, builder.build_leaf)
    query = parser.parse_group(0, len(text))
    minimum_match = p.pick_options(options, "minimum_should_match")
    if query and parser.is_combination:
        query = {"bool": query["bool"] | minimum_match}
    elif query and minimum_match and parser.last_term:
        # A single term, such as `wi-fi`, can still be several words.
        query = builder.build_leaf(parser.last_term, None, minimum_match)
    return builder.finalize_query(query)


def _get_query_text(clause: str, options: Options) -> str:
    text = format_scalar(options["query"])
    if len(text) > _MAX_QUERY_LENGTH:
        raise BadRequestError(f"[query] of [{clause}] must have at most {_MAX_QUERY_LENGTH:,} characters")
    return text


class _QueryBuilder:
    """Turns syntax nodes into clauses. None represents a node without terms, which is omitted."""

    def __init__(self, context: CompileContext, options: Options) -> None:
        self._context = context
        self._options = options
        self._default_names = options.get("fields") or [options.get("default_field", "*")]
        self._match_options = p.pick_options(options, "analyzer", "lenient", "type", "tie_breaker")
        self._match_options["operator"] = options.get("default_operator", "or")
        self._default_match_options = dict(self._match_options)
        self._defaults = resolve_weighted_fields(context, self._default_names, self._default_match_options)
        self.default_occurrence = "must" if self._match_options["operator"] == "and" else "should"

    def finalize_query(self, query: Query | None) -> Query:
        if query is None:
            self._context.budget.add_clauses()
        return apply_boost(query or MATCH_NONE, self._options.get("boost", 1))

    def build_node(self, node: Node, field: str | None, minimum_match: Options) -> Query | None:
        """`minimum_match` holds `minimum_should_match`, which belongs to the outermost combination."""
        if isinstance(node, Group):
            return self._build_group(node.members, field, minimum_match)
        if isinstance(node, Range):
            return self._build_range(node.bounds, field)
        if field and node.kind == "words" and (comparison := _COMPARISON.fullmatch(node.text)):
            side, inclusive, bound = comparison.groups()
            return self._build_range({("gt" if side == ">" else "lt") + ("e" if inclusive else ""): bound}, field)
        return self.build_leaf(node, field, minimum_match)

    def _resolve_targets(self, field: str | None) -> tuple[WeightedFields, Options]:
        if field is None:
            return self._defaults, self._default_match_options
        match_options = dict(self._match_options)
        return resolve_weighted_fields(self._context, [field], match_options), match_options

    def _build_group(self, members: list[Member], field: str | None, minimum_match: Options) -> Query | None:
        if len(members) == 1 and not members[0].modifier:
            return self._build_single_member(members[0], field, minimum_match)
        clauses: list[tuple[str, Query]] = []
        included = []
        for member in self._split_term_runs(members, field) if minimum_match else members:
            # An operator also binds the clause before it. There is no precedence.
            if clauses and clauses[-1][0] != "must_not" and member.conjunction:
                if member.conjunction == "and":
                    clauses[-1] = ("must", clauses[-1][1])
                elif self.default_occurrence == "must":
                    clauses[-1] = ("should", clauses[-1][1])
            if query := self.build_node(member.node, member.field or field, {}):
                clauses.append((self._get_occurrence(member), apply_boost(query, member.boost)))
                included.append(member)
        if minimum_match and len(included) == 1 and included[0] is members[0] and not members[0].modifier:
            return self._build_single_member(members[0], field, minimum_match)
        combined: Options = {}
        for occurrence, query in clauses:
            combined.setdefault(occurrence, []).append(query)
        if combined.keys() == {"must_not"}:
            self._context.budget.add_clauses()
            combined["filter"] = [MATCH_ALL]
        return {"bool": combined | minimum_match} if combined else None

    def _build_single_member(self, member: Member, field: str | None, minimum_match: Options) -> Query | None:
        query = self.build_node(member.node, member.field or field, minimum_match if member.boost == 1 else {})
        return query and apply_boost(query, member.boost)

    def _split_term_runs(self, members: list[Member], field: str | None) -> list[Member]:
        """In a single field, each word of a run counts towards `minimum_should_match`."""
        split = []
        for member in members:
            if member.is_run and isinstance(member.node, Text) and self._is_one_text_field(field):
                text = member.node.text
                split += [Member(Text("words", text[start:end])) for start, end in find_word_spans(text)]
            else:
                split.append(member)
        return split

    def _is_one_text_field(self, field: str | None) -> bool:
        targets = self._resolve_targets(field)[0]
        return len(targets) == 1 and targets[0][0].is_analyzed

    def _get_occurrence(self, member: Member) -> str:
        if member.modifier == "-":
            return "must_not"
        if self.default_occurrence == "must":
            return "should" if member.conjunction == "or" else "must"
        return "must" if member.modifier == "+" or member.conjunction == "and" else "should"

    def _build_range(self, bounds: Options, field: str | None) -> Query:
        targets, match_options = self._resolve_targets(field)
        self._context.budget.add_clauses(len(targets) or 1)

        def build_for_target(target: ResolvedField) -> Query:
            self._context.budget.add_text("".join(bounds.values()))
            normalized = (
                {name: to_lowercase(bound) for name, bound in bounds.items()} if target.type == "text" else bounds
            )
            return build_range_query("query_string", target, normalized | p.pick_options(self._options, "time_zone"))

        return build_per_field(targets, match_options, build_for_target)

    def build_leaf(self, node: Text, field: str | None = None, minimum_match: Options | None = None) -> Query | None:
        if field == "_exists_":
            return self._build_exists(node.text)
        if node.kind == "wildcard" and node.text == "*":
            return self._build_exists(field)
        targets, match_options = self._resolve_targets(field)
        if node.kind == "prefix" and self._options.get("analyze_wildcard"):
            return self._build_analyzed(node.text, targets, {**match_options, "type": "bool_prefix"})
        if node.kind == "words":
            has_minimum_match = minimum_match and (
                self._is_one_text_field(field) or match_options.get("type") == "cross_fields"
            )
            return self._build_analyzed(
                node.text, targets, {**match_options, **(minimum_match or {})} if has_minimum_match else match_options
            )
        if node.kind == "phrase":
            slop = self._options.get("phrase_slop", 0) if node.distance is None else node.distance
            phrase = {**match_options, "type": "phrase", "slop": slop}
            if "quote_analyzer" in self._options:
                phrase["analyzer"] = self._options["quote_analyzer"]
            return self._build_analyzed(node.text, self._resolve_quoted_targets(targets), phrase)
        return self._build_pattern(node, targets, match_options)

    def _resolve_quoted_targets(self, targets: WeightedFields) -> WeightedFields:
        suffix = self._options.get("quote_field_suffix")
        if not suffix:
            return targets
        return [
            (
                (resolve_weighted_fields(self._context, [target.name + suffix], {"lenient": True}) or [(target, 1)])[0][
                    0
                ],
                weight,
            )
            for target, weight in targets
        ]

    def _build_analyzed(self, text: str, targets: WeightedFields, match_options: Options) -> Query | None:
        has_no_terms = "analyzer" not in match_options and not find_word_spans(text)
        if has_no_terms and targets and all(target.is_analyzed for target, _ in targets):
            return None
        return match_fields(self._context, targets, text, match_options)

    def _build_pattern(self, node: Text, targets: WeightedFields, match_options: Options) -> Query:
        if node.kind == "wildcard" and node.text[0] in "*?" and not self._options.get("allow_leading_wildcard", True):
            raise BadRequestError("[query_string] has a leading wildcard, and [allow_leading_wildcard] is false")
        self._context.budget.add_clauses(len(targets) or 1)
        options: Options = {}
        if node.kind == "fuzzy":
            options = get_fuzzy_options({**self._options, "prefix_length": self._options.get("fuzzy_prefix_length", 0)})
            if node.distance is not None:
                options["fuzziness"] = min(node.distance, 2)
        return build_per_field(
            targets,
            match_options,
            lambda target: build_pattern_query(
                self._context.budget, node.kind, target, node.text, options, lowercase_terms=True
            ),
        )

    def _build_exists(self, field: str | None) -> Query:
        if ([field] if field else self._default_names) == ["*"]:
            self._context.budget.add_clauses()
            return MATCH_ALL
        targets = self._resolve_targets(field)[0]
        self._context.budget.add_clauses(len(targets) or 1)
        return build_constant_score(any_of(*[build_exists_query(target) for target, _ in targets]))
