"""Updates and reports the migration's job document: its settings, its lease, and the current and last passes.

Every write to it is a compare-and-set, so a new configuration stops a run at its next step.
"""

from dataclasses import replace

from threadkeep.models.migration import MigrationSettings, MigrationState, MigrationStatus
from threadkeep.server.deadlines import retry_with_backoff
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.job import Job, Migration
from threadkeep.server.domain.roles import Action
from threadkeep.server.errors import BadRequestError
from threadkeep.server.migration.job_details import MigrationDetails
from threadkeep.server.migration.owner_names import validate_owner_names
from threadkeep.server.migration.status import build_status
from threadkeep.server.services import audit
from threadkeep.server.services.context import Application

MIGRATION_JOB_ID = "migration"

_OWNER_FIELDS = {"default_org", "users", "ownerless"}


def configure_migration(application: Application, caller: Caller, request: MigrationSettings) -> MigrationStatus:
    """Apply the fields set in `request`. An enabled migration starts a new pass, which covers all earlier writes."""
    with audit.audit_action(application, caller, Action.MIGRATION_UPDATE, None, target=MIGRATION_JOB_ID):
        for _ in retry_with_backoff("the migration's configuration kept changing"):
            job, previous = _load_job(application)
            details = _apply_request(application, previous, request)
            state, version = Migration(state=details.to_document()), job.version if job else None
            if application.repositories.jobs.save_job(
                Job(id=MIGRATION_JOB_ID, details=state, state=None, version=version)
            ):
                break
    return build_status(details)


def get_status(application: Application) -> MigrationStatus:
    return build_status(_load_job(application)[1])


def run_if_enabled(application: Application) -> MigrationState:
    """Advance the migration until the deadline is near, and return its state."""
    job, details = _load_job(application)
    if job and details and details.settings.enabled:
        # Most deployments never migrate, and this runs every minute.
        from threadkeep.server.migration.runner import run_migration

        run_migration(application, job, details)
    return details.state if details else "unconfigured"


def _load_job(application: Application) -> tuple[Job[Migration] | None, MigrationDetails | None]:
    job = application.repositories.jobs.get_job(MIGRATION_JOB_ID, Migration)
    return job, MigrationDetails.from_document(job.details.state) if job else None


def _apply_request(
    application: Application, previous: MigrationDetails | None, request: MigrationSettings
) -> MigrationDetails:
    previous = previous or MigrationDetails(MigrationSettings.model_validate({}), "unconfigured")
    # `allow_erased_orgs` stays out of the settings, so that resending them cannot allow a later erasure.
    settings = previous.settings.model_copy(update=request.get_sent_fields() | {"allow_erased_orgs": None})
    if request.model_fields_set & _OWNER_FIELDS:
        validate_owner_names(settings)
    generations = previous.allowed_org_generations
    if "allow_erased_orgs" in request.model_fields_set:
        generations = {org: _get_generation_after_erasure(application, org) for org in request.allow_erased_orgs or ()}
    if settings.enabled:
        return MigrationDetails(settings, "running", allowed_org_generations=generations)
    last_pass = previous.last_pass or previous.current_pass
    if last_pass:
        # A dry run copied nothing, so it is no complete pass.
        finished_time = None if previous.settings.dry_run else last_pass.finished_time
        last_pass = replace(last_pass, cursor={}, finished_time=finished_time)
    return MigrationDetails(settings, "finished", last_pass=last_pass, allowed_org_generations=generations)


def _get_generation_after_erasure(application: Application, org: str) -> str:
    marker = application.repositories.deletion_markers.get_org_marker(org)
    if marker.is_erasing:
        raise BadRequestError(f"allow_erased_orgs: the erasure of {org!r} is still running; retry when it is done")
    if marker.erasure_id is None:
        raise BadRequestError(f"allow_erased_orgs: the org {org!r} has never been erased")
    return marker.get_org_generation(org)
