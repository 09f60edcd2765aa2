"""The administration routes, and the creation of a deployment's first key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from threadkeep.models.admin import NewKey
from threadkeep.models.base import MEMORY_PATH
from threadkeep.server.api.request import Event
from threadkeep.server.api.response import Response
from threadkeep.server.api.router import Router
from threadkeep.server.api.validation import validate_model
from threadkeep.server.bootstrap import create_api_handler, get_application
from threadkeep.server.deadlines import set_deadline
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import Role
from threadkeep.server.services import keys

from . import compliance_routes, health_routes, key_routes, migration_routes, settings_routes

router = Router()
for module in (key_routes, settings_routes, compliance_routes, migration_routes, health_routes):
    router.include_router(module.router)
_handle_api_event = create_api_handler(router)


@router.get(f"{MEMORY_PATH}/openapi.json", None)
def get_openapi() -> Response:
    """This document."""
    return Response(Path(__file__).with_name("openapi.json").read_bytes())


def handler(event: Event, context: object) -> Mapping[str, Any]:
    # The gateway never sends this key. Only a direct invocation can, and IAM guards that.
    if (fields := event.get("mint_operator_key")) is None:
        return _handle_api_event(event, context)
    deployer = Caller("aws:lambda:InvokeFunction", None, frozenset({Role.OPERATOR}))
    with set_deadline(25):
        return keys.create_key(
            get_application(), deployer, validate_model(NewKey, fields | {"roles": [Role.OPERATOR.value]})
        )
