"""On a schedule: finishes the purges, deferred updates and jobs that requests could not."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from threadkeep.server.bootstrap import get_application
from threadkeep.server.deadlines import set_deadline
from threadkeep.server.infrastructure.telemetry import emit_metric
from threadkeep.server.services.maintenance import MaintenanceRun


def handler(event: object, context: LambdaContext) -> dict[str, int]:
    with set_deadline(context.get_remaining_time_in_millis() / 1000 - 2):
        run = MaintenanceRun(get_application())
        run.run_until_idle()
        running_job_count, oldest_age_seconds = run.measure_backlog()
    emit_metric("OldestJobAgeSeconds", oldest_age_seconds, "Seconds")
    if run.failed_steps:
        raise RuntimeError(f"{len(run.failed_steps)} steps failed and will be retried: see the log")
    return {"running_jobs": running_job_count}
