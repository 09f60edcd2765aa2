"""The operator key and the demo key of a local stack."""

from collections.abc import Mapping
from typing import Any

import httpx

from threadkeep.local.errors import LocalError
from threadkeep.local.gateway import Gateway

_KEYS_URL = "http://gateway/_plugins/_security/api/apikey"
_OPERATOR_KEY_REQUEST = {"user": "operator", "name": "first operator key"}
_DEMO_KEY_REQUEST = {"name": "demo key", "user": "demo", "org": "demo", "roles": ["memory_full_access"]}


def ensure_keys(gateway: Gateway, previous: Mapping[str, str]) -> dict[str, str]:
    """Return each key of `previous` that is still valid, and create the others."""
    operator_key, api_key = previous.get("operator_key"), previous.get("api_key")
    if not (operator_key and _is_valid_key(gateway, operator_key)):
        operator_key = str(gateway.invoke("admin", {"mint_operator_key": _OPERATOR_KEY_REQUEST})["api_key"])
    if not (api_key and _is_valid_key(gateway, api_key)):
        api_key = str(_send_request(gateway, "PUT", operator_key, _DEMO_KEY_REQUEST).json()["api_key"])
    return {"api_key": api_key, "operator_key": operator_key}


def _is_valid_key(gateway: Gateway, key: str) -> bool:
    return _send_request(gateway, "GET", key, expected_statuses=(200, 401)).is_success


def _send_request(
    gateway: Gateway, method: str, key: str, body: Any = None, expected_statuses: tuple[int, ...] = (200, 201)
) -> httpx.Response:
    request = httpx.Request(method, _KEYS_URL, headers={"Authorization": f"ApiKey {key}"}, json=body)
    response = gateway.handle_request(request)
    if response.status_code not in expected_statuses:
        raise LocalError(f"Could not set up the API keys: {response.status_code} {response.text}")
    return response
