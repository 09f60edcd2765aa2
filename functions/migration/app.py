"""On a schedule: copies ML Commons memories into the store, once an operator has configured it."""

from typing import TYPE_CHECKING

from threadkeep.server.bootstrap import get_application
from threadkeep.server.deadlines import set_deadline
from threadkeep.server.migration.service import run_if_enabled

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext


def handler(event: object, context: LambdaContext) -> dict[str, str]:
    with set_deadline(context.get_remaining_time_in_millis() / 1000):
        return {"state": run_if_enabled(get_application())}
