"""The connection to the cluster that is being migrated from. Only searches and GETs go over it."""

import base64
from collections.abc import Mapping
from typing import Any

from threadkeep.models.base import JsonObject
from threadkeep.models.strict_json import load_json
from threadkeep.server.config import get_environment_variable
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.errors import (
    IndexNotFoundError,
    RequestRejectedError,
    RetryableError,
    ThreadkeepError,
    UnavailableError,
)
from threadkeep.server.infrastructure.opensearch import OpenSearchClient
from threadkeep.server.infrastructure.sigv4 import SigV4Authorizer
from threadkeep.server.infrastructure.transport import Authorizer, HttpResponse, SignedTransport
from threadkeep.server.services.context import Application


class SourceError(ThreadkeepError):
    """The source is unreadable until an operator intervenes. `reason` gives the remedy."""


class SourceAccessDeniedError(SourceError):
    pass


class SourceNotFoundError(SourceError):
    pass


class MeteredTransport(SignedTransport):
    """Raises for non-retryable statuses, and counts the bytes received."""

    received_bytes = 0

    def send_request(
        self, method: str, path: str, params: Mapping[str, str | int], body: bytes | None, headers: dict[str, str]
    ) -> HttpResponse:
        response = super().send_request(method, path, params, body, headers)
        status = response.status
        if status in (401, 403):
            raise SourceAccessDeniedError(
                f"the source returned {status} for {method} {path}: check the migration's credentials, and that they "
                "may read and monitor the legacy indices"
            )
        if status == 404:
            raise SourceNotFoundError(f"the source has no {path}")
        self.received_bytes += len(response.body)
        return response


def _load_credentials(application: Application) -> tuple[str, Authorizer]:
    """Return the user name and the function that authorizes a request."""
    if not (parameter := get_environment_variable("LEGACY_CREDENTIALS_PARAMETER")):
        return "", SigV4Authorizer("es")
    credentials = (
        application.parameter_store.get_parameters([parameter], decrypt=True).get(parameter, "").strip("\ufeff\r\n")
    )
    if ":" not in credentials:
        raise SourceError(f"the SSM parameter {parameter} must exist and hold user:password")
    authorization = f"Basic {base64.b64encode(credentials.encode()).decode()}"
    return credentials.partition(":")[0], lambda method, url, body, headers: headers.update(authorization=authorization)


class SourceClient:
    def __init__(self, application: Application) -> None:
        user, authorize = _load_credentials(application)
        self.login_hash = compute_digest(user)
        self._transport = MeteredTransport(
            get_environment_variable("LEGACY_URL", application.config.opensearch_url), authorize, timeout=20
        )
        # orjson would round numbers, and reject a whole page for one invalid character.
        self._opensearch = OpenSearchClient(
            self._transport, parse_json=lambda body: load_json(body.decode(errors="surrogatepass"))
        )

    @property
    def received_bytes(self) -> int:
        """The total length of all responses."""
        return self._transport.received_bytes

    def get(self, path: str, **params: Any) -> JsonObject:
        return self._send_request("GET", path, None, params)

    def search(self, path: str, body: JsonObject, **params: Any) -> JsonObject:
        return self._send_request("POST", f"{path}/_search", body, params)

    def _send_request(self, method: str, path: str, body: JsonObject | None, params: JsonObject) -> JsonObject:
        try:
            response: JsonObject = self._opensearch.request(method, path, body, **params)
        except (RequestRejectedError, IndexNotFoundError) as error:
            raise SourceError(f"the source rejected {method} {path} ({error.type})") from None
        except RetryableError as error:
            raise UnavailableError(f"reading the source: {error.reason}", detail=error.detail) from None
        return response
