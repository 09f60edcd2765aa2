"""JWT bearer tokens. Imported only when one arrives, since the cryptography library is slow to load."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import jwt

from threadkeep.models.base import is_name
from threadkeep.server.config import get_environment_variable
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import GRANTS, Role
from threadkeep.server.errors import ForbiddenError, UnauthenticatedError, UnavailableError

_ASYMMETRIC_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 5


def _parse_names(value: Any) -> frozenset[str]:
    """Issuers write a list of roles as an array, or as one string with commas or spaces."""
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    return frozenset(name for name in names if isinstance(name, str)) if isinstance(names, list) else frozenset()


@dataclass(frozen=True)
class Issuer:
    name: str
    audience: str
    jwks_url: str
    fixed_org: str
    org_claim: str
    user_claim: str
    roles_claim: str
    backend_roles_claim: str
    default_roles: frozenset[str]
    allowed_roles: frozenset[str]

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            name=get_environment_variable("JWT_ISSUER"),
            audience=get_environment_variable("JWT_AUDIENCE"),
            jwks_url=get_environment_variable("JWT_JWKS_URL"),
            fixed_org=get_environment_variable("JWT_ORG"),
            org_claim=get_environment_variable("JWT_ORG_CLAIM"),
            user_claim=get_environment_variable("JWT_USER_CLAIM", "sub"),
            roles_claim=get_environment_variable("JWT_ROLES_CLAIM", "roles"),
            backend_roles_claim=get_environment_variable("JWT_BACKEND_ROLES_CLAIM", "backend_roles"),
            default_roles=_parse_names(get_environment_variable("JWT_DEFAULT_ROLES")),
            allowed_roles=_parse_names(get_environment_variable("JWT_ALLOWED_ROLES", f"{Role.READ},{Role.READ_WRITE}"))
            - {Role.OPERATOR},
        )


@cache
def _get_jwks_client(url: str) -> jwt.PyJWKClient:
    # The cooldown bounds both the fetches that unknown key ids can cause, and the wait for a rotated key.
    return jwt.PyJWKClient(url, timeout=3, cooldown_duration=1)


def _decode_claims(token: str, issuer: Issuer) -> dict[str, Any]:
    try:
        key = _get_jwks_client(issuer.jwks_url).get_signing_key_from_jwt(token)
        claims = jwt.decode(
            token,
            key,
            algorithms=_ASYMMETRIC_ALGORITHMS,
            issuer=issuer.name,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "iss"], "verify_aud": False},
        )
    except jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, json.JSONDecodeError, OSError:
        raise UnavailableError("the issuer's signing keys cannot be fetched") from None
    except jwt.ExpiredSignatureError:
        raise UnauthenticatedError("the bearer token has expired") from None
    except jwt.PyJWTError, TypeError, ValueError:
        raise UnauthenticatedError("the bearer token is not valid") from None
    # A Cognito access token names its app in `client_id`, and has no `aud`.
    audience = claims.get("aud", claims.get("client_id") if claims.get("token_use") == "access" else None)
    if issuer.audience not in (audience if isinstance(audience, list) else [audience]):
        raise UnauthenticatedError("the bearer token is for another audience")
    return claims


def verify_token(token: str) -> Caller:
    issuer = Issuer.from_environment()
    if not (issuer.name and issuer.audience and issuer.jwks_url):
        raise UnauthenticatedError("bearer tokens are not configured: send an API key")
    if bool(issuer.fixed_org) == bool(issuer.org_claim):
        raise UnauthenticatedError("bearer tokens are not configured: set either a fixed org or an org claim")
    claims = _decode_claims(token, issuer)
    org, user = issuer.fixed_org or claims.get(issuer.org_claim), claims.get(issuer.user_claim)
    if not is_name(org):
        raise ForbiddenError(f"the bearer token names no org in [{issuer.org_claim}]")
    if not is_name(user):
        raise ForbiddenError(f"the bearer token names no user in [{issuer.user_claim}]")
    roles = _parse_names(claims.get(issuer.roles_claim))
    # The claim can hold groups that have nothing to do with Threadkeep, such as Cognito's for a federated user.
    if roles.isdisjoint(GRANTS):
        roles |= issuer.default_roles
    return Caller(user, org, roles & issuer.allowed_roles, _parse_names(claims.get(issuer.backend_roles_claim)))
