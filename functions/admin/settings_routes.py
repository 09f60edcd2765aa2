"""Settings and redaction."""

from typing import cast

from threadkeep.models.admin import (
    ClusterSettings,
    ClusterSettingsChanged,
    ClusterSettingsChanges,
    DryRun,
    DryRunResults,
    MaskingProgress,
    OrgSettings,
    OrgSettingsChanged,
    OrgSettingsChanges,
    Rewrite,
    SettingsFormat,
)
from threadkeep.models.base import CLUSTER_SETTINGS_PATH, MEMORY_PATH, JsonObject
from threadkeep.server.api.router import Router
from threadkeep.server.api.serializers import omit_none
from threadkeep.server.domain import job as jobs
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import Action
from threadkeep.server.services import dry_run, redaction_jobs, settings
from threadkeep.server.services.context import Application, RequestContext

ORG_SETTINGS_PATH = f"{MEMORY_PATH}/org/settings"
REWRITE_PATH = f"{MEMORY_PATH}/org/_redact_stored"

router = Router()


def _format_sections(sections: settings.Sections, settings_format: SettingsFormat) -> JsonObject:
    if settings_format.flat_settings != "false":
        return sections
    nested: JsonObject = {section: {} for section in sections}
    for section, values in sections.items():
        for name, value in values.items():
            *parents, leaf = name.split(".")
            node = nested[section]
            for parent in parents:
                node = node.setdefault(parent, {})
            node[leaf] = value
    return nested


@router.get(CLUSTER_SETTINGS_PATH, Action.CLUSTER_SETTINGS_GET)
def get_cluster_settings(application: Application, query: SettingsFormat) -> ClusterSettings:
    """Read the deployment's settings. `defaults` holds what applies where none is set."""
    return cast(ClusterSettings, _format_sections(settings.get_cluster_settings(application), query))


@router.put(CLUSTER_SETTINGS_PATH, Action.CLUSTER_SETTINGS_UPDATE)
def change_cluster_settings(
    application: Application, caller: Caller, query: SettingsFormat, body: ClusterSettingsChanges
) -> ClusterSettingsChanged:
    """Change the deployment's settings. Responds once they are effective in every function."""
    changed = _format_sections(settings.update_cluster_settings(application, caller, body.model_dump()), query)
    return {"acknowledged": True, "persistent": changed["persistent"], "transient": changed["transient"]}


@router.get(ORG_SETTINGS_PATH, Action.ORG_SETTINGS_GET)
def get_org_settings(application: Application, caller: Caller) -> OrgSettings:
    """Read the org's own settings, which add to the deployment's."""
    return settings.get_org_settings(application, caller.own_org)


@router.put(ORG_SETTINGS_PATH, Action.ORG_SETTINGS_UPDATE)
def change_org_settings(application: Application, caller: Caller, body: OrgSettingsChanges) -> OrgSettingsChanged:
    """Change the org's settings. Responds once they are effective in every function."""
    settings.update_org_settings(application, caller, body)
    return {"acknowledged": True, **settings.get_org_settings(application, caller.own_org)}


@router.get(f"{MEMORY_PATH}/org/_masking", Action.ORG_SETTINGS_GET)
def get_masking_progress(context: RequestContext) -> MaskingProgress:
    """Read how much of what the org stored earlier has yet to be masked under its current settings."""
    return redaction_jobs.get_masking_progress(context)


def _serialize_rewrite(job: jobs.Job[jobs.Rewrite]) -> Rewrite:
    fields = omit_none(
        state=job.state,
        total=job.details.total,
        rewritten=job.details.rewritten_count,
        stopped=job.details.stop_reason,
        created_time=job.created_time,
    )
    return cast(Rewrite, fields)


@router.post(REWRITE_PATH, Action.ORG_REDACT_STORED)
def rewrite_stored(context: RequestContext) -> Rewrite:
    """Start the irreversible rewrite of what the org stored earlier, under its current settings."""
    return _serialize_rewrite(redaction_jobs.start_rewrite(context))


@router.get(REWRITE_PATH, Action.ORG_REDACT_STORED)
def get_rewrite(context: RequestContext) -> Rewrite:
    """Read the progress of the latest rewrite."""
    return _serialize_rewrite(redaction_jobs.get_rewrite(context))


@router.post(f"{MEMORY_PATH}/_redact", Action.REDACT_DRY_RUN)
def try_redaction(application: Application, caller: Caller, body: DryRun) -> DryRunResults:
    """Show what redaction would do to some texts. Stores nothing."""
    return {"results": dry_run.run_dry_run(application, caller, body)}
