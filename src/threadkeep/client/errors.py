"""The client's exceptions. An argument that cannot be sent raises ValueError instead."""

import httpx


class ClientError(Exception):
    """The base class of the client's exceptions."""


class Unreachable(ClientError):
    """No response was received. A write may still have been applied."""


class ApiError(ClientError):
    """The service returned an error response."""

    def __init__(self, status: int, type: str, reason: str) -> None:
        super().__init__(status, type, reason)
        self.status, self.type, self.reason = status, type, reason
        self.retried = False
        """Whether an earlier attempt at this call may have been applied."""

    def __str__(self) -> str:
        return f"{self.reason} ({self.status})"


class BadRequest(ApiError):
    """400."""


class Unauthenticated(ApiError):
    """401: missing, wrong, expired or revoked credentials."""


class Forbidden(ApiError):
    """403."""


class NotFound(ApiError):
    """404: missing, or owned by another user."""


class Conflict(ApiError):
    """409: an id or idempotency key that was used for a different request."""


class TooLarge(ApiError):
    """413."""


class Busy(ApiError):
    """429."""


class ServerError(ApiError):
    """Any 5xx."""


class Unavailable(ServerError):
    """502, 503 or 504."""


_ERROR_CLASS_BY_STATUS: dict[int, type[ApiError]] = {
    400: BadRequest,
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    429: Busy,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}


def parse_error(response: httpx.Response) -> ApiError:
    status = response.status_code
    error_class = _ERROR_CLASS_BY_STATUS.get(status, ServerError if status >= 500 else ApiError)
    try:
        detail = response.json()["error"]
        return error_class(status, detail["type"], detail["reason"])
    except ValueError, KeyError, TypeError:
        return error_class(status, "unexpected_reply", f"the response from {response.url.host} is not Threadkeep's")
