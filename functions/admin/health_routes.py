"""The health of OpenSearch, for `threadkeep doctor`."""

from threadkeep.models.base import MEMORY_PATH
from threadkeep.models.health import Health
from threadkeep.server.api.router import Router
from threadkeep.server.domain.roles import Action
from threadkeep.server.services import summaries
from threadkeep.server.services.context import Application

router = Router()


@router.get(f"{MEMORY_PATH}/health", Action.HEALTH_GET)
def get_health(application: Application) -> Health:
    """Read the status, nodes, shard use and write blocks of OpenSearch."""
    return summaries.get_health(application)
