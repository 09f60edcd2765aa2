"""Where OpenSearch's standard analyzer finds words (Unicode annex 29), to count clauses and find a phrase's end."""

import re
import unicodedata
from collections.abc import Iterator

_COMMON_ENGLISH = """
    a about after all also am an and any are as at be because been before being both but by can could did do does
    each for from had has have he her here him his how i i'm if in into is it it's its just may me might more most must
    my no not of on or other our please shall she should so some such than that the their them then there these they
    this those to too up us very was we were what when where which while who whom why will with would you your
"""
COMMON_WORDS = frozenset(_COMMON_ENGLISH.split())

_MAX_TOKEN_LENGTH = 255
_RANGES = (
    ("K", ((0x30A1, 0x30FA), (0x30FC, 0x30FF), (0x31F0, 0x31FF), (0xFF66, 0xFF9D))),
    ("H", ((0x3005, 0x3007), (0x3041, 0x309F), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))),
    ("T", ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF))),
)
_JOINERS = {**dict.fromkeys(":·‧：", ":"), **dict.fromkeys(",;٬，；", ","), **dict.fromkeys(".'‘’․．＇", ".")}


class _CharacterClasses(dict[int, str]):
    """A: letter, N: digit, K: katakana, H: a word by itself, T: script without spaces, E: emoji, X: mark."""

    def __missing__(self, code: int) -> str:
        kind = _classify_character(code)
        if code <= 0xFFFF:
            self[code] = kind
        return kind


def _classify_character(code: int) -> str:
    category = unicodedata.category(chr(code))
    if category[0] == "M" or (category == "Cf" and code != 0x200B) or 0x1F3FB <= code <= 0x1F3FF:
        return "X"
    if category[0] == "L" or category == "Nl":
        return next((kind for kind, spans in _RANGES if any(low <= code <= high for low, high in spans)), "A")
    if category == "So" and (0x2600 <= code <= 0x27BF or code >= 0x1F000 or chr(code) in "©®™⭐"):
        return "E"
    return {"Nd": "N", "Pc": "_"}.get(category) or _JOINERS.get(chr(code), " ")


_CLASSES = _CharacterClasses()
_WORD = re.compile(
    r"(?:A[AX]*+(?:[:.]X*+(?=A))?|N[NX]*+(?:[,.]X*+(?=N))?|_[_X]*+(?:K[KX]*+(?=_))?)++(?:(?<=_)K[KX]*+)?"
    r"|K[KX]*+|T[TX]*+|[HE]X*+"
)


def iter_word_spans(text: str) -> Iterator[tuple[int, int]]:
    for word in _WORD.finditer(text.translate(_CLASSES)):
        if word[0].strip("_X"):
            for start in range(word.start(), word.end(), _MAX_TOKEN_LENGTH):
                yield start, min(start + _MAX_TOKEN_LENGTH, word.end())


def to_lowercase(text: str) -> str:
    """Letter by letter, as OpenSearch does it: `str.lower` has special cases for İ and a final Σ."""
    return text.replace("İ", "i").replace("Σ", "σ").lower()
