"""The jobs that bring stored documents under the current policy: masking, which can be undone, and the rewrite.

Their writes are compare-and-sets, so a step may outlast its lease, as it does for one huge message on a small function.
"""

from collections.abc import Sequence
from functools import partial

from threadkeep.models.admin import MaskingProgress
from threadkeep.server.deadlines import TimeBudget
from threadkeep.server.domain.hashing import OrgToken, compute_digest, get_org_token
from threadkeep.server.domain.job import Job, Masking, Rewrite
from threadkeep.server.errors import BadRequestError, NotFoundError
from threadkeep.server.services import audit
from threadkeep.server.services.context import Application, RequestContext


def _create_masking_job(org_token: OrgToken) -> Job[Masking]:
    return Job(id=f"mask-{compute_digest(org_token)}", details=Masking(org_token=org_token))


def start_masking_jobs(application: Application, org_tokens: Sequence[OrgToken]) -> None:
    """Replaces any job that is running, since that may be about to finish under the earlier policy."""
    application.repositories.jobs.replace_jobs([_create_masking_job(org_token) for org_token in org_tokens])


def ensure_masking_job(application: Application, org: str) -> None:
    job = _create_masking_job(get_org_token(org))
    existing = application.repositories.jobs.get_job(job.id, Masking)
    if not (existing and existing.is_running):
        application.repositories.jobs.replace_jobs([job])


def continue_masking(application: Application, job: Job[Masking], budget: TimeBudget) -> bool:
    org_token = job.details.org_token
    policy = application.settings_provider.get_settings_by_token(org_token).policy
    updater = application.repositories.open_org_by_token(org_token).policy_updater
    # Conversations first, since that flushes the stale messages in their outboxes.
    return updater.mask_conversations(policy, budget) and updater.mask_messages(policy, budget)


def get_masking_progress(context: RequestContext) -> MaskingProgress:
    """Counted from the documents, so it also covers what searches have masked."""
    remaining, total = context.storage.policy_updater.count_to_mask(context.policy)
    return MaskingProgress(state="running" if remaining else "done", total=total, remaining=remaining)


def _get_rewrite_id(application: Application, org: str) -> str:
    return f"rewrite-{application.repositories.deletion_markers.get_org_generation(org)}"


def start_rewrite(context: RequestContext) -> Job[Rewrite]:
    """Start the org's rewrite, or join the one that is running, and work on it for a few seconds."""
    application, org, policy = context.application, context.scope.org, context.policy
    if not policy.is_active:
        raise BadRequestError("no redaction profile or pattern is set, so there is nothing to rewrite")
    job_id = _get_rewrite_id(application, org)
    job = application.repositories.jobs.get_job(job_id, Rewrite)
    if job and job.is_running:
        _run_if_unleased(application, job)
        return job
    with audit.audit_action(application, context.caller, context.action, org):
        details = Rewrite(
            org=org, policy_hash=policy.hash, total=context.storage.policy_updater.count_to_rewrite(policy)
        )
        job = Job(id=job_id, details=details, version=job.version if job else None)
        return job if _run_if_unleased(application, job) else get_rewrite(context)


def _run_if_unleased(application: Application, job: Job[Rewrite]) -> bool:
    if is_leased := application.job_runner.acquire_lease(job):
        application.job_runner.run_first_step(job, partial(continue_rewrite, application, job))
    return is_leased


def get_rewrite(context: RequestContext) -> Job[Rewrite]:
    application = context.application
    if job := application.repositories.jobs.get_job(_get_rewrite_id(application, context.scope.org), Rewrite):
        return job
    raise NotFoundError("this org has not asked for a rewrite")


def continue_rewrite(application: Application, job: Job[Rewrite], budget: TimeBudget) -> bool:
    details = job.details
    policy = application.settings_provider.get_settings(details.org).policy
    if policy.hash != details.policy_hash or job.id != _get_rewrite_id(application, details.org):
        # Nobody asked to lose what another policy would remove.
        details.stop_reason = "the org's redaction settings changed: ask again to rewrite under the new ones"
        return True

    def on_progress(rewritten_count: int) -> None:
        details.rewritten_count += rewritten_count

    return application.repositories.open_org(details.org).policy_updater.rewrite_documents(policy, budget, on_progress)
