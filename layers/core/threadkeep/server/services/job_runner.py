"""Runs a job one step at a time. A lease gives one function the right to run it, and expires if that function dies."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from threadkeep.server.deadlines import TimeBudget, get_time_ms, set_deadline, suppress_retryable_errors
from threadkeep.server.domain.job import Job
from threadkeep.server.storage.jobs import JobRepository

LEASE_SECONDS = 30
_REQUEST_STEP_SECONDS = 5

type JobStep = Callable[[TimeBudget], bool]
"""Does as much of a job as its budget allows, and returns True once the job is done. It must be safe to repeat."""


def set_lease_deadline() -> AbstractContextManager[None]:
    """For a step that must not overlap with another function's: its calls time out before the lease expires."""
    return set_deadline(LEASE_SECONDS - 5)


class JobRunner:
    def __init__(self, jobs: JobRepository) -> None:
        self._jobs = jobs

    def acquire_lease(self, job: Job[Any]) -> bool:
        """Return False if another function holds it. A new job is stored by this call."""
        return job.leased_until <= get_time_ms() and self.renew_lease(job)

    def renew_lease(self, job: Job[Any]) -> bool:
        """Also saves the job's details. Return False if another function has taken the job over."""
        job.leased_until = get_time_ms() + LEASE_SECONDS * 1000
        return self._jobs.save_job(job)

    def release_lease(self, job: Job[Any]) -> bool:
        """Also saves the job's details and state. Return False if another function has taken the job over."""
        job.leased_until = 0
        return self._jobs.save_job(job)

    def run_step(self, job: Job[Any], step: JobStep, seconds: float) -> None:
        """The caller holds the job's lease, which ends here."""
        try:
            if step(TimeBudget(seconds)):
                job.state = "done"
        finally:
            self.release_lease(job)

    def run_first_step(self, job: Job[Any], step: JobStep) -> None:
        """In the request that starts the job. `maintenance` continues it, whether or not this step fails."""
        with suppress_retryable_errors():
            self.run_step(job, step, _REQUEST_STEP_SECONDS)
