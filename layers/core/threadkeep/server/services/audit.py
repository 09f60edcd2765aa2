"""The audit trail. It holds no content, and an audited action waits for its record."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING

from threadkeep.server.deadlines import get_time_ms, set_deadline
from threadkeep.server.domain.audit_record import DEPLOYMENT_LOG_ID, AuditRecord, Outcome
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.pagination import PageRequest, ResultPage
from threadkeep.server.domain.roles import Action, Role
from threadkeep.server.errors import ThreadkeepError
from threadkeep.server.services.context import Application, RequestContext

if TYPE_CHECKING:
    from threadkeep.models.admin import AuditFilter

_FILTER_FIELDS = {"time", "action", "actor", "key_id", "user", "target", "outcome"}


def record_action(
    application: Application,
    caller: Caller,
    action: Action,
    org: str | None,
    users: Iterable[str | None] = (None,),
    target: str | None = None,
    outcome: Outcome = "allowed",
) -> None:
    """Write one record for each of `users`."""
    repositories = application.repositories
    log_ids = [repositories.deletion_markers.get_org_generation(org)] if org else []
    log_ids += [DEPLOYMENT_LOG_ID] if caller.is_operator else []
    records = [
        AuditRecord(
            id=f"{time.time_ns():x}{secrets.token_hex(8)}",
            audit_log_ids=log_ids,
            time=get_time_ms(),
            action=action,
            actor=caller.name,
            key_id=caller.key_id,
            org=org,
            user=user,
            target=target,
            outcome=outcome,
        )
        for user in users
    ]
    repositories.audit_log.append_records(records)


@contextmanager
def audit_on_commit(
    application: Application, caller: Caller, action: Action, org: str | None, user: str | None, target: str | None
) -> Iterator[Callable[[], None]]:
    """Yield the function to call just before acting. If the block then fails in any way, a second record says so."""
    is_recorded = False

    def record_once() -> None:
        nonlocal is_recorded
        if not is_recorded:
            record_action(application, caller, action, org, [user], target)
            is_recorded = True

    try:
        yield record_once
    except Exception:
        if is_recorded:
            with suppress(ThreadkeepError), set_deadline(2):
                record_action(application, caller, action, org, [user], target, "error")
        raise


def audit_scoped_change(context: RequestContext, target: str) -> AbstractContextManager[Callable[[], None]]:
    scope = context.scope
    return audit_on_commit(context.application, context.caller, context.action, scope.org, scope.owner, target)


@contextmanager
def audit_action(
    application: Application,
    caller: Caller,
    action: Action,
    org: str | None,
    user: str | None = None,
    target: str | None = None,
) -> Iterator[None]:
    """Record the action, then run the block."""
    with audit_on_commit(application, caller, action, org, user, target) as record_once:
        record_once()
        yield


def list_records(
    application: Application, caller: Caller, filters: AuditFilter, page: PageRequest
) -> ResultPage[AuditRecord]:
    repositories = application.repositories
    log_ids = [DEPLOYMENT_LOG_ID] if caller.is_operator else []
    if Role.AUDITOR in caller.roles:
        log_ids.append(repositories.deletion_markers.get_org_generation(caller.own_org))
    field_values = filters.model_dump(include=_FILTER_FIELDS)
    return repositories.audit_log.list_records(log_ids, field_values, filters.since, filters.until, page)
