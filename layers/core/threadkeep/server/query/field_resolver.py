"""From a public field name or pattern to the index fields that it resolves to. Every clause gets its fields here."""

from functools import lru_cache
from typing import NamedTuple

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query.clauses import Query, any_of
from threadkeep.server.query.fields import METADATA_FIELD, Fields
from threadkeep.server.query.metadata_index import build_entry_key
from threadkeep.server.query.parameters import quote_name
from threadkeep.server.query.source_filter import matches_pattern

_METADATA_PREFIX = METADATA_FIELD + "."
_KEYWORD = ".keyword"
_MAX_PATTERN_LENGTH = 256


class ResolvedField(NamedTuple):
    name: str
    index_field: str
    type: str
    # For `additional_info`: the filter that selects entries (None for all), and whether only whole values count.
    keys: Query | None = None
    is_exact: bool = False

    @property
    def is_analyzed(self) -> bool:
        return self.type == "text" or (self.type == "info" and not self.is_exact)

    @property
    def analyzed_field(self) -> str:
        return f"{self.index_field}.text" if self.type == "info" else self.index_field

    def wrap_nested(self, query: Query) -> Query:
        """A query on this target's own index fields, as a query on the whole document."""
        if self.type != "info":
            return query
        if self.keys:
            query = {"bool": {"must": [query], "filter": [self.keys]}}
        return {"nested": {"path": self.index_field, "query": query, "score_mode": "max"}}


class UnknownFieldError(BadRequestError):
    def __init__(self, name: str, fields: Fields) -> None:
        known = ", ".join(_METADATA_PREFIX + "*" if known == METADATA_FIELD else known for known in fields.by_name)
        super().__init__(f"unknown field {quote_name(name)}; the fields are {known}")


def resolve_field(fields: Fields, name: str) -> ResolvedField:
    """The field that `name` resolves to. Only beneath `additional_info` may it be a pattern."""
    if field := fields.by_name.get(name):
        return ResolvedField(name, field.index_field, field.type)
    stem = name.removesuffix(_KEYWORD)
    if name.startswith(_METADATA_PREFIX):
        index_field = fields.by_name[METADATA_FIELD].index_field
        # `.keyword` may also be a key of the caller's own.
        paths = [
            name.removeprefix(_METADATA_PREFIX),
            "*" if stem == METADATA_FIELD else stem.removeprefix(_METADATA_PREFIX),
        ]
        return ResolvedField(name, index_field, "info", build_key_filter(index_field, paths), is_exact=stem != name)
    field = fields.by_name.get(stem)
    if field and (field.has_keyword or field.type == "keyword"):
        return ResolvedField(name, field.index_field + _KEYWORD if field.has_keyword else field.index_field, "keyword")
    raise UnknownFieldError(name, fields)


def expand_field_pattern(fields: Fields, pattern: str) -> tuple[ResolvedField, ...]:
    """Every public field that a name or pattern matches."""
    if "*" not in pattern or pattern.startswith(_METADATA_PREFIX):
        return (resolve_field(fields, pattern),)
    _check_length(pattern)
    return _find_matching_fields(fields, pattern)


@lru_cache(maxsize=128)
def _find_matching_fields(fields: Fields, pattern: str) -> tuple[ResolvedField, ...]:
    names = [name for name in fields.by_name if name not in ("_id", METADATA_FIELD)]
    names += [name + _KEYWORD for name, field in fields.by_name.items() if field.has_keyword]
    targets = [resolve_field(fields, name) for name in names if matches_pattern(pattern, name)]
    # The remainder of the pattern after `additional_info.` is matched applies to the keys.
    paths = [
        pattern[end - (pattern[end - 1] == "*") :]
        for end in range(1, len(pattern) + 1)
        if matches_pattern(pattern[:end], _METADATA_PREFIX)
    ]
    if paths:
        index_field = fields.by_name[METADATA_FIELD].index_field
        targets.append(ResolvedField(_METADATA_PREFIX + "*", index_field, "info", build_key_filter(index_field, paths)))
    return tuple(targets)


def build_key_filter(index_field: str, paths: list[str]) -> Query | None:
    if "*" in paths:
        return None
    return any_of(*[_build_path_filter(f"{index_field}.key", path) for path in dict.fromkeys(paths)])


def _build_path_filter(field: str, path: str) -> Query:
    if "*" not in path:
        return {"term": {field: {"value": build_entry_key(path)}}}
    _check_length(path)
    return {"wildcard": {field: {"value": path.replace("\\", "\\\\").replace("?", "\\?")}}}


def _check_length(pattern: str) -> None:
    if len(pattern) > _MAX_PATTERN_LENGTH or pattern.count("*") > 8:
        raise BadRequestError(
            f"field pattern {quote_name(pattern)} is over {_MAX_PATTERN_LENGTH} characters or 8 wildcards"
        )
