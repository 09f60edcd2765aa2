"""The documents of a messages index."""

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.content import MESSAGE_CONTENT_FIELDS
from threadkeep.server.domain.document import ImportState
from threadkeep.server.domain.message import (
    AppendResult,
    BatchMarker,
    IdempotencyRecord,
    Message,
    OutboxDocument,
    RetractionResult,
    TraceCounter,
)
from threadkeep.server.redaction.opaque_values import upcast_opaque_values
from threadkeep.server.storage.codec.base import (
    DocumentKind,
    build_key_map,
    check_format,
    decode_attributes,
    encode_attributes,
    encode_document,
)
from threadkeep.server.storage.codec.content import (
    CONTENT_DOCUMENT_KEYS,
    IMPORT_STATE_KEYS,
    decode_content,
    encode_content,
)

_OWNER_KEYS = build_key_map("user", "incarnation", document_id="key", head_id="head")
_COMMIT_KEYS = {**_OWNER_KEYS, "commit_number": "born", "commit_id": "token"}
_TRACE_COUNTER_KEYS = {**_COMMIT_KEYS, "trace_number": "trace_number"}
_IDEMPOTENCY_RECORD_KEYS = {**_COMMIT_KEYS, "policy_hash": "stamp"}
_MESSAGE_KEYS = {
    **CONTENT_DOCUMENT_KEYS,
    **_COMMIT_KEYS,
    **build_key_map("id", "seq", "trace_number", "retracted_time", "destroyed_time"),
    "root_seq": "turn",
    "parent_id": "parent_interaction_id",
}


def encode_message(message: Message) -> JsonObject:
    # A client of format 1 still sends opaque values, which must not be stored unredacted.
    message = upcast_opaque_values(message)
    source = encode_content(message, encode_document(message, _MESSAGE_KEYS, DocumentKind.MESSAGE))
    if message.ancestor_ids:
        source["ancestors"] = message.ancestor_ids
    if message.import_state:
        source["imported"] = encode_attributes(message.import_state, IMPORT_STATE_KEYS)
    return source


def decode_message(source: JsonObject) -> Message:
    # Written out, since a page decodes up to 1,000 and `decode_attributes` takes twice as long.
    check_format(source)
    get = source.get
    message = Message(
        document_id=source["key"],
        id=source["id"],
        user=source["user"],
        conversation_id=source["conversation_id"],
        incarnation=source["incarnation"],
        namespace=get("namespace"),
        agent=get("agent"),
        head_id=source["head"],
        commit_number=source["born"],
        commit_id=source["token"],
        seq=get("seq"),
        root_seq=source["turn"],
        parent_id=get("parent_interaction_id"),
        trace_number=get("trace_number"),
        ancestor_ids=tuple(get("ancestors", ())),
        created_time=source["created_time"],
        retracted_time=get("retracted_time"),
        destroyed_time=get("destroyed_time"),
        content=decode_content(source, MESSAGE_CONTENT_FIELDS),
        stored_content=decode_content(source["original"], MESSAGE_CONTENT_FIELDS) if "original" in source else None,
        policy_hash=source["stamp"],
        fingerprint=get("fingerprint"),
        edit_count=get("edits", 0),
        source_bytes=source["bytes"],
        indexed_bytes=source["weight"],
        import_state=decode_attributes(ImportState, state, IMPORT_STATE_KEYS) if (state := get("imported")) else None,
    )
    return message if "format" in source else upcast_opaque_values(message)


def encode_idempotency_record(record: IdempotencyRecord) -> JsonObject:
    source = encode_document(record, _IDEMPOTENCY_RECORD_KEYS, DocumentKind.IDEMPOTENCY_RECORD)
    match record.result:
        case AppendResult(message_ids):
            source["result"] = {"ids": message_ids}
        case RetractionResult(count, seqs, fingerprint):
            source |= {"result": {"count": count, "seqs": seqs}, "fingerprint": fingerprint}
    return source


def decode_idempotency_record(source: JsonObject) -> IdempotencyRecord:
    """Format 1 also has a copy of the policy and a hash of the content. Both are dropped."""
    stored = source.get("result", {})
    result: AppendResult | RetractionResult | None = None
    if "ids" in stored:
        result = AppendResult(tuple(stored["ids"]))
    elif "count" in stored:
        result = RetractionResult(stored["count"], tuple(stored["seqs"]), source["fingerprint"])
    return decode_attributes(IdempotencyRecord, source, _IDEMPOTENCY_RECORD_KEYS, result=result)


def decode_trace_counter(source: JsonObject) -> TraceCounter:
    return decode_attributes(TraceCounter, source, _TRACE_COUNTER_KEYS)


def encode_batch_marker(marker: BatchMarker) -> JsonObject:
    return encode_document(marker, _OWNER_KEYS, DocumentKind.BATCH_MARKER)


def decode_batch_marker(source: JsonObject) -> BatchMarker:
    return decode_attributes(BatchMarker, source, _OWNER_KEYS)


def encode_outbox_document(document: OutboxDocument) -> JsonObject:
    if isinstance(document, Message):
        return encode_message(document)
    if isinstance(document, IdempotencyRecord):
        return encode_idempotency_record(document)
    return encode_document(document, _TRACE_COUNTER_KEYS, DocumentKind.TRACE_COUNTER)


def decode_outbox_document(source: JsonObject) -> OutboxDocument:
    if source["kind"] == DocumentKind.MESSAGE:
        return decode_message(source)
    if source["kind"] == DocumentKind.IDEMPOTENCY_RECORD:
        return decode_idempotency_record(source)
    return decode_trace_counter(source)
