"""Creating, listing and revoking API keys."""

from threadkeep.models.admin import MintedKey, NewKey
from threadkeep.server.auth.api_keys import generate_credentials
from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.domain.api_key import ApiKey
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.pagination import PageRequest, ResultPage
from threadkeep.server.domain.roles import GRANTS, Action, Role
from threadkeep.server.errors import BadRequestError, ForbiddenError, NotFoundError, OrgErasingError
from threadkeep.server.services import audit
from threadkeep.server.services.context import Application

_MILLISECONDS_PER_DAY = 86_400_000


def create_key(application: Application, caller: Caller, request: NewKey) -> MintedKey:
    org = _resolve_org(caller, request.org)
    if not caller.is_operator:
        _check_grantable_by_org(application, request, org)
    if not GRANTS.keys() & request.roles:
        raise BadRequestError(f"roles: name at least one of {', '.join(GRANTS)}")
    if org is None and set(request.roles) != {Role.OPERATOR}:
        raise BadRequestError("org: required for a key with any role but memory_operator")
    generation = _get_open_generation(application, org)
    credentials, now = generate_credentials(), get_time_ms()
    key = ApiKey(
        id=credentials.key_id,
        secret_hash=credentials.secret_hash,
        name=request.name,
        user=request.user,
        org=org,
        roles=request.roles,
        backend_roles=request.backend_roles,
        created_time=now,
        expires_time=now + int(request.expires_in_days * _MILLISECONDS_PER_DAY),
    )
    keys = application.repositories.keys
    with audit.audit_action(application, caller, Action.APIKEY_CREATE, org, key.user, key.id):
        keys.add_key(key)
        try:
            # An erasure that began concurrently can have missed this key, which would then open the org's successor.
            if _get_open_generation(application, org) != generation:
                raise OrgErasingError
        except OrgErasingError:
            keys.delete_key(key.id)
            raise
    return MintedKey(id=key.id, api_key=credentials.api_key, expires_time=key.expires_time)


def _get_open_generation(application: Application, org: str | None) -> str | None:
    """Raises `OrgErasingError`."""
    if org is None:
        return None
    marker = application.repositories.deletion_markers.get_org_marker(org)
    if marker.is_erasing:
        raise OrgErasingError
    return marker.get_org_generation(org)


def _resolve_org(caller: Caller, requested_org: str | None) -> str | None:
    if requested_org not in (None, caller.org) and not caller.is_operator:
        raise ForbiddenError("org: only an operator names another org")
    return requested_org or caller.org


def _check_grantable_by_org(application: Application, request: NewKey, org: str | None) -> None:
    if request.backend_roles:
        raise ForbiddenError("backend_roles: only an operator grants them")
    if {Role.OPERATOR, *application.settings_provider.get_settings(org).exempt_roles} & {*request.roles}:
        raise ForbiddenError("roles: only an operator grants memory_operator, or a role that is exempt from redaction")
    # A custom role could become an exempt one later.
    if {*request.roles} - GRANTS.keys():
        raise BadRequestError(
            f"roles: each must be one of {', '.join(role for role in GRANTS if role != Role.OPERATOR)}"
        )


def list_keys(application: Application, caller: Caller, org: str | None, page: PageRequest) -> ResultPage[ApiKey]:
    org = org if caller.is_operator else _resolve_org(caller, org)
    return application.repositories.keys.list_keys(org, page, include_operators=caller.is_operator)


def get_key(application: Application, caller: Caller, key_id: str) -> ApiKey:
    key = application.repositories.keys.get_key(key_id)
    if key and (caller.is_operator or (key.org == caller.own_org and Role.OPERATOR not in key.roles)):
        return key
    raise NotFoundError("key_id: no such API key")


def revoke_key(application: Application, caller: Caller, key_id: str) -> None:
    key = get_key(application, caller, key_id)

    def write_revocation() -> None:
        with audit.audit_action(application, caller, Action.APIKEY_REVOKE, key.org, key.user, key_id):
            application.repositories.keys.save_key(key._replace(revoked_time=key.revoked_time or get_time_ms()))

    application.repositories.run_despite_full_disk(write_revocation)
