"""SSM Parameter Store. Reads are signed POSTs, since any request can need one; boto3 is loaded only to write."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from threadkeep.server.deadlines import retry_with_backoff
from threadkeep.server.errors import AccessDeniedError, UnavailableError
from threadkeep.server.infrastructure.transport import SignedTransport, TransportError, describe_aws_error

if TYPE_CHECKING:
    from mypy_boto3_ssm import SSMClient

_MAX_ATTEMPTS = 4
_READ_FAILURE_MESSAGE = "the settings cannot be read from Parameter Store"
_WRITE_FAILURE_MESSAGE = "the settings could not be written to Parameter Store, or only in part"
_DENIAL_TYPES = frozenset(
    {"AccessDeniedException", "ExpiredTokenException", "InvalidSignatureException", "UnrecognizedClientException"}
)


def _translate_error(reason: str, error_type: str, body: Mapping[str, Any]) -> UnavailableError:
    error_class = AccessDeniedError if error_type in _DENIAL_TYPES else UnavailableError
    return error_class(f"{reason} ({error_type})", detail=describe_aws_error(error_type, body))


class ParameterStoreClient:
    def __init__(self, transport: SignedTransport) -> None:
        self._transport = transport

    def get_parameters(self, names: Sequence[str], *, decrypt: bool = False) -> dict[str, str]:
        """Return the value of each parameter that exists. `names` has at most ten items."""
        body = json.dumps({"Names": names} | ({"WithDecryption": True} if decrypt else {})).encode()
        for attempt in retry_with_backoff(_READ_FAILURE_MESSAGE, initial_backoff=0.1):
            try:
                parameters = self._request_parameters(body)
                break
            except UnavailableError as error:
                if not error.is_transient or attempt + 1 == _MAX_ATTEMPTS:
                    raise
        return {parameter["Name"]: parameter["Value"] for parameter in parameters}

    def _request_parameters(self, body: bytes) -> list[dict[str, Any]]:
        headers = {"content-type": "application/x-amz-json-1.1", "x-amz-target": "AmazonSSM.GetParameters"}
        try:
            response = self._transport.send_request("POST", "/", {}, body, headers)
        except TransportError as error:
            raise UnavailableError(f"{_READ_FAILURE_MESSAGE} (no response)", detail=str(error)) from None
        try:
            document = json.loads(response.body)
        except ValueError:
            document = {}
        if response.status == 200 and "Parameters" in document:
            return list(document["Parameters"])
        error_type = document.get("__type", f"status {response.status}").rpartition("#")[2]
        raise _translate_error(_READ_FAILURE_MESSAGE, error_type, document)

    def put_parameters(self, values: Mapping[str, str]) -> None:
        with self._open_client() as client:
            for name, value in values.items():
                client.put_parameter(Name=name, Value=value, Type="String", Overwrite=True)

    def delete_parameters(self, names: Sequence[str]) -> None:
        """AWS advises against recreating a deleted parameter within 30 seconds."""
        with self._open_client() as client:
            client.delete_parameters(Names=names)

    @contextmanager
    def _open_client(self) -> Iterator[SSMClient]:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        # With the wait for other functions' caches, a change must still fit the gateway's 29 s.
        timeouts = Config(connect_timeout=1, read_timeout=2, retries={"mode": "standard", "total_max_attempts": 3})
        try:
            yield boto3.Session().client("ssm", endpoint_url=self._transport.url, config=timeouts)
        except ClientError as error:
            body = error.response.get("Error", {})
            raise _translate_error(_WRITE_FAILURE_MESSAGE, body.get("Code", "unknown"), body) from None
        except BotoCoreError as error:
            raise UnavailableError(_WRITE_FAILURE_MESSAGE, detail=type(error).__name__) from None
