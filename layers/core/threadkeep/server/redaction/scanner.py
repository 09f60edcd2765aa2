"""Runs the detectors over one piece of text, once."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from threadkeep.server.redaction.custom_patterns import CustomPatterns
from threadkeep.server.redaction.detector import OPTIONS, Detector, Offsets, compile_pattern
from threadkeep.server.redaction.detectors.registry import DETECTORS
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.normalization import FIELD, MASK, normalize_text
from threadkeep.server.redaction.profiles import EntityGroup
from threadkeep.server.redaction.protocol_tokens import find_token_start

_ENTITIES = frozenset(detector.entity for detector in DETECTORS)
_PLACEHOLDER = compile_lazily(r"<([A-Z][A-Z0-9_]{0,63}?)(?:_\d{1,6})?>", re.ASCII)
_MIN_BLOB_LENGTH = 120
_BLOB = f"[A-Za-z0-9+/_-]{{{_MIN_BLOB_LENGTH},}}"


class Span(NamedTuple):
    start: int
    end: int
    entity: str


@cache
def _compile_prefilters(groups: frozenset[EntityGroup]) -> tuple[Any, list[Detector]]:
    detectors = [detector for detector in DETECTORS if detector.group in groups]
    prefilters = re2.Set.SearchSet(OPTIONS)
    for detector in detectors:
        prefilters.Add((detector.prefilter or detector.pattern).encode())
    prefilters.Compile()
    return prefilters, detectors


class Scanner:
    def __init__(self, groups: frozenset[EntityGroup], patterns: tuple[tuple[str, str], ...]) -> None:
        self._prefilters, self._detectors = _compile_prefilters(groups)
        self._custom = CustomPatterns(patterns) if patterns else None
        self._entities = _ENTITIES | {name.upper() for name, _ in patterns}

    def scan_text(self, text: str, label: str = "") -> list[Span]:
        """Ordered spans that touch neither each other nor a placeholder. `label` comes from the text's JSON key."""
        placeholders = self.find_placeholders(text) if "<" in text else []
        spans = self._run_detectors(_mask_placeholders(text, placeholders) if placeholders else text, label)
        if spans and placeholders:
            spans = list(_exclude_placeholders(spans, placeholders, text))
        if self._custom:
            spans += _exclude_token_matches(
                [*map(Span._make, self._custom.find_matches(text, placeholders))], text, label
            )
        return _merge_spans(spans) if len(spans) > 1 else spans

    def find_placeholders(self, text: str) -> list[Offsets]:
        """Only known names count, or angle brackets would hide anything. A colliding key's placeholder has a number."""
        return [
            match.span()
            for match in _PLACEHOLDER.finditer(text)
            if match[1] in self._entities or match[0][1:-1] in self._entities
        ]

    def _run_detectors(self, text: str, label: str) -> list[Span]:
        normalized = None if text.isascii() and "\\" not in text else normalize_text(text)
        scanned_text = normalized.text if normalized else text
        if label:
            scanned_text = f"{label}:{FIELD}{scanned_text}"
        data = scanned_text.encode()
        hits = self._prefilters.Match(data)
        if not hits:
            return []
        spans = [
            Span(start, end, detector.entity)
            for detector in map(self._detectors.__getitem__, sorted(hits))
            for start, end in detector.find_offsets(scanned_text, data)
        ]
        if spans and len(data) > _MIN_BLOB_LENGTH:
            spans = _exclude_blob_matches(spans, data)
        if spans and label:
            prefix_length = len(label) + 2
            spans = [
                Span(max(start - prefix_length, 0), end - prefix_length, entity)
                for start, end, entity in spans
                if end > prefix_length
            ]
        if normalized and normalized.resized:
            spans = [
                Span(normalized.to_original_offset(start), normalized.to_original_offset(end), entity)
                for start, end, entity in spans
            ]
        return [span for span in spans if span.start < span.end]


def _mask_placeholders(text: str, placeholders: list[Offsets]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in placeholders:
        pieces += (text[position:start], MASK * (end - start))
        position = end
    return "".join(pieces) + text[position:]


def _exclude_placeholders(spans: list[Span], placeholders: list[Offsets], text: str) -> Iterator[Span]:
    """The parts of each span that are outside `placeholders`."""
    for start, end, entity in _merge_spans(spans):
        index = bisect_right(placeholders, start, key=lambda placeholder: placeholder[1])
        while start < end:
            stop, resume = placeholders[index] if index < len(placeholders) else (end, end)
            stop = min(stop, end)
            if any(map(str.isalnum, text[start:stop])):
                yield Span(start, stop, entity)
            start, index = resume, index + 1


def _exclude_token_matches(spans: list[Span], text: str, label: str) -> list[Span]:
    """A custom pattern such as `[0-9]{4}` matches inside most tokens by chance. Only a match of all of one is kept."""
    if not spans or (token_start := find_token_start(label, text)) is None:
        return spans
    return [span for span in spans if span.start <= token_start and span.end >= len(text.rstrip("="))]


def _exclude_blob_matches(spans: list[Span], data: bytes) -> list[Span]:
    """A megabyte of base64 contains a key's prefix or a label by chance, but never a long number."""
    blobs = [match.span() for match in compile_pattern(_BLOB).finditer(data) if _is_encoded(match[0])]
    if not blobs:
        return spans

    def is_coincidental(start: int, end: int) -> bool:
        index = bisect_right(blobs, (start, 0)) - 1
        return index >= 0 and start < blobs[index][1] and data[start:end].lower() != data[start:end].upper()

    return [span for span in spans if not is_coincidental(span.start, span.end)]


def _is_encoded(run: bytes) -> bool:
    uppercase_count = len(run) - len(run.translate(None, b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    return uppercase_count > len(run) / 4 and (len(run) > 4 * _MIN_BLOB_LENGTH or run.count(b"/") + run.count(b"_") < 8)


def _merge_spans(spans: list[Span]) -> list[Span]:
    """Overlapping spans become one, named by the first to start, then the longest, then the earliest detector."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=span.end)
    return merged
