"""Splits any number of messages or conversations into requests within the service's limits."""

from collections.abc import Iterable, Iterator

from threadkeep.client.encoding import encode_json
from threadkeep.models.base import MAX_BATCH_MESSAGES, MAX_BULK_CONVERSATIONS, MAX_REQUEST_BYTES, JsonObject

MAX_BULK_BYTES = MAX_REQUEST_BYTES - len(encode_json({"conversations": []}))
_MAX_BATCH_BYTES = MAX_REQUEST_BYTES - len(encode_json({"messages": []}))


def split_into_batches(messages: Iterable[JsonObject], *, reserved_bytes: int = 0) -> Iterator[list[JsonObject]]:
    """Yield maximal batches in order. `reserved_bytes` is the size of the fields that each message will gain."""
    return _split_items(messages, MAX_BATCH_MESSAGES, _MAX_BATCH_BYTES, reserved_bytes)


def split_conversations(conversations: Iterable[JsonObject]) -> Iterator[list[JsonObject]]:
    """Yield maximal lists for `create_conversations`, in order."""
    return _split_items(conversations, MAX_BULK_CONVERSATIONS, MAX_BULK_BYTES, reserved_bytes=0)


def _split_items(
    items: Iterable[JsonObject], max_count: int, max_bytes: int, reserved_bytes: int
) -> Iterator[list[JsonObject]]:
    batch: list[JsonObject] = []
    batch_bytes = 0
    for item in items:
        item_bytes = len(encode_json(item)) + len(",") + reserved_bytes
        if batch and (len(batch) == max_count or batch_bytes + item_bytes > max_bytes):
            yield batch
            batch, batch_bytes = [], 0
        batch.append(item)
        batch_bytes += item_bytes
    if batch:
        yield batch
