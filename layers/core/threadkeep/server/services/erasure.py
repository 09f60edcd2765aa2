"""Erasing a user or an org. Each step can be repeated, so a job resumes wherever it was interrupted."""

import uuid
from copy import replace
from functools import partial

from threadkeep.server.deadlines import TimeBudget, get_time_ms
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.hashing import get_org_token
from threadkeep.server.domain.job import Erasure, Job, OrgErasure, UserErasure
from threadkeep.server.domain.roles import Action
from threadkeep.server.errors import NotFoundError
from threadkeep.server.services import audit
from threadkeep.server.services.context import Application, RequestContext
from threadkeep.server.services.job_runner import set_lease_deadline
from threadkeep.server.storage.org_storage import OrgStorage


def erase_user(context: RequestContext) -> Job[UserErasure]:
    """Hide the user's data, and delete as much of it as a request has time for."""
    application, org, user = context.application, context.scope.org, context.scope.owner
    erasure_id, markers = str(uuid.uuid4()), application.repositories.deletion_markers
    with audit.audit_action(application, context.caller, context.action, org, user, erasure_id):
        conversation_count, message_count = context.storage.search.count_documents(user, for_erasure=True)
        details = UserErasure(
            org=org,
            org_generation=markers.get_org_generation(org),
            conversation_count=conversation_count,
            message_count=message_count,
            user=user,
            erasure_count=markers.get_erasure_count(org, user),
        )
        job = Job(id=erasure_id, details=details)
        # Stored with its lease, so that this request is the one to hide the data.
        application.job_runner.acquire_lease(job)
        _lock_user(application, job)
        application.job_runner.run_first_step(job, partial(continue_user_erasure, application, job))
    return job


def erase_org(application: Application, caller: Caller, org: str) -> Job[OrgErasure]:
    """Delete the org's indices, and as much else as a request has time for."""
    repositories = application.repositories

    def start_erasure() -> Job[OrgErasure]:
        erasure_id = str(uuid.uuid4())
        with audit.audit_action(application, caller, Action.ORG_ERASE, org, target=erasure_id):
            conversation_count, message_count = _count_org_documents(application, org)
            details = OrgErasure(
                org=org,
                org_generation=repositories.deletion_markers.get_org_generation(org),
                conversation_count=conversation_count,
                message_count=message_count,
            )
            job = Job(id=erasure_id, details=details)
            application.job_runner.acquire_lease(job)
            _close_org(application, job.details)
            application.job_runner.run_first_step(job, partial(continue_org_erasure, application, job))
        return job

    return repositories.run_despite_full_disk(start_erasure)


def _count_org_documents(application: Application, org: str) -> tuple[int, int]:
    """An org with a red index cannot be counted, and must be erasable all the same."""
    if get_org_token(org) in application.repositories.org_catalog.list_orgs().unavailable:
        return 0, 0
    return application.repositories.open_org(org).search.count_documents(None, for_erasure=True)


def get_erasure(application: Application, caller: Caller, erasure_id: str) -> Job[Erasure]:
    repositories = application.repositories
    job = repositories.jobs.get_job(erasure_id, Erasure)
    if job and (
        caller.is_operator
        or job.details.org_generation == repositories.deletion_markers.get_org_generation(caller.own_org)
    ):
        return job
    raise NotFoundError("erasure_id: no such erasure")


def _lock_user(application: Application, job: Job[UserErasure]) -> None:
    org, user = job.details.org, job.details.user
    application.repositories.deletion_markers.write_marker(org, user)
    application.repositories.open_org(org).erasure_locks.lock_user(user, job.id)


def continue_user_erasure(application: Application, job: Job[UserErasure], budget: TimeBudget) -> bool:
    details, markers = job.details, application.repositories.deletion_markers
    org, user = details.org, details.user
    storage = application.repositories.open_org(org)
    with set_lease_deadline():
        if details.org_generation != markers.get_org_generation(org):
            return True
        # Once the lock is released the user can write again. After that no job, resumed or concurrent, may delete more.
        if markers.get_erasure_count(org, user) == details.erasure_count:
            _lock_user(application, job)
            if not storage.conversations.delete_user_conversations(user, budget):
                return False
            markers.raise_erasure_count(org, user, details.erasure_count + 1)
        if (lock := storage.erasure_locks.get_lock(user)) and lock.erasure_id == job.id:
            storage.erasure_locks.release_lock(lock)
        return storage.conversations.purge_user(user, budget)


def release_orphaned_locks(application: Application, storage: OrgStorage) -> None:
    """The write of a lock can time out, and still arrive after its erasure has ended."""
    for lock in storage.erasure_locks.scan_locks():
        job = application.repositories.jobs.get_job(lock.erasure_id, UserErasure)
        if not (job and job.is_running):
            storage.erasure_locks.release_lock(lock)


def _close_org(application: Application, erasure: OrgErasure) -> bool:
    """Reject new indices and keys, and delete the indices. Return False if another erasure has ended the org."""
    repositories = application.repositories
    is_current = repositories.deletion_markers.update_org_marker(
        erasure.org, erasure.org_generation, lambda marker: replace(marker, is_erasing=True)
    )
    if is_current:
        repositories.open_org(erasure.org).delete_indices()
    return is_current


def continue_org_erasure(application: Application, job: Job[OrgErasure], budget: TimeBudget) -> bool:
    erasure, repositories, settings = job.details, application.repositories, application.settings_repository
    org_token = get_org_token(erasure.org)
    update_marker = partial(repositories.deletion_markers.update_org_marker, erasure.org, erasure.org_generation)
    with set_lease_deadline():
        if not _close_org(application, erasure):
            return True
        if not repositories.run_despite_full_disk(lambda: repositories.keys.delete_org_keys(erasure.org, budget)):
            return False
        if stored_settings := list(settings.read_org_overrides(org_token)):
            deleted_time = get_time_ms()
            update_marker(lambda marker: replace(marker, settings_deleted_time=deleted_time))
        # Until every cache has expired a deleted key still works, though it cannot create indices.
        repositories.run_despite_full_disk(lambda: settings.delete_and_wait_for_propagation(org_token, stored_settings))
        if _close_org(application, erasure):
            update_marker(lambda marker: replace(marker, is_erasing=False, erasure_id=job.id))
    return True
