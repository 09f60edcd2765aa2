"""A typed client for the Threadkeep API. It needs none of the server's packages."""

from threadkeep.client.errors import (
    ApiError,
    BadRequest,
    Busy,
    ClientError,
    Conflict,
    Forbidden,
    NotFound,
    ServerError,
    TooLarge,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from threadkeep.client.pagination import Results
from threadkeep.client.sync_client import Threadkeep

__all__ = [
    "ApiError",
    "BadRequest",
    "Busy",
    "ClientError",
    "Conflict",
    "Forbidden",
    "NotFound",
    "Results",
    "ServerError",
    "Threadkeep",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
]
