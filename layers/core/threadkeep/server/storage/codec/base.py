"""What the codecs of all document kinds share."""

from collections.abc import Callable, Mapping
from enum import StrEnum

from threadkeep.models.base import JsonObject
from threadkeep.server.errors import NewerFormatError
from threadkeep.server.storage.schema import FORMAT_VERSION

type KeyMap = Mapping[str, str]
"""The stored key of each attribute."""


class DocumentKind(StrEnum):
    """The values of `kind`."""

    CONVERSATION = "conversation"
    TOMBSTONE = "tombstone"
    ERASURE_LOCK = "bar"
    MESSAGE = "message"
    IDEMPOTENCY_RECORD = "receipt"
    TRACE_COUNTER = "tally"
    BATCH_MARKER = "copying"
    DELETION_MARKER = "marker"


def build_key_map(*unchanged: str, **renamed: str) -> KeyMap:
    return {name: name for name in unchanged} | renamed


def check_format(source: JsonObject) -> None:
    """A newer document may have keys that decoding would drop, and that a write would then lose."""
    if source.get("format", 1) > FORMAT_VERSION:
        raise NewerFormatError(source["format"], FORMAT_VERSION)


def encode_attributes(value: object, keys: KeyMap) -> JsonObject:
    """An attribute that is `None` is left out."""
    return {key: item for name, key in keys.items() if (item := getattr(value, name)) is not None}


def encode_document(value: object, keys: KeyMap, kind: str | None = None) -> JsonObject:
    source = encode_attributes(value, keys)
    source["format"] = FORMAT_VERSION
    if kind:
        source["kind"] = kind
    return source


def decode_attributes[Value](
    create: Callable[..., Value], source: JsonObject, keys: KeyMap, **attributes: object
) -> Value:
    check_format(source)
    return create(**{name: source[key] for name, key in keys.items() if key in source}, **attributes)
