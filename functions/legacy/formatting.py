"""OpenSearch's general URL parameters: `pretty` and `filter_path`."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from threadkeep.models.base import JsonObject
from threadkeep.models.strict_json import dump_json
from threadkeep.server.api.request import Request
from threadkeep.server.api.response import Response
from threadkeep.server.api.response_limits import count_within_limit
from threadkeep.server.errors import BadRequestError
from threadkeep.server.query.source_filter import matches_pattern

_GENERAL_PARAMETERS = frozenset(
    {"pretty", "human", "error_trace", "filter_path", "format", "source", "source_content_type"}
)
_MAX_FILTER_SEGMENTS = 256

type Patterns = frozenset[tuple[str, ...]]
"""The unmatched suffix of each path. An empty path has matched."""


def _advance_patterns(patterns: Patterns, key: str) -> Patterns:
    def advance_pattern(pattern: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if pattern[:1] == ("**",):
            yield pattern
            yield from advance_pattern(pattern[1:]) if pattern[1:] else [()]
        elif not pattern or matches_pattern(pattern[0], key):
            yield pattern[1:]

    # A key that holds dots counts as several levels, as it does in OpenSearch.
    key, _, rest = key.partition(".")
    remaining = frozenset(suffix for pattern in patterns for suffix in advance_pattern(pattern))
    return _advance_patterns(remaining, rest) if rest and remaining and rest.count(".") < 64 else remaining


def _filter_value(value: Any, included: Patterns, excluded: Patterns) -> Any:
    """Return `...` if the value is filtered out, since `None` is a valid value."""
    is_included = () in included
    if () in excluded or not included:
        return ...
    if (is_included and not excluded) or not isinstance(value, dict | list):
        return value if is_included else ...
    filtered: Any
    if isinstance(value, list):
        filtered = [part for item in value if (part := _filter_value(item, included, excluded)) is not ...]
    else:
        parts = {
            key: _filter_value(item, _advance_patterns(included, key), _advance_patterns(excluded, key))
            for key, item in value.items()
        }
        filtered = {key: part for key, part in parts.items() if part is not ...}
    return filtered if filtered or (is_included and not value) else ...


@dataclass(frozen=True)
class LegacyResponseFormatter:
    pretty: bool
    paths: Sequence[str]
    started_at: float = field(default_factory=time.monotonic)

    @classmethod
    def from_request(cls, request: Request, *route_parameters: str) -> Self:
        """Called before the route acts, so that an invalid parameter changes nothing."""
        for name in sorted(request.query.keys() - _GENERAL_PARAMETERS - {*route_parameters}):
            path = "/".join(request.segments)[:300]
            raise BadRequestError(f"request [/{path}] contains unrecognized parameter: [{name[:100]}]")
        if request.query.get("format", "json") != "json":
            raise BadRequestError("format: only json is supported")
        paths = [path.strip() for path in request.query.get("filter_path", "").split(",") if path.strip()]
        if sum(path.count(".") + 1 for path in paths) > _MAX_FILTER_SEGMENTS:
            raise BadRequestError(f"filter_path: at most {_MAX_FILTER_SEGMENTS} names in all")
        return cls(request.query.get("pretty", "false") != "false", paths)

    @property
    def elapsed_ms(self) -> int:
        return int((time.monotonic() - self.started_at) * 1000)

    def _encode_json(self, value: object) -> bytes:
        return dump_json(value, indent=2 if self.pretty else None).encode()

    def truncate_to_limit(self, items: list[JsonObject]) -> list[JsonObject]:
        # Measured at the maximum nesting depth of a response, since indentation adds to the size.
        return items[: count_within_limit(items, lambda value: self._encode_json([[[value]]]))]

    def build_response(self, body: JsonObject) -> Response:
        included = frozenset(tuple(path.split(".")) for path in self.paths if not path.startswith("-"))
        excluded = frozenset(tuple(path[1:].split(".")) for path in self.paths if path.startswith("-"))
        filtered = _filter_value(body, included or frozenset({()}), excluded)
        return Response(self._encode_json({} if filtered is ... else filtered))
