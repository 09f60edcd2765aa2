"""What a detector is, and the building blocks of detectors. All of them read normalized text."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.normalization import FIELD
from threadkeep.server.redaction.profiles import EntityGroup

Offsets = tuple[int, int]
# Given the text and a candidate's offsets: the offsets to redact, or None to leave it.
Check = Callable[[str, int, int], Offsets | None]

OPTIONS = re2.Options()
OPTIONS.encoding = re2.Options.Encoding.LATIN1
OPTIONS.log_errors = False

# A rejected value may be the next label, so it is searched again. A long one is skipped, which keeps time linear.
_MAX_RETRY_LENGTH = 64
_WORD_TRANSLATION = bytes(
    ord(chr(byte).lower()) if chr(byte).isalnum() and byte < 128 else ord(" ") for byte in range(256)
)


@cache
def compile_pattern(pattern: str) -> Any:
    return re2.compile(pattern.encode(), OPTIONS)


@cache
def _get_value_group(pattern: str) -> int:
    return 1 if compile_pattern(pattern).groups else 0


class Detector(NamedTuple):
    entity: str
    group: EntityGroup
    # RE2 syntax. The value is the first group, or else the whole match.
    pattern: str
    # Texts with «marks» around the expected spans. A text with none is a negative example. The tests run them all.
    examples: tuple[str, ...]
    check: Check | None = None
    # A cheaper pattern that matches wherever `pattern` does. One pass over the text tries every prefilter.
    prefilter: str | None = None
    # For values that no pattern can locate: called instead of a search, once `pattern` has matched.
    finder: Callable[[str], list[Offsets]] | None = None

    def find_offsets(self, text: str, data: bytes) -> Iterator[Offsets]:
        if self.finder:
            yield from self.finder(text)
            return
        pattern = compile_pattern(self.pattern)
        group = _get_value_group(self.pattern)
        position = 0
        while match := pattern.search(data, position):
            start, end = match.span(group)
            if span := self.check(text, start, end) if self.check else (start, end):
                yield span
                position = max(span[1], position + 1)
            else:
                position = max(start, match.start() + 1) if group and end - start <= _MAX_RETRY_LENGTH else end


START = r"(?:\b|_)"
_NUMBER_WORDS = r"(?:[ _-]?(?:numbers?|num|nbr|no\.?|nr\.?|id|identifier|code|#|\([a-z]{2,5}\)))*"
# "... for my savings account is", "..., which expires soon, is"
PARENTHETICAL = (
    r"(?:,? (?:for|of|on|to|from|at|in|i|we|you|that|which|associated|linked|used|provided|listed)"
    r"(?: [^\s\x02]+){1,6}?(?: is| was| will be| should be|:))?"
)
CONNECTOR = (
    r"""(?:[\s"'`*:=#(\[,>?|~\x02-]|\. it\b|'s\b|"""
    r"\b(?:is|was|are|it|its|reads|of|being|as|on file|now|should|would|will|be|to|number)\b)*"
)


def build_labelled_detector(
    entity: str, group: EntityGroup, label: str, value: str, examples: tuple[str, ...], check: Check | None = None
) -> Detector:
    """A value that is known by the words before it, or by its JSON key. A space in `label` also matches `_` and `-`."""
    label = f"(?:{label.replace(' ', '[ _-]?')})"
    pattern = f"(?i){START}{label}{_NUMBER_WORDS}{PARENTHETICAL}{CONNECTOR}({value})"
    return Detector(entity, group, pattern, examples, check, prefilter=f"(?i){START}{label}(?:[^a-z]|n[ourb]|id|code)")


def build_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _split_words(text: str) -> list[str]:
    return text.encode().translate(_WORD_TRANSLATION).decode().split()


def get_words_before(text: str, start: int, count: int) -> list[str]:
    return _split_words(text[max(0, start - 12 * count - 8) : start])[-count:]


def get_words_after(text: str, end: int, count: int) -> list[str]:
    return _split_words(text[end : end + 12 * count + 8])[:count]


def is_field(text: str, start: int) -> bool:
    return text[start - 1 : start] == FIELD


def extract_digits(value: str) -> str:
    return value if value.isdigit() else "".join(filter(str.isdigit, value))


def is_standalone(text: str, start: int, end: int) -> bool:
    """False for digits that are part of something longer: a UUID, a decimal, a version or a hyphenated reference."""
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    if before[-1:].isalnum() or after[:1].isalnum():
        return False
    if len(before) == 2 and before[1] in "-." and before[0].isdigit():
        return False
    if len(after) == 2 and after[0] in "-." and after[1].isdigit():
        return False
    # A hyphen may also join a label ("tel-555…"), so look at what it joins.
    return not (
        (before[-1:] == "-" and _is_code(text[max(0, start - 5) : start - 1]))
        or (after[:1] == "-" and _is_code(text[end + 1 : end + 5]))
    )


def _is_code(part: str) -> bool:
    return len(part) == 4 and part.isalnum() and (not part.isalpha() or not part.lower().strip("abcdef"))


_REFERENCE_LABELS = build_word_set(
    "order orders invoice tracking sku part item items product model ticket confirmation transaction shipment serial "
    "isbn ean upc build version timestamp epoch po rma booking reservation receipt batch lot trace request job "
    "snowflake tweet"
)
_REFERENCE_FILLERS = build_word_set("number no nr num id ids code is was")
_PERSONAL_LABELS = build_word_set("phone mobile cell tel fax card visa mastercard amex ssn social")
_CLAUSE_END = compile_lazily(r"(?<![Nn][or])\.|[,;!?\n\x00]")


def follows_reference_label(text: str, start: int) -> bool:
    """True immediately after "order number" or "invoice #", but not after "the phone for this order is"."""
    before = get_words_before(text, start, 7)
    label = next((word for word in reversed(before) if word not in _REFERENCE_FILLERS), "")
    if label not in _REFERENCE_LABELS:
        return False
    connector = text[max(0, start - 96) : start].lower().rpartition(label)[2]
    is_parenthetical = connector.strip() in ("is", "was", ":", "is:") and not _PERSONAL_LABELS.isdisjoint(before)
    return not is_parenthetical and not _CLAUSE_END.search(connector)


# Letters and digits in groups, as most issued numbers are. Only groups of digits may follow a space.
IDENTIFIER = (
    r"(?:(?-i:[A-Z]{1,4}) )?(?:[a-z]+[-./])*[a-z]*\d[a-z0-9]*(?:[-./][a-z0-9]+| \d{2,}\b)*(?: (?-i:[A-HJ-Z])\b)?"
)
_UNITS = build_word_set(
    "mg ml kg usd eur gbp dollars euros days weeks months years hours minutes times characters digits"
)


def build_identifier_check(min_digits: int, min_length: int = 5) -> Check:
    def check_identifier(text: str, start: int, end: int) -> Offsets | None:
        value = text[start:end]
        if not min_length <= len(value) <= 40 or len(extract_digits(value)) < min_digits:
            return None
        is_joined = text[start - 1].isalnum() or text[start - 1] in "-_"
        if (value[0].isalpha() and text[start - 1].isalpha()) or (
            is_joined and value not in (value.upper(), value.lower())
        ):
            return None  # the label is only the start of a longer word or of a random id
        is_amount = value.replace(".", "", 1).isdigit() and (
            "." in value or not _UNITS.isdisjoint(get_words_after(text, end, 1))
        )
        return None if is_amount else (start, end)

    return check_identifier
