"""The Python client, connected to the real handlers."""

import httpx

from threadkeep.client import Threadkeep
from threadkeep.local.gateway import Gateway


def get_api_key(caller):
    return caller.headers["Authorization"].removeprefix("ApiKey ")


def create_client(caller, transport=None, **options):
    return Threadkeep("http://gateway", get_api_key(caller), transport=transport or caller._transport, **options)


class FaultInjectingGateway(Gateway):
    """Injects the next fault into each request: "refused", "lost" (after it is applied), a status, or None."""

    def __init__(self, *faults, retry_after="0"):
        super().__init__()
        self.faults, self.retry_after, self.requests = iter(faults), retry_after, []

    def handle_request(self, request):
        self.requests.append(httpx.Request(request.method, request.url, headers=request.headers.copy()))
        fault = next(self.faults, None)
        if fault == "refused":
            raise httpx.ConnectError("connection refused")
        if isinstance(fault, int):
            error = {"error": {"type": "fault", "reason": "injected fault"}}
            return httpx.Response(fault, json=error, headers={"Retry-After": self.retry_after})
        response = super().handle_request(request)
        if fault == "lost":
            raise httpx.ReadTimeout("timed out")
        return response
