"""A client's configuration, and the HTTP request for an operation. Performs no I/O."""

import copy
import os
from collections.abc import Callable
from typing import Any, Self

import httpx

from threadkeep.client.encoding import encode_header, omit_none
from threadkeep.client.operations.base import Operation
from threadkeep.client.retries import RetryPolicy


class BaseClient[HttpClient: (httpx.Client, httpx.AsyncClient), Transport]:
    _http_class: type[HttpClient]

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        token: str | Callable[[], str] | None = None,
        user: str | None = None,
        retries: int = 5,
        backoff: float = 0.25,
        timeout: float = 35,
        transport: Transport | None = None,
    ) -> None:
        """`url` and `api_key` default to THREADKEEP_URL and THREADKEEP_API_KEY.

        `token` is a JWT, or a function that returns a current one, and replaces `api_key`. `user` is the user to act
        for. `backoff` is the first delay in seconds, which doubles with each of the `retries`.
        """
        base_url = _parse_url(url or os.environ.get("THREADKEEP_URL", ""))
        if api_key is not None and token is not None:
            raise ValueError("pass api_key or token, not both")
        if api_key is None and token is None:
            api_key = os.environ.get("THREADKEEP_API_KEY")
        self._scheme, self._credential = ("Bearer", token) if token else ("ApiKey", api_key or "")
        if not callable(self._credential):
            self._build_authorization()
        self.url = str(base_url).rstrip("/")
        self._user = user
        self._retry_policy = RetryPolicy(retries, backoff)
        self._owns_connections = True
        options: dict[str, Any] = {
            "timeout": timeout,
            "transport": transport,
            # Loading the certificate store is slow, and plain HTTP never needs it: no redirect is followed.
            "verify": base_url.scheme == "https",
            # A proxy named in the environment cannot reach this machine's loopback, and must not receive its keys.
            "trust_env": base_url.host not in ("localhost", "127.0.0.1", "::1"),
        }
        self._http: HttpClient = self._http_class(**options)

    def acting_for(self, user: str) -> Self:
        """Return a client for one of the org's users. The key needs `memory_delegate`.

        It borrows this client's connections, so closing it has no effect.
        """
        if not user:
            raise ValueError("acting_for needs a user's name")
        delegate = copy.copy(self)
        delegate._user, delegate._owns_connections = user, False
        return delegate

    def _build_request(self, operation: Operation[Any]) -> httpx.Request:
        headers = omit_none(**{"Content-Type": "application/json", "X-Memory-User": self._user, **operation.headers})
        encoded_headers = {name: encode_header(value) for name, value in headers.items()}
        return self._http.build_request(
            operation.method,
            f"{self.url}/{operation.path.removeprefix('/')}",
            params=omit_none(**operation.params) or None,
            headers=encoded_headers | {"Authorization": self._build_authorization()},
            content=operation.content,
        )

    def _build_authorization(self) -> str:
        credential = (self._credential() if callable(self._credential) else self._credential).strip()
        if not credential:
            raise ValueError("no credentials: pass api_key or token, or set THREADKEEP_API_KEY")
        # httpx would quote a malformed header, including the secret, in its error.
        if not (credential.isascii() and credential.isprintable()):
            raise ValueError("api_key or token contains a character that is not printable ASCII")
        return f"{self._scheme} {credential}"


def _parse_url(url: str) -> httpx.URL:
    if not url:
        raise ValueError("no URL: pass url, or set THREADKEEP_URL")
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query:
        raise ValueError("url must have the form https://host/stage or http://127.0.0.1:9280")
    return parsed.copy_with(fragment=None)
