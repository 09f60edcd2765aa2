"""A stored API key."""

from typing import NamedTuple


class ApiKey(NamedTuple):
    id: str
    secret_hash: str
    name: str
    user: str
    roles: list[str]
    backend_roles: list[str]
    created_time: int
    expires_time: int
    org: str | None = None
    revoked_time: int | None = None
