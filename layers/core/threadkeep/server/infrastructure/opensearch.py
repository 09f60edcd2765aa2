"""OpenSearch's API, with its failures translated. A failed shard, timeout or bulk item is never a partial result.

Every call is safe to repeat: a write names its document and the version that it expects.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import orjson

from threadkeep.models.base import JsonObject
from threadkeep.server.deadlines import retry_with_backoff
from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.errors import (
    AccessDeniedError,
    BusyError,
    ConflictError,
    DiskFullError,
    IndexNotFoundError,
    RequestRejectedError,
    RetryableError,
    UnavailableError,
    WriteBlockedError,
)
from threadkeep.server.infrastructure.transport import HttpResponse, SignedTransport, TransportError, describe_aws_error

_MAX_ATTEMPTS = 5
# Small instance types reject a request above 10 MiB.
_MAX_BULK_BYTES = 4 << 20
# As in "blocked by: [TOO_MANY_REQUESTS/12/disk usage exceeded flood-stage watermark, ...];".
_BLOCK_PATTERN = r"\[[A-Z_]+/([0-9]+)/([^\]]+)\]"
_DISK_BLOCK_ID = "12"


class BulkAction(NamedTuple):
    metadata: JsonObject
    source: JsonObject | None = None


def _build_precondition(version: DocumentVersion | None) -> JsonObject:
    return {"if_seq_no": version.seq_no, "if_primary_term": version.primary_term} if version else {}


def build_conditional_write(source: JsonObject, expected_version: DocumentVersion | None) -> BulkAction:
    """Compare-and-set. An `expected_version` of `None` expects no document."""
    operation = "index" if expected_version else "create"
    return BulkAction({operation: {"_id": source["key"], **_build_precondition(expected_version)}}, source)


def build_upsert(source: JsonObject) -> BulkAction:
    return BulkAction({"index": {"_id": source["key"]}}, source)


def build_versioned_write(source: JsonObject, external_version: int) -> BulkAction:
    """Applies only if the document, or its recent deletion, has a lower version."""
    metadata = {"_id": source["key"], "version": external_version, "version_type": "external"}
    return BulkAction({"index": metadata}, source)


def build_delete(document_id: str, expected_version: DocumentVersion | None = None) -> BulkAction:
    return BulkAction({"delete": {"_id": document_id, **_build_precondition(expected_version)}})


def _translate_error(status: int, error: Any, *, log_reason: bool = False) -> Exception:
    """OpenSearch's reasons can quote documents and queries, so by default only the error's type is kept."""
    error = error if isinstance(error, dict) else {}
    error_type, reason = error.get("type", "unknown"), str(error.get("reason"))
    if error_type == "index_not_found_exception":
        return IndexNotFoundError("an index of the store is missing")
    # The block of a cluster without a cluster manager has status 503, and is transient.
    is_persistent_block = error_type.endswith("_block_exception") and status != 503
    if is_persistent_block and (blocks := dict(re.findall(_BLOCK_PATTERN, reason))):
        error_class = DiskFullError if _DISK_BLOCK_ID in blocks else WriteBlockedError
        return error_class(f"OpenSearch blocks writes: {'; '.join(blocks.values())}")
    if status in (401, 403):
        return AccessDeniedError(f"OpenSearch denied the function access ({error_type})", detail=reason[:500])
    if status == 409 and error_type == ConflictError.type:
        return ConflictError("a document was changed by another request")
    if status == 429:
        return BusyError(f"OpenSearch is busy ({error_type})")
    if status == 400:
        return RequestRejectedError(
            "OpenSearch rejected a request", type=error_type, detail=reason if log_reason else None
        )
    return UnavailableError(f"OpenSearch failed with status {status} ({error_type})")


def _translate_response(response: HttpResponse, body: JsonObject, *, log_reason: bool) -> Exception:
    if response.status in (401, 403) and "error" not in body:
        # IAM and the signature check respond before OpenSearch does, in AWS's own format.
        error_type = response.headers.get("x-amzn-errortype", f"status {response.status}").partition(":")[0]
        reason = f"AWS denied the function access to OpenSearch ({error_type})"
        return AccessDeniedError(reason, detail=describe_aws_error(error_type, body))
    # A delete by query lists its failures, and has no error of its own.
    error = body.get("error") or (body.get("failures") or [{}])[0].get("cause")
    return _translate_error(response.status, error, log_reason=log_reason)


def _check_shards(response: Any) -> None:
    if isinstance(response, dict) and (
        response.get("timed_out") or response.get("failures") or response.get("_shards", {}).get("failed")
    ):
        raise UnavailableError("OpenSearch returned a partial result")


def _check_documents(response: JsonObject) -> None:
    for document in response["docs"]:
        if "error" in document:
            raise _translate_error(503, document["error"])


def _check_bulk_items(response: JsonObject) -> None:
    for item in response["items"] if response["errors"] else ():
        (result,) = item.values()
        if "error" in result and result["status"] != 409:
            raise _translate_error(result["status"], result["error"])


def _encode_bulk_bodies(actions: Sequence[BulkAction]) -> Iterator[bytes]:
    body = bytearray()
    for action in actions:
        lines = b"".join(orjson.dumps(part, option=orjson.OPT_APPEND_NEWLINE) for part in action if part is not None)
        if body and len(body) + len(lines) > _MAX_BULK_BYTES:
            yield bytes(body)
            body.clear()
        body += lines
    if body:
        yield bytes(body)


class OpenSearchClient:
    def __init__(self, transport: SignedTransport, parse_json: Callable[[bytes], Any] = orjson.loads) -> None:
        self._transport = transport
        self._parse_json = parse_json

    def request(
        self,
        method: str,
        path: str,
        body: JsonObject | bytes | None = None,
        check_response: Callable[[Any], None] = _check_shards,
        **params: str | int,
    ) -> Any:
        """Send a request, retrying transient failures, and return its JSON. `path` never holds a caller's text."""
        media_type = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        payload = orjson.dumps(body) if isinstance(body, dict) else body
        for attempt in retry_with_backoff("OpenSearch did not respond in time", initial_backoff=0.05):
            try:
                response = self._request_once(method, path, params, payload, media_type)
                check_response(response)
                break
            except RetryableError as error:
                if not error.is_transient or attempt + 1 == _MAX_ATTEMPTS:
                    raise
        return response

    def _request_once(
        self, method: str, path: str, params: dict[str, str | int], payload: bytes | None, media_type: str
    ) -> Any:
        try:
            response = self._transport.send_request(method, path, params, payload, {"content-type": media_type})
        except TransportError as error:
            raise UnavailableError("OpenSearch cannot be reached", detail=str(error)) from None
        # A PUT defines an index or the settings version, so the reason for its rejection cannot quote content.
        log_reason = method == "PUT"
        try:
            body = self._parse_json(response.body)
        except ValueError:
            raise _translate_response(response, {}, log_reason=log_reason) from None
        if response.status >= 300:
            raise _translate_response(response, body, log_reason=log_reason)
        return body

    def get_documents(self, index: str, document_ids: Sequence[str], **params: str) -> list[JsonObject | None]:
        """Return each document's hit, or `None`. The read is realtime: it needs no refresh."""
        response = self.request("POST", f"/{index}/_mget", {"ids": document_ids}, _check_documents, **params)
        return [hit if hit["found"] else None for hit in response["docs"]]

    def compare_and_set(self, alias: str, source: JsonObject, expected_version: DocumentVersion | None) -> bool:
        """Write one document, whose id is a constant. Return False for a version conflict."""
        precondition = _build_precondition(expected_version) or {"op_type": "create"}
        try:
            self.request("PUT", f"/{alias}/_doc/{source['key']}", source, require_alias="true", **precondition)
        except ConflictError:
            return False
        return True

    def write_documents(self, alias: str, actions: Sequence[BulkAction]) -> list[DocumentVersion | None]:
        """Return each action's new version, or `None` for a version conflict.

        After a lost response, the conflict can be with this very action, so callers read again before they decide.
        """
        versions: list[DocumentVersion | None] = []
        for body in _encode_bulk_bodies(actions):
            # Requiring an alias stops OpenSearch from creating a missing index with a guessed mapping.
            response = self.request("POST", f"/{alias}/_bulk", body, _check_bulk_items, require_alias="true")
            for item in response["items"]:
                (result,) = item.values()
                versions.append(None if "error" in result else DocumentVersion.from_hit(result))
        return versions
