"""Export, erasure, the audit trail and usage."""

from typing import Any, cast

from threadkeep.models.admin import AuditFilter, AuditPage, Erasure, ExportPage, OrgSummary, Usage, UserSummary
from threadkeep.models.base import MAX_PAGE_SIZE, MEMORY_PATH, JsonObject
from threadkeep.models.requests import ExportParameters, OwnerParameters
from threadkeep.server.api.binding import build_page_request
from threadkeep.server.api.router import Router
from threadkeep.server.api.serializers import omit_none, serialize_conversation, serialize_message, serialize_page
from threadkeep.server.domain.audit_record import AuditRecord
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.job import Job, UserErasure
from threadkeep.server.domain.message import Message
from threadkeep.server.domain.roles import Action
from threadkeep.server.services import audit, erasure, export, summaries
from threadkeep.server.services.context import Application, RequestContext

USER_PATH = f"{MEMORY_PATH}/users/{{user}}"

router = Router()


@router.get(f"{USER_PATH}/_export", Action.USER_EXPORT)
def export_user(context: RequestContext, query: ExportParameters) -> ExportPage:
    """Export every conversation, message and trace of one user."""

    def serialize_document(document: ConversationHead | Message) -> JsonObject:
        if isinstance(document, ConversationHead):
            return {"type": "conversation", **serialize_conversation(document, context.scope)}
        return {"type": "message" if document.seq else "trace", **serialize_message(document, context.scope)}

    counts, records = serialize_page(
        export.export_user(context, build_page_request(query, MAX_PAGE_SIZE)), serialize_document
    )
    return {**counts, "records": records}


@router.get(USER_PATH, Action.USER_GET)
def get_user(context: RequestContext, query: OwnerParameters) -> UserSummary:
    """Count one user's data. If there is none, list users with similar names."""
    return summaries.summarize_user(context)


@router.get(f"{MEMORY_PATH}/orgs/{{org}}", Action.ORG_GET)
def get_org(application: Application, org: str) -> OrgSummary:
    """Count an org's data and keys. If there are none, list orgs with similar ids."""
    return summaries.summarize_org(application, org)


def _serialize_receipt(job: Job[Any]) -> Erasure:
    details = job.details
    fields = omit_none(
        erasure_id=job.id,
        state=job.state,
        org=details.org,
        user=details.user if isinstance(details, UserErasure) else None,
        conversations=details.conversation_count,
        messages=details.message_count,
        created_time=job.created_time,
    )
    return cast(Erasure, fields)


@router.delete(USER_PATH, Action.USER_ERASE)
def erase_user(context: RequestContext, query: OwnerParameters) -> Erasure:
    """Erase everything of one user. It is invisible at once."""
    return _serialize_receipt(erasure.erase_user(context))


@router.delete(f"{MEMORY_PATH}/org/{{org}}", Action.ORG_ERASE)
def erase_org(application: Application, caller: Caller, org: str) -> Erasure:
    """Erase an org: its indices, settings and keys."""
    return _serialize_receipt(erasure.erase_org(application, caller, org))


@router.get(f"{MEMORY_PATH}/erasures/{{erasure_id}}", Action.ERASURE_GET)
def get_erasure(application: Application, caller: Caller, erasure_id: str) -> Erasure:
    """Read an erasure's receipt again."""
    return _serialize_receipt(erasure.get_erasure(application, caller, erasure_id))


def _serialize_audit_record(record: AuditRecord) -> JsonObject:
    return {
        name: getattr(record, name)
        for name in ("time", "action", "actor", "key_id", "org", "user", "target", "outcome")
    }


@router.get(f"{MEMORY_PATH}/audit", Action.AUDIT_GET)
def read_audit(application: Application, caller: Caller, query: AuditFilter) -> AuditPage:
    """Read the org's audit trail, or for an operator what operators did, oldest first."""
    page = audit.list_records(application, caller, query, build_page_request(query))
    counts, records = serialize_page(page, _serialize_audit_record)
    return {**counts, "records": records}


@router.get(f"{MEMORY_PATH}/usage", Action.USAGE_GET)
def get_usage(context: RequestContext, query: OwnerParameters) -> Usage:
    """Count the org's conversations, messages and bytes."""
    return summaries.get_usage(context)
