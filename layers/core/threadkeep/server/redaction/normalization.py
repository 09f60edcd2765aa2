"""Normalizes any text to plain ASCII, so that one pattern serves every way of typing a value.

Nearly every character normalizes to exactly one, which preserves offsets. `NormalizedText` lists the exceptions.
"""

import codecs
import re
import unicodedata
from bisect import bisect_right
from functools import cache
from typing import NamedTuple

from threadkeep.server.redaction.lazy_pattern import compile_lazily

MASK = "\x00"  # fills a placeholder; no pattern matches it as a letter or a space
UNCASED = "\x01"  # a letter of a script without case, such as Chinese: it ends a Latin word or a number
FIELD = "\x02"  # opens the value of a JSON field, which runs to the end of the text

_LETTERS = dict(
    zip(
        "абвгґдђеєжзиіјклљмнњопрстћуфхцчџшщъыьэюяαβγδεζηθικλμνξοπρσςτυφχψωæðđøłßþœıəħ",
        "abvggddeezziijkllmnnoprstcufhccdssyyyeuaavgdezitiklmnxoprsstyfhpoaddolstoieh",
        strict=True,
    )
)
_PUNCTUATION = dict(zip("‘’ʼʻ“”„«»「」−ー。、\u2028\u2029", "''''" + '"' * 7 + "--.,\n\n", strict=True))
_ESCAPES = {"n": " \n", "r": "  ", "t": "  ", '"': ' "', "\\": "\\\\"}
_LABELS = {
    word: f" {label} "
    for label, words in {
        "password:": "密码 密碼 パスワード 비밀번호",
        "phone:": "电话 電話 手机 手機 携帯 전화 휴대폰",
        "card number:": "卡号 卡號 カード番号 카드번호",
        "national id:": "身份证 身分證 マイナンバー 주민등록번호",
        "passport:": "护照 護照 パスポート 여권",
        "order:": "订单 訂單 注文 주문",
        "dob:": "出生日期 生日 生年月日 생년월일",
        "full name:": "姓名 氏名 성명",
    }.items()
    for word in words.split()
}
_ESCAPE = compile_lazily(r'\\[nrt"\\]')


@cache
def _compile_resizing_pattern() -> re.Pattern[str]:
    """Escapes, invisible and combining characters, and labels in East Asian scripts."""
    return re.compile(
        r"\\u[0-9a-fA-F]{4}|[\u00ad\u0300-\u036f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]+|"
        f"(?:{'|'.join(_LABELS)})(?:号码|號碼|番号|号|번호)?[是为為は는은]?"
    )


class _TranslationTable(dict[int, str]):
    def __missing__(self, code: int) -> str:
        normalized = _normalize_character(chr(code))
        if code < 0x10000:  # keeps the table bounded
            self[code] = normalized
        return normalized


def _normalize_character(character: str) -> str:
    if character in _PUNCTUATION:
        return _PUNCTUATION[character]
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category == "Pd":
        return "~" if character == "—" else "-"  # an em dash separates clauses; the others join digits and names
    base = unicodedata.normalize("NFKD", character)[0]
    if base.isascii() and category not in ("No", "So"):
        return base
    if category == "Lu":
        return _LETTERS.get(base.lower(), "x").upper()
    if category == "Ll":
        return _LETTERS.get(base, "x")
    return UNCASED if category[0] in "LM" or category == "Cf" else "$" if category == "Sc" else "~"


_TRANSLATION_TABLE = _TranslationTable()


def _normalize_run(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return error.object[error.start : error.end].translate(_TRANSLATION_TABLE), error.end


# The encoder skips ASCII many times faster than `translate` or a pattern does.
codecs.register_error("threadkeep.normalize", _normalize_run)


def _normalize_characters(text: str) -> str:
    return text.encode("ascii", "threadkeep.normalize").decode()


class NormalizedText(NamedTuple):
    text: str
    # For each segment whose length changed: where it starts and ends in `text`, then in the original.
    resized: list[tuple[int, int, int, int]]

    def to_original_offset(self, offset: int) -> int:
        index = bisect_right(self.resized, offset, key=lambda segment: segment[0])
        if not index:
            return offset
        _, end, original_start, original_end = self.resized[index - 1]
        return original_start if offset < end else original_end + offset - end


def _decode_escape(escape: re.Match[str]) -> str:
    """Padded to the same length. A quote's padding goes on its outside."""
    closes = escape[0] == '\\"' and escape.string[escape.start() - 1] not in " {[(,:="
    return '" ' if closes else _ESCAPES[escape[0][1]]


def normalize_text(text: str) -> NormalizedText:
    resized: list[tuple[int, int, int, int]] = []
    if "\\" in text:  # JSON quoted in prose or in a log line keeps its escapes
        text = _ESCAPE.sub(_decode_escape, text)
    if "\\u" not in text and UNCASED not in (same_length := _normalize_characters(text)):
        return NormalizedText(same_length, resized)
    length_delta = 0

    def replace_segment(match: re.Match[str]) -> str:
        nonlocal length_delta
        matched = match[0]
        if matched[0] == "\\":
            replacement = chr(int(matched[2:], 16))
        else:
            replacement = next((label for word, label in _LABELS.items() if matched.startswith(word)), "")
        start = match.start() + length_delta
        resized.append((start, start + len(replacement), *match.span()))
        length_delta += len(replacement) - len(matched)
        return replacement

    return NormalizedText(_normalize_characters(_compile_resizing_pattern().sub(replace_segment, text)), resized)
