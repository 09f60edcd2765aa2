"""API keys."""

from typing import cast

from threadkeep.models.admin import Key, KeyPage, ListKeysParameters, MintedKey, NewKey
from threadkeep.models.base import API_KEYS_PATH
from threadkeep.models.replies import Acknowledged
from threadkeep.server.api.binding import build_page_request
from threadkeep.server.api.router import Router
from threadkeep.server.api.serializers import omit_none, serialize_page
from threadkeep.server.domain.api_key import ApiKey
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import Action
from threadkeep.server.services import keys
from threadkeep.server.services.context import Application

API_KEY_PATH = f"{API_KEYS_PATH}/{{key_id}}"

router = Router()


def _serialize_key(key: ApiKey) -> Key:
    return cast(Key, omit_none(**{name: getattr(key, name) for name in Key.__annotations__}))


@router.put(API_KEYS_PATH, Action.APIKEY_CREATE)
def mint_key(application: Application, caller: Caller, body: NewKey) -> MintedKey:
    """Create an API key. `api_key` is returned only here."""
    return keys.create_key(application, caller, body)


@router.get(API_KEYS_PATH, Action.APIKEY_GET)
def list_keys(application: Application, caller: Caller, query: ListKeysParameters) -> KeyPage:
    """List the org's keys, or for an operator every key, newest first."""
    page = keys.list_keys(application, caller, query.org, build_page_request(query))
    counts, items = serialize_page(page, _serialize_key)
    return {**counts, "api_keys": items}


@router.get(API_KEY_PATH, Action.APIKEY_GET)
def get_key(application: Application, caller: Caller, key_id: str) -> Key:
    """Read one key, without its secret."""
    return _serialize_key(keys.get_key(application, caller, key_id))


@router.delete(API_KEY_PATH, Action.APIKEY_REVOKE)
def revoke_key(application: Application, caller: Caller, key_id: str) -> Acknowledged:
    """Revoke a key, everywhere within 10 seconds."""
    keys.revoke_key(application, caller, key_id)
    return {"acknowledged": True}
