"""From a caller and what its request names to the scope that the request may touch."""

from typing import TypedDict, Unpack

from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import CROSS_USER_ACTIONS, READ_ACTIONS, Action, Role
from threadkeep.server.domain.scope import Scope
from threadkeep.server.errors import ForbiddenError


class RequestedScope(TypedDict, total=False):
    tenant: str
    user: str
    namespace: str
    agent: str


def authorize_scope(caller: Caller, action: Action, **requested: Unpack[RequestedScope]) -> Scope:
    """What a request names can only narrow the scope, unless its caller may access other users' data."""
    caller.require_permission(action)
    org, user = caller.own_org, requested.get("user")
    if requested.get("tenant", org) != org:
        raise ForbiddenError("tenant: the request names another org than the caller's")
    is_auditing = Role.AUDITOR in caller.roles and action in READ_ACTIONS
    # A backend that acts for one user is restricted to that user, whatever else its key could do.
    may_access_other_users = (is_auditing or action in CROSS_USER_ACTIONS) and caller.acting_for is None
    if user not in (None, caller.effective_user) and not may_access_other_users:
        raise ForbiddenError("user: the request names another user than the caller")
    return Scope(
        org,
        user or caller.effective_user,
        is_org_wide=is_auditing and may_access_other_users and user is None,
        includes_retracted=is_auditing or action == Action.USER_EXPORT,
        namespace=requested.get("namespace"),
        agent=requested.get("agent"),
    )
