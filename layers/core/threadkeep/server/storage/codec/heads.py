"""The documents of a conversations index."""

from enum import StrEnum

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.content import CONVERSATION_CONTENT_FIELDS
from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.domain.head import (
    ConversationHead,
    DeferredUpdate,
    DestroyTraces,
    ErasureLock,
    HeadImportState,
    HeadOrTombstone,
    RetractRange,
    Tombstone,
)
from threadkeep.server.domain.key_filter import KeyFilter
from threadkeep.server.domain.outbox import Outbox, OutboxEntry
from threadkeep.server.storage.codec.base import (
    DocumentKind,
    build_key_map,
    decode_attributes,
    encode_attributes,
    encode_document,
)
from threadkeep.server.storage.codec.content import (
    CONTENT_DOCUMENT_KEYS,
    IMPORT_STATE_KEYS,
    add_search_fields,
    decode_content,
    encode_content,
    set_sizes,
)
from threadkeep.server.storage.codec.messages import (
    decode_message,
    decode_outbox_document,
    encode_message,
    encode_outbox_document,
)


class PendingTask(StrEnum):
    """The values of `todo`, by which searches and `maintenance` find unfinished work."""

    FLUSH_OUTBOX = "copy"
    FLUSH_BEFORE_SEARCH = "batch"
    APPLY_DEFERRED_UPDATES = "sweep"
    PURGE = "purge"
    RELEASE_ERASURE_LOCK = "bar"
    INDEX_METADATA = "metadata"
    EXPIRE_TAIL = "tail"


_HEAD_KEYS = {
    **CONTENT_DOCUMENT_KEYS,
    **build_key_map("updated_time", "message_count", "last_seq", "pending_since"),
    "trace_count": "last_trace",
    "commit_count": "commits",
    "external_version": "revision",
    "max_indexed_bytes": "heaviest",
    "total_indexed_bytes": "total_weight",
}
_HEAD_IMPORT_STATE_KEYS = {
    **IMPORT_STATE_KEYS,
    **build_key_map("updated_time", "updated_ms"),
    "commit_count": "commits",
    "imported_count": "held",
    "source_name": "source",
    "source_generation": "generation",
    "change_hash": "signature",
    "statistics": "tally",
}
_RETRACT_RANGE_KEYS = build_key_map(first_seq="first", last_seq="last", retracted_time="time")
_DESTROY_TRACES_KEYS = build_key_map(ancestor_id="under", destroyed_time="time")
_TOMBSTONE_KEYS = build_key_map("user", "pending_since", document_id="key")
_ERASURE_LOCK_KEYS = build_key_map("user", "erasure_id", document_id="key")


def _encode_deferred_update(update: DeferredUpdate) -> JsonObject:
    return encode_attributes(update, _RETRACT_RANGE_KEYS if isinstance(update, RetractRange) else _DESTROY_TRACES_KEYS)


def _decode_deferred_update(source: JsonObject) -> DeferredUpdate:
    if "under" in source:
        return decode_attributes(DestroyTraces, source, _DESTROY_TRACES_KEYS)
    return decode_attributes(RetractRange, source, _RETRACT_RANGE_KEYS)


def encode_head(head: ConversationHead) -> JsonObject:
    """Return the document to index, with its search fields. Sets the head's own sizes."""
    source = encode_content(head, encode_document(head, _HEAD_KEYS, DocumentKind.CONVERSATION))
    source["tokens"] = head.recent_commit_ids
    if head.retracted_ranges:
        source["retracted"] = head.retracted_ranges
    if head.has_had_deferred_updates:
        source["sweeps"] = [_encode_deferred_update(update) for update in head.deferred_updates]
    if head.incarnations_to_purge:
        source["graves"] = head.incarnations_to_purge
    if head.import_state:
        source["imported"] = encode_attributes(head.import_state, _HEAD_IMPORT_STATE_KEYS)
    set_sizes(head, source)
    source["todo"] = _list_pending_tasks(head)
    source |= _encode_outbox(head)
    return add_search_fields(source) if head.is_metadata_indexed else source


def _list_pending_tasks(head: ConversationHead) -> list[PendingTask]:
    outbox = head.outbox
    must_search_flush = outbox.is_deferred or outbox.batch_commit_numbers
    tasks = {
        PendingTask.FLUSH_BEFORE_SEARCH if must_search_flush else PendingTask.FLUSH_OUTBOX: outbox.entries,
        PendingTask.APPLY_DEFERRED_UPDATES: head.deferred_updates,
        PendingTask.PURGE: head.incarnations_to_purge,
        PendingTask.INDEX_METADATA: not head.is_metadata_indexed,
    }
    # Only on its own, so that one clause finds the heads that have nothing to do yet.
    return [task for task, work in tasks.items() if work] or ([PendingTask.EXPIRE_TAIL] if outbox.tail else [])


def _encode_outbox(head: ConversationHead) -> JsonObject:
    """The tail is stored among the entries, where a format 1 writer drops it instead of leaving it outdated."""
    outbox = head.outbox
    state = {
        "commits": head.commit_count,
        "tail": len(outbox.tail),
        "versions": [entry.external_version for entry in outbox.entries],
        "batches": outbox.batch_commit_numbers,
        "deferred": outbox.is_deferred,
        "keys": head.key_filter and f"{head.key_filter.bits:x}",
        "metadata_query_time": head.metadata_query_time,
    }
    entries = [encode_outbox_document(entry.document) for entry in outbox.entries]
    return {"pending": [*map(encode_message, outbox.tail), *entries], "outbox": state}


def _decode_outbox(source: JsonObject) -> tuple[Outbox, KeyFilter | None]:
    documents, state = source.get("pending") or [], source.get("outbox")
    if not state or state["commits"] != source["commits"]:
        # A format 1 writer made the last commit, and copied any `outbox` key without updating it.
        entries = tuple(OutboxEntry(decode_outbox_document(document), source["revision"]) for document in documents)
        is_batch = PendingTask.FLUSH_BEFORE_SEARCH in source.get("todo", ())
        return Outbox(entries, (source["commits"],) if is_batch else ()), None
    key_filter = None if state["keys"] is None else KeyFilter(int(state["keys"], 16))
    if not documents:
        return Outbox(), key_filter
    tail, unflushed = documents[: state["tail"]], map(decode_outbox_document, documents[state["tail"] :])
    entries = tuple(map(OutboxEntry, unflushed, state["versions"], strict=True))
    return Outbox(entries, tuple(state["batches"]), state["deferred"], tuple(map(decode_message, tail))), key_filter


def decode_head(source: JsonObject, version: DocumentVersion | None = None) -> ConversationHead:
    get, fields = source.get, CONVERSATION_CONTENT_FIELDS
    imported, (outbox, key_filter) = get("imported"), _decode_outbox(source)
    return decode_attributes(
        ConversationHead,
        source,
        _HEAD_KEYS,
        content=decode_content(source, fields),
        stored_content=decode_content(source["original"], fields) if "original" in source else None,
        edit_count=get("edits", 0),
        recent_commit_ids=tuple(get("tokens", ())),
        retracted_ranges=tuple(map(tuple, get("retracted", ()))),
        outbox=outbox,
        key_filter=key_filter,
        is_metadata_indexed=PendingTask.INDEX_METADATA not in get("todo", ()),
        metadata_query_time=get("outbox", {}).get("metadata_query_time", 0),
        deferred_updates=tuple(map(_decode_deferred_update, get("sweeps", ()))),
        has_had_deferred_updates="sweeps" in source,
        incarnations_to_purge=tuple(get("graves", ())),
        import_state=decode_attributes(HeadImportState, imported, _HEAD_IMPORT_STATE_KEYS) if imported else None,
        version=version,
    )


def encode_tombstone(tombstone: Tombstone) -> JsonObject:
    source = encode_document(tombstone, _TOMBSTONE_KEYS, DocumentKind.TOMBSTONE)
    return source | {"graves": tombstone.incarnations_to_purge, "todo": [PendingTask.PURGE]}


def decode_head_or_tombstone(hit: JsonObject) -> HeadOrTombstone:
    source, version = hit["_source"], DocumentVersion.from_hit(hit)
    if source["kind"] == DocumentKind.CONVERSATION:
        return decode_head(source, version)
    incarnations = tuple(source["graves"])
    return decode_attributes(Tombstone, source, _TOMBSTONE_KEYS, incarnations_to_purge=incarnations, version=version)


def encode_erasure_lock(lock: ErasureLock) -> JsonObject:
    source = encode_document(lock, _ERASURE_LOCK_KEYS, DocumentKind.ERASURE_LOCK)
    return source | {"todo": [PendingTask.RELEASE_ERASURE_LOCK]}


def decode_erasure_lock(hit: JsonObject) -> ErasureLock:
    return decode_attributes(ErasureLock, hit["_source"], _ERASURE_LOCK_KEYS, version=DocumentVersion.from_hit(hit))
