"""Configuring and following the migration from ML Commons."""

from threadkeep.models.base import MEMORY_PATH
from threadkeep.models.migration import MigrationSettings, MigrationStatus
from threadkeep.server.api.router import Router
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import Action
from threadkeep.server.migration import service
from threadkeep.server.services.context import Application

router = Router()


@router.get(f"{MEMORY_PATH}/migration", Action.MIGRATION_GET)
def get_migration(application: Application) -> MigrationStatus:
    """Read the migration's state and counts."""
    return service.get_status(application)


@router.put(f"{MEMORY_PATH}/migration", Action.MIGRATION_UPDATE)
def configure_migration(application: Application, caller: Caller, body: MigrationSettings) -> MigrationStatus:
    """Start, change or end the migration. The next scheduled run begins a new pass."""
    return service.configure_migration(application, caller, body)
