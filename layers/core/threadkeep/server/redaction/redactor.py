"""Replaces sensitive values in text and JSON."""

from bisect import bisect_left
from functools import partial
from typing import Any

from threadkeep.server.redaction.edits import Edit, apply_edits, compose_edits
from threadkeep.server.redaction.json_redactor import JsonRedactor, KeyInfo
from threadkeep.server.redaction.profiles import PROFILES
from threadkeep.server.redaction.scanner import Scanner, Span

__all__ = ["Redactor", "Span"]

_MAX_EXACT_ROUNDS = 5
_MAX_EMBEDDED_JSON_DEPTH = 8


class Redactor:
    """Removes what any of `profiles` removes, and the matches of an org's (name, pattern) pairs. Thread-safe."""

    def __init__(self, profiles: frozenset[str], patterns: tuple[tuple[str, str], ...] = ()) -> None:
        groups = frozenset(group for profile in profiles for group in PROFILES[profile])
        self._scanner = Scanner(groups, patterns)
        self._key_cache: dict[str, KeyInfo] = {}

    def find_spans(self, text: str) -> list[Span]:
        """What `redact_text` replaces, in order, with offsets in code points."""
        return [Span(start, end, entity) for start, end, entity, _ in self._find_edits(text, "")]

    def redact_text(self, text: str) -> str:
        return apply_edits(text, self._find_edits(text, ""))

    def redact_with_spans(self, text: str) -> tuple[str, list[Span]]:
        """The results of `redact_text` and `find_spans`, at the cost of one of them."""
        edits = self._find_edits(text, "")
        return apply_edits(text, edits), [Span(start, end, entity) for start, end, entity, _ in edits]

    def redact_json(self, value: Any) -> Any:
        """A redacted copy of parsed JSON. A redacted number becomes a string."""
        return JsonRedactor(self._find_edits, self._key_cache).redact_value(value)

    def _find_edits(self, text: str, label: str, depth: int = 0) -> list[Edit]:
        """A replacement can expose an adjacent match. Repeating until none is left makes redaction idempotent."""
        edits: list[Edit] = []
        round_count = 0
        while True:
            if text.lstrip("\ufeff \t\r\n")[:1] in ("{", "[", '"') and depth < _MAX_EMBEDDED_JSON_DEPTH:
                json_edits = JsonRedactor(
                    partial(self._find_edits, depth=depth + 1), self._key_cache
                ).find_embedded_edits(text, label)
                if json_edits is not None:
                    return compose_edits(edits, json_edits)
            spans = self._scanner.scan_text(text, label)
            if not spans:
                return edits
            round_count += 1
            if round_count > _MAX_EXACT_ROUNDS:
                spans = self._widen_spans(spans, text)
            new_edits = [Edit(start, end, entity, f"<{entity}>") for start, end, entity in spans]
            text, edits = apply_edits(text, new_edits), compose_edits(edits, new_edits) if edits else new_edits

    def _widen_spans(self, spans: list[Span], text: str) -> list[Span]:
        """Widens each span to the adjacent placeholders, so that chained matches do not cost one round each."""
        placeholder_spans = [(0, 0), *self._scanner.find_placeholders(text), (len(text), len(text))]
        gaps = {bisect_left(placeholder_spans, (span.end, 0)): span.entity for span in spans}
        return [
            Span(placeholder_spans[index - 1][1], placeholder_spans[index][0], entity) for index, entity in gaps.items()
        ]
