"""`highlight`. Fragments are always HTML-escaped, and only allow-listed tags may mark the matches."""

import re
from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query import parameters as p
from threadkeep.server.query.clauses import Query
from threadkeep.server.query.context import CompileContext
from threadkeep.server.query.field_resolver import expand_field_pattern
from threadkeep.server.query.fields import Fields
from threadkeep.server.query.parameters import Options
from threadkeep.server.query.values import FieldTypeError

_MAX_FIELDS = 64
_MAX_FRAGMENT_LENGTH = 10_000
_MAX_FRAGMENTS = 100
# One field's fragments together, so that escaping and tags cannot make a hit too large to send.
_MAX_CHARACTERS = 20_000
_MAX_WHOLE_FIELD_LENGTH = 100_000
_INCOMPLETE_MARKUP = re.compile(r"<[^/>]*>[^<]*(?:<[^>]*)?\Z|<[^>]*\Z|&[^;]*\Z")

_ELEMENT = "(?:em|mark|b|strong|i|u|span|code)"
_check_tags = p.build_list_check(
    p.build_pattern_check(
        rf"""<{_ELEMENT}(?: class=(?:"[\w -]{{1,40}}"|'[\w -]{{1,40}}'))?>|</{_ELEMENT}>|[^<>&"'\x00-\x1f]{{0,40}}""",
        "plain text, or em, mark, b, strong, i, u, span or code with at most a class",
    ),
    16,
)
_FORWARDED_PARAMETERS: dict[str, p.Check] = {
    "pre_tags": _check_tags,
    "post_tags": _check_tags,
    "fragment_size": p.check_count,
    "number_of_fragments": p.check_count,
    "no_match_size": p.check_count,
    "order": p.build_enum_check("score", "none"),
    "require_field_match": p.check_boolean,
    "boundary_scanner": p.build_enum_check("sentence", "word", "chars"),
}
_IGNORED_PARAMETERS = (
    *("type", "encoder", "fragmenter", "force_source", "fragment_offset", "phrase_limit", "max_analyzer_offset"),
    *("boundary_chars", "boundary_max_scan", "boundary_scanner_locale"),
)
_FIELD = {
    **_FORWARDED_PARAMETERS,
    **dict.fromkeys(_IGNORED_PARAMETERS, p.check_scalar),
    "highlight_query": p.accept_any,
}
_HIGHLIGHT = {**_FIELD, "fields": p.accept_any, "tags_schema": p.build_enum_check("styled", "default")}


def parse_highlight(context: CompileContext, body: Any, query: Query) -> Options | None:
    shared = _parse_highlight_options(context, body, _HIGHLIGHT)
    compiled = {}
    for name, parameters in _parse_fields(shared.get("fields", {"*": {}})):
        field_options = _parse_highlight_options(context, parameters, _FIELD)
        for target in expand_field_pattern(context.fields, name):
            if target.type in ("text", "keyword"):
                compiled[target.index_field] = _build_field_options(shared | field_options) | p.pick_options(
                    field_options, "highlight_query"
                )
            elif "*" not in name:
                raise FieldTypeError("highlight", target, "a text or keyword field outside additional_info")
    if not compiled:
        return None
    # By default, OpenSearch would also highlight the terms of the scope filters.
    highlighted = shared.get("highlight_query", query)
    return {"type": "unified", "encoder": "html", "highlight_query": highlighted, "fields": compiled}


def serialize_highlight(highlight: dict[str, list[str]], fields: Fields) -> dict[str, list[str]]:
    """A hit's `highlight` under public names. Escaping can grow a field sixfold, so a long one is truncated."""
    return {
        fields.get_public_name(field): list(map(_truncate_fragment, fragments))
        for field, fragments in highlight.items()
    }


def _truncate_fragment(fragment: str) -> str:
    if len(fragment) <= _MAX_WHOLE_FIELD_LENGTH:
        return fragment
    return _INCOMPLETE_MARKUP.sub("", fragment[:_MAX_WHOLE_FIELD_LENGTH], count=1)


def _parse_highlight_options(context: CompileContext, body: Any, checks: dict[str, p.Check]) -> Options:
    options = p.parse_options("highlight", body, checks)
    if options.get("tags_schema") == "styled":
        options |= {"pre_tags": ['<em class="hlt1">'], "post_tags": ["</em>"]}
    if bool(options.get("pre_tags")) != bool(options.get("post_tags")):
        raise BadRequestError("[highlight] needs [pre_tags] and [post_tags] together")
    if "highlight_query" in options:
        options["highlight_query"] = context.compile_subquery(options["highlight_query"])
    return options


def _parse_fields(fields: Any) -> list[tuple[str, Any]]:
    if not isinstance(fields, dict | list) or len(fields) > _MAX_FIELDS:
        raise p.build_parsing_error(
            f"[fields] of [highlight] must be an object or a list, of at most {_MAX_FIELDS} fields"
        )
    if isinstance(fields, dict):
        return list(fields.items())
    return [
        (entry, {}) if isinstance(entry, str) else p.get_only_member("field in [highlight]", entry) for entry in fields
    ]


def _build_field_options(options: Options) -> Options:
    compiled = {name: value for name, value in p.pick_options(options, *_FORWARDED_PARAMETERS).items() if value != []}
    if compiled.get("boundary_scanner") == "chars":
        del compiled["boundary_scanner"]
    size, fragments = compiled.get("fragment_size", 100), compiled.get("number_of_fragments", 5)
    size = min(size or _MAX_FRAGMENT_LENGTH, _MAX_FRAGMENT_LENGTH)
    compiled |= {"fragment_size": size, "number_of_fragments": min(fragments, _MAX_FRAGMENTS, _MAX_CHARACTERS // size)}
    if "no_match_size" in compiled:
        compiled["no_match_size"] = min(compiled["no_match_size"], _MAX_FRAGMENT_LENGTH)
    return compiled
