"""Keeps a response within Lambda's 6 MiB, which counts the body after it is escaped into the proxy result."""

from collections.abc import Callable, Sequence
from itertools import accumulate, takewhile

import orjson

MAX_RESPONSE_BYTES = (6 << 20) - 4096
# Leaves room for a cursor, which can hold long sort values.
_MAX_PAGE_BYTES = MAX_RESPONSE_BYTES - (256 << 10)


def get_escaped_size(body: bytes) -> int:
    return len(body) + body.count(b'"') + body.count(b"\\") + body.count(b"\n")


def count_within_limit(items: Sequence[object], encode: Callable[[object], bytes] = orjson.dumps) -> int:
    """How many of the first `items` fit a page. At least one, so that paging always advances."""
    if 2 * len(encode(items)) <= _MAX_PAGE_BYTES:
        return len(items)
    totals = accumulate(get_escaped_size(encode(item)) + 1 for item in items)
    return max(1, sum(1 for _ in takewhile(lambda total: total <= _MAX_PAGE_BYTES, totals)))
