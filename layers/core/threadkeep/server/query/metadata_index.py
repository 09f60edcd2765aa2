"""How `additional_info` is indexed: one nested entry for each dotted path, so that no key grows the mapping.

An entry has the path as `key`, its values formatted as `text`, ISO dates as `date`, and their sort keys as `rank`.
A sort key is a keyword that sorts numbers of any size by value, then dates by instant, then other strings.
"""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from threadkeep.models.base import EPOCH

Scalar = str | int | float | bool

MAX_UNHASHED_KEY_LENGTH = 96
MAX_UNHASHED_SORT_KEY_LENGTH = 64
NUMBERS_START, DATES_START, STRINGS_START = "\x01", "\x04", "\x05"
# A number that was stored as a string sorts just after that number, and keeps its literal: "1.10" is not "1.1".
_QUOTED, AFTER_QUOTED = "q", "r"

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,39})(?:\.[0-9]{1,40})?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?", re.ASCII)
_MILLISECOND = timedelta(milliseconds=1)
_REVERSED_DIGITS = str.maketrans("0123456789", "9876543210")


def build_index_entries(additional_info: dict[str, Any]) -> list[dict[str, Any]]:
    """The value of the index field `info`."""
    entries: dict[str, dict[str, Any]] = {}
    for name, value in additional_info.items():
        _collect_entries(value, *_extend_key("", None, name), entries)
    return list(entries.values())


def build_entry_key(path: str) -> str:
    return _extend_key("", None, path)[0]


def _extend_key(key: str, digest: Any, suffix: str) -> tuple[str, Any]:
    """A long path becomes its prefix and a running digest, so that a huge key is not copied into each child."""
    if digest is None:
        key = suffix = key + suffix
        if len(key) <= MAX_UNHASHED_KEY_LENGTH:
            return key, None
    digest = hashlib.blake2b(digest_size=8) if digest is None else digest.copy()
    digest.update(suffix.encode(errors="surrogatepass"))
    return key[:MAX_UNHASHED_KEY_LENGTH] + digest.hexdigest(), digest


def _collect_entries(value: Any, key: str, digest: Any, entries: dict[str, dict[str, Any]]) -> bool:
    """Add the entries for `key` and its descendants. Returns whether `value` holds any scalar."""
    if value is None:
        return False
    has_values = False
    if isinstance(value, list):
        for item in value:
            has_values |= _collect_entries(item, key, digest, entries)
    elif isinstance(value, dict):
        for name, item in value.items():
            has_values |= _collect_entries(item, *_extend_key(key, digest, "." + name), entries)
        if has_values and len(key) >= MAX_UNHASHED_KEY_LENGTH:
            # Its children's keys do not start with this one, so `exists` needs an entry for the object itself.
            entries.setdefault(key, {"key": key})
    else:
        entry = entries.setdefault(key, {"key": key})
        entry.setdefault("text", []).append(format_scalar(value))
        entry.setdefault("rank", []).append(encode_sort_key(value))
        if isinstance(value, str) and (instant := parse_epoch_millis(value)) is not None:
            entry.setdefault("date", []).append(instant)
        has_values = True
    return has_values


def format_scalar(value: Scalar) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value)


def encode_sort_key(value: Scalar) -> str:
    if (number := encode_number_sort_key(value)) is not None:
        return number + _QUOTED + value if isinstance(value, str) else number
    text = format_scalar(value)
    if (instant := parse_epoch_millis(text)) is not None:
        return f"{DATES_START}{instant + 10**14:015}"
    if len(text) > MAX_UNHASHED_SORT_KEY_LENGTH:
        digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12)
        text = text[:MAX_UNHASHED_SORT_KEY_LENGTH] + digest.hexdigest()
    return STRINGS_START + text


def encode_number_sort_key(value: Scalar) -> str | None:
    """Sign, exponent and digits, written so that text order is numeric order. None if `value` is not a number."""
    if isinstance(value, bool) or (isinstance(value, str) and not _NUMBER.fullmatch(value)):
        return None
    # An ExactFloat's literal can have an exponent that is out of range, so its float value is encoded.
    number = Decimal(repr(float(value)) if isinstance(value, float) else value)
    if not number.is_finite():
        return None
    if not number:
        return "\x02"
    mantissa, _, exponent = f"{number.copy_abs():e}".partition("e")
    digits = f"{int(exponent) + 1000:04}{mantissa.replace('.', '')[:100].rstrip('0')}"
    return f"\x03{digits}!" if number > 0 else f"{NUMBERS_START}{digits.translate(_REVERSED_DIGITS)}~"


def parse_epoch_millis(text: str) -> int | None:
    """The instant of an ISO date, which is in UTC unless it has an offset. None for other text."""
    if not _DATE.fullmatch(text):
        return None
    try:
        timestamp = datetime.fromisoformat(text)
    except ValueError:
        return None
    return ((timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)) - EPOCH) // _MILLISECOND
