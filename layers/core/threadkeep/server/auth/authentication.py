"""From a request's headers to its caller."""

from collections.abc import Mapping
from urllib.parse import unquote

from threadkeep.models.base import ENCODED_HEADER, NAME_RULE, is_name
from threadkeep.server.auth.api_keys import ApiKeyVerifier
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import Action
from threadkeep.server.errors import BadRequestError, UnauthenticatedError


def authenticate_caller(headers: Mapping[str, str], api_keys: ApiKeyVerifier) -> Caller:
    """Header names are in lower case."""
    scheme, _, credentials = headers.get("authorization", "").strip().partition(" ")
    match scheme.lower():
        case "apikey" | "basic":
            caller = api_keys.verify_key(credentials.strip())
        case "bearer":
            from threadkeep.server.auth.jwt_verifier import verify_token

            caller = verify_token(credentials.strip())
        case _:
            raise UnauthenticatedError("send an Authorization header: ApiKey, Basic or Bearer")
    if (user := headers.get("x-memory-user")) is None:
        return caller
    caller.require_permission(Action.DELEGATE)
    if user.startswith(ENCODED_HEADER):
        user = unquote(user.removeprefix(ENCODED_HEADER), errors="surrogateescape")
    if not is_name(user):
        raise BadRequestError(f"X-Memory-User: {NAME_RULE}")
    return caller._replace(acting_for=user)
