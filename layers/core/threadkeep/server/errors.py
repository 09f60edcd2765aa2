"""Every failure that a caller can see. A reason names the field and the cause, and never repeats content."""

from typing import Any


class ThreadkeepError(Exception):
    """`reason` is sent to the caller. `detail` is only logged, and holds no content either."""

    status = 500
    type = "internal_server_error"
    retry_after_seconds = 1

    def __init__(self, reason: str, *, type: str | None = None, detail: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.type = type or self.type
        self.detail = detail

    def get_headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.retry_after_seconds)} if self.status in (429, 503) else {}

    def to_envelope(self) -> dict[str, Any]:
        cause = {"type": self.type, "reason": self.reason}
        return {"error": {"root_cause": [cause], **cause}, "status": self.status}


class BadRequestError(ThreadkeepError):
    status = 400
    type = "illegal_argument_exception"


class UnauthenticatedError(ThreadkeepError):
    status = 401
    type = "security_exception"


class ForbiddenError(ThreadkeepError):
    status = 403
    type = "security_exception"


class NotFoundError(ThreadkeepError):
    status = 404
    type = "resource_not_found_exception"


class ConversationNotFoundError(NotFoundError):
    def __init__(self) -> None:
        super().__init__("conversation_id: no such conversation")


class MessageNotFoundError(NotFoundError):
    def __init__(self) -> None:
        super().__init__("message_id: no such message")


class MethodNotAllowedError(ThreadkeepError):
    status = 405
    type = "method_not_allowed_exception"

    def __init__(self, allowed_methods: list[str]) -> None:
        self._allowed = ", ".join(allowed_methods)
        super().__init__(f"this route takes {self._allowed}")

    def get_headers(self) -> dict[str, str]:
        return {"Allow": self._allowed}


class ConflictError(ThreadkeepError):
    status = 409
    type = "version_conflict_engine_exception"


class IdempotencyConflictError(ConflictError):
    def __init__(self) -> None:
        super().__init__("Idempotency-Key: already used for a different request")


class TooLargeError(ThreadkeepError):
    status = 413
    type = "content_too_large_exception"


class RetryableError(ThreadkeepError):
    """The same request may succeed later."""

    is_transient = True
    """False if it lasts until an operator acts, so that retrying within one request is pointless."""


class BusyError(RetryableError):
    status = 429
    type = "rejected_execution_exception"


class UnavailableError(RetryableError):
    status = 503
    type = "unavailable_exception"


class OrgErasingError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("this org is being erased")


class AccessDeniedError(UnavailableError):
    """AWS or OpenSearch rejected the function's own credentials."""

    is_transient = False


class WriteBlockedError(UnavailableError):
    """An index or the cluster has a block that forbids writes."""

    type = "cluster_block_exception"
    is_transient = False


class DiskFullError(WriteBlockedError):
    """An index has the block that OpenSearch sets when a node's disk is nearly full."""


class NewerFormatError(UnavailableError):
    """Usually an old instance that is still running during a deployment, so the next request may succeed."""

    type = "unsupported_format_exception"
    is_transient = False

    def __init__(self, stored_format: int, supported_format: int) -> None:
        super().__init__(
            f"the data is in stored format {stored_format}, but this version of Threadkeep supports formats up to "
            f"{supported_format}: deploy a newer version"
        )


class IndexNotFoundError(ThreadkeepError):
    """Usually expected, and caught. It reaches a caller whose org is erased during the request."""

    status = 503
    type = "index_not_found_exception"


class RequestRejectedError(ThreadkeepError):
    """OpenSearch returned 400 to one of the server's own requests."""
