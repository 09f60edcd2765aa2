"""A verified identity."""

from typing import NamedTuple

from threadkeep.server.domain.roles import GRANTS, UNRESTRICTED_ACTIONS, Action, Role
from threadkeep.server.errors import ForbiddenError


class Caller(NamedTuple):
    name: str
    org: str | None
    """An operator need not have one."""
    roles: frozenset[str]
    backend_roles: frozenset[str] = frozenset()
    key_id: str | None = None
    acting_for: str | None = None

    @property
    def is_operator(self) -> bool:
        return Role.OPERATOR in self.roles

    @property
    def effective_user(self) -> str:
        return self.acting_for or self.name

    @property
    def own_org(self) -> str:
        if self.org is None:
            raise ForbiddenError("these credentials belong to no org")
        return self.org

    def require_permission(self, action: Action) -> None:
        if action not in UNRESTRICTED_ACTIONS and not any(action in GRANTS.get(role, ()) for role in self.roles):
            raise ForbiddenError(f"no permissions for [{action.full_name}]")
