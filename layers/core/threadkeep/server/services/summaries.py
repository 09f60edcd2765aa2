"""Counts of what is stored, and the state of the deployment. None of them holds content."""

import unicodedata
from collections.abc import Iterable

from threadkeep.models.admin import OrgSummary, Usage, UserSummary
from threadkeep.models.health import Health
from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.services.context import Application, RequestContext

_MAX_SIMILAR_NAMES = 5
_MIN_SIMILARITY = 0.8


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _find_similar_names(name: str, candidates: Iterable[str]) -> list[str]:
    """Lets a caller notice a mistyped name before an export or an erasure. The closest match comes first."""
    import difflib

    by_form: dict[str, list[str]] = {}
    for candidate in candidates:
        if candidate != name:
            by_form.setdefault(_normalize_name(candidate), []).append(candidate)
    forms = difflib.get_close_matches(_normalize_name(name), by_form, _MAX_SIMILAR_NAMES, _MIN_SIMILARITY)
    return [candidate for form in forms for candidate in by_form[form]][:_MAX_SIMILAR_NAMES]


def summarize_user(context: RequestContext) -> UserSummary:
    user, search = context.scope.owner, context.storage.search
    conversation_count, message_count = search.count_documents(user)
    # A backend that acts for one user must not learn the names of others.
    needs_suggestions = not (conversation_count or message_count or context.caller.acting_for)
    similar = _find_similar_names(user, search.scan_users()) if needs_suggestions else []
    return UserSummary(user=user, conversations=conversation_count, messages=message_count, similar_users=similar)


def summarize_org(application: Application, org: str) -> OrgSummary:
    repositories = application.repositories
    conversation_count, message_count = repositories.open_org(org).search.count_documents(None)
    key_count, similar = repositories.keys.count_keys(org), []
    if not (conversation_count or message_count or key_count):
        # An org that only the migration has written to has indices, but no keys.
        indexed = repositories.org_catalog.list_orgs()
        similar = _find_similar_names(
            org, sorted({*indexed.available, *indexed.unavailable, *repositories.keys.scan_orgs()})
        )
    return OrgSummary(
        org=org, conversations=conversation_count, messages=message_count, api_keys=key_count, similar_orgs=similar
    )


def get_usage(context: RequestContext) -> Usage:
    conversation_count, message_count, source_bytes = context.storage.search.measure_usage(context.scope)
    return Usage(conversations=conversation_count, messages=message_count, bytes=source_bytes)


def get_health(application: Application) -> Health:
    repositories, now = application.repositories, get_time_ms()
    oldest_time = min([now, *(job.created_time for job in repositories.jobs.scan_running_jobs())])
    return repositories.cluster_health.get_health(oldest_job_seconds=(now - oldest_time) // 1000)
