"""The handler of each kind of job that `maintenance` runs."""

from collections.abc import Callable
from typing import Any

from threadkeep.server.deadlines import TimeBudget
from threadkeep.server.domain.job import Job, Masking, OrgErasure, Rewrite, UserErasure
from threadkeep.server.services import erasure, redaction_jobs
from threadkeep.server.services.context import Application

type JobHandler[Details] = Callable[[Application, Job[Details], TimeBudget], bool]
"""Runs one step of a job, and returns True once the job is done."""

JOB_HANDLERS: dict[type, JobHandler[Any]] = {}


def _register_handler[Details](details_class: type[Details], handler: JobHandler[Details]) -> None:
    JOB_HANDLERS[details_class] = handler


_register_handler(UserErasure, erasure.continue_user_erasure)
_register_handler(OrgErasure, erasure.continue_org_erasure)
_register_handler(Masking, redaction_jobs.continue_masking)
_register_handler(Rewrite, redaction_jobs.continue_rewrite)
