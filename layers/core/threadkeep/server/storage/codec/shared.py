"""The documents of the audit and jobs indices, which all orgs share."""

from typing import Any

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.audit_record import AuditRecord
from threadkeep.server.domain.deletion_marker import DeletionMarker
from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.domain.hashing import get_org_token
from threadkeep.server.domain.job import Job, JobDetails, Masking, Migration, OrgErasure, Rewrite, UserErasure
from threadkeep.server.storage.codec.base import (
    DocumentKind,
    KeyMap,
    build_key_map,
    check_format,
    decode_attributes,
    encode_attributes,
    encode_document,
)

_AUDIT_RECORD_KEYS = build_key_map(
    "time", "action", "actor", "key_id", "org", "user", "target", "outcome", id="key", audit_log_ids="trail"
)
_MARKER_KEYS = build_key_map("created_time", id="key")
_MARKER_DETAIL_KEYS = build_key_map("erasure_id", "settings_deleted_time", is_erasing="erasing")
_JOB_KEYS = build_key_map("state", "created_time", "leased_until", id="key")
_ERASURE_KEYS = build_key_map("org", org_generation="era", conversation_count="conversations", message_count="messages")
_MIGRATION_KIND = "migration"
_JOB_KINDS: dict[type[Any], tuple[str, KeyMap]] = {
    UserErasure: ("erase_user", {**_ERASURE_KEYS, "user": "user", "erasure_count": "burials"}),
    OrgErasure: ("erase_org", _ERASURE_KEYS),
    Masking: ("mask", build_key_map("org_token")),
    Rewrite: (
        "rewrite",
        build_key_map("org", "total", policy_hash="stamp", rewritten_count="rewritten", stop_reason="stopped"),
    ),
}
_JOB_CLASSES = {kind: (details_class, keys) for details_class, (kind, keys) in _JOB_KINDS.items()}


def encode_audit_record(record: AuditRecord) -> JsonObject:
    return dict.fromkeys(_AUDIT_RECORD_KEYS.values()) | encode_document(record, _AUDIT_RECORD_KEYS)


def decode_audit_record(source: JsonObject) -> AuditRecord:
    return decode_attributes(AuditRecord, source, _AUDIT_RECORD_KEYS)


def encode_deletion_marker(marker: DeletionMarker) -> JsonObject:
    source = encode_document(marker, _MARKER_KEYS, DocumentKind.DELETION_MARKER)
    return source | {"details": encode_attributes(marker, _MARKER_DETAIL_KEYS)}


def decode_deletion_marker(hit: JsonObject) -> DeletionMarker:
    source, keys = hit["_source"], {**_MARKER_KEYS, **_MARKER_DETAIL_KEYS}
    return decode_attributes(DeletionMarker, source | source["details"], keys, version=DocumentVersion.from_hit(hit))


def encode_job(job: Job[Any]) -> JsonObject:
    if isinstance(job.details, Migration):
        return encode_document(job, _JOB_KEYS, _MIGRATION_KIND) | {"details": job.details.state}
    kind, keys = _JOB_KINDS[type(job.details)]
    return encode_document(job, _JOB_KEYS, kind) | {"details": encode_attributes(job.details, keys)}


def decode_job(hit: JsonObject) -> Job[JobDetails] | None:
    """`None` for a deletion marker, which is stored in the same index."""
    source = hit["_source"]
    check_format(source)
    kind, stored_details = source["kind"], source["details"]
    if kind == DocumentKind.DELETION_MARKER:
        return None
    details: JobDetails
    if kind == _MIGRATION_KIND:
        details = Migration(state=stored_details)
    else:
        details_class, keys = _JOB_CLASSES[kind]
        if details_class is Masking and "org" in stored_details:
            # Format 1 stores the org's id.
            stored_details = {"org_token": get_org_token(stored_details["org"])}
        details = decode_attributes(details_class, stored_details, keys)
    version = DocumentVersion.from_hit(hit)
    return decode_attributes(Job[JobDetails], {"state": None} | source, _JOB_KEYS, details=details, version=version)
