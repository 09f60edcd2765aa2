"""An org's own patterns. They read the text as it was written, not normalized."""

from collections.abc import Iterator
from typing import Any

import re2

from threadkeep.server.errors import BadRequestError

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
# Assertions such as \b match the empty string only beside the right characters.
_EMPTY_MATCH_PROBES = (b"", b"a", b"a\na", b"aa", b" ")


def validate_pattern(name: str, pattern: str) -> None:
    """Raises BadRequestError for an unusable new pattern. Stored patterns are not validated again."""
    from threadkeep.server.redaction.pattern_lint import find_lint_error

    if not (name.isascii() and name.isidentifier() and name[0] != "_" and len(name) <= 64):
        raise BadRequestError("a pattern's name must be a letter followed by up to 63 letters, digits or underscores")
    try:
        regexp = _compile_pattern(pattern)
    except re2.error as error:
        # After the colon RE2 quotes the pattern, which may itself be sensitive.
        cause = error.args[0].partition(b":")[0].decode()
        raise BadRequestError(f"pattern [{name}] is not valid RE2: {cause}") from None
    if any(
        regexp.fullmatch(probe, offset, offset) for probe in _EMPTY_MATCH_PROBES for offset in range(len(probe) + 1)
    ):
        raise BadRequestError(f"pattern [{name}] matches the empty string")
    if lint_error := find_lint_error(pattern):
        raise BadRequestError(f"pattern [{name}] {lint_error}")


def _compile_pattern(pattern: str) -> Any:
    return re2.compile(_encode_utf8(pattern), _OPTIONS)


def _encode_utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _count_code_points(data: bytes) -> int:
    return len(data.translate(None, _CONTINUATION_BYTES))


class CustomPatterns:
    def __init__(self, patterns: tuple[tuple[str, str], ...]) -> None:
        self._patterns = [(name.upper(), _compile_pattern(pattern)) for name, pattern in patterns]

    def find_matches(self, text: str, placeholders: list[tuple[int, int]]) -> Iterator[tuple[int, int, str]]:
        """Matches in the gaps between placeholders, with offsets in code points."""
        data = _encode_utf8(text)
        gap_start = byte_start = 0
        for gap_end, next_start in (*placeholders, (len(text), len(text))):
            byte_end = byte_start + len(_encode_utf8(text[gap_start:gap_end]))
            for entity, regexp in self._patterns:
                end, byte_offset = gap_start, byte_start
                for match in regexp.finditer(data, byte_start, byte_end):
                    start = end + _count_code_points(data[byte_offset : match.start()])
                    end, byte_offset = start + _count_code_points(match[0]), match.end()
                    if start < end:
                        yield start, end, entity
            gap_start, byte_start = next_start, byte_end + next_start - gap_end
