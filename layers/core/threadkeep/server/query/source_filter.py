"""`_source` filtering, applied to a response after redaction instead of in OpenSearch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from threadkeep.server.errors import BadRequestError

_MAX_PATTERNS = 100


def matches_pattern(pattern: str, name: str) -> bool:
    """Whether `name` matches a pattern in which `*` is any text. It never backtracks."""
    first, *rest = pattern.split("*")
    if not rest:
        return name == pattern
    *middle, last = rest
    position, end = len(first), len(name) - len(last)
    if position > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        position = name.find(part, position, end)
        if position < 0:
            return False
        position += len(part)
    return True


@dataclass(frozen=True)
class SourceFilter:
    includes: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()

    def apply(self, document: dict[str, Any]) -> dict[str, Any]:
        if not self.includes and not self.excludes:
            return document
        return self._filter_members(document, "", not self.includes)

    def _filter_members(self, members: dict[str, Any], parent: str, is_parent_included: bool) -> dict[str, Any]:
        filtered = {}
        for name, value in members.items():
            path = parent + name
            if _matches_any(self.excludes, path):
                continue
            is_included = is_parent_included or _matches_any(self.includes, path)
            value = self._filter_value(value, path, is_included)
            if is_included or (value and isinstance(value, dict | list)):
                filtered[name] = value
        return filtered

    def _filter_value(self, value: Any, path: str, is_included: bool) -> Any:
        if isinstance(value, dict):
            return self._filter_members(value, path + ".", is_included)
        if isinstance(value, list):
            items = [self._filter_value(item, path, is_included) for item in value]
            return items if is_included else [item for item in items if item and isinstance(item, dict | list)]
        return value


def _matches_any(patterns: Iterable[str], path: str) -> bool:
    return any(matches_pattern(pattern, path) or path.startswith(pattern + ".") for pattern in patterns)


def parse_source(value: Any) -> SourceFilter:
    """`false` filters nothing, as in ML Commons."""
    if value is None or isinstance(value, bool):
        return SourceFilter()
    if not isinstance(value, dict):
        return SourceFilter(_parse_patterns(value))
    if value.keys() - {"includes", "include", "excludes", "exclude"}:
        raise BadRequestError("[_source] takes only [includes] and [excludes]")
    return SourceFilter(*(_parse_patterns(value.get(key + "s", value.get(key, []))) for key in ("include", "exclude")))


def _parse_patterns(value: Any) -> tuple[str, ...]:
    patterns = value if isinstance(value, list) else [value]
    if len(patterns) > _MAX_PATTERNS or not all(isinstance(p, str) and len(p) <= 1024 for p in patterns):
        raise BadRequestError(f"[_source] must be a field name, or a list of at most {_MAX_PATTERNS}")
    return tuple(patterns)
