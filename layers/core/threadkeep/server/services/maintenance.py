"""Finishes the jobs and pending tasks that requests could not. A failure of one org or job stops no other."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from threadkeep.server.deadlines import TimeBudget, get_time_ms, set_deadline
from threadkeep.server.domain.hashing import OrgToken, get_org_token
from threadkeep.server.domain.job import Job, JobDetails, Masking, Rewrite, UserErasure
from threadkeep.server.errors import UnavailableError, WriteBlockedError
from threadkeep.server.infrastructure import telemetry
from threadkeep.server.services.context import Application
from threadkeep.server.services.erasure import release_orphaned_locks
from threadkeep.server.services.job_registry import JOB_HANDLERS
from threadkeep.server.storage.org_catalog import OrgListing

# Jobs and orgs are served in rounds, so that a large one cannot starve the others.
_STEP_SECONDS = 10
_RUN_SECONDS = 50
_ORG_TIMEOUT_SECONDS = 30


def _get_required_org(details: JobDetails) -> OrgToken | None:
    """The org whose indices the job needs. The erasure of an org works on red ones too."""
    if isinstance(details, Masking):
        return details.org_token
    return get_org_token(details.org) if isinstance(details, UserErasure | Rewrite) else None


@dataclass
class MaintenanceRun:
    application: Application
    failed_steps: set[str] = field(default_factory=set)
    """Each is not attempted again in this run."""
    _orgs: OrgListing = field(default_factory=lambda: OrgListing([], []))
    _budget: TimeBudget = field(default_factory=lambda: TimeBudget(_RUN_SECONDS))

    def run_until_idle(self) -> None:
        # Once the version expires, functions read Parameter Store instead. A write block has an alarm of its own.
        with self._collect_errors("renew settings version"), suppress(WriteBlockedError), set_deadline(_STEP_SECONDS):
            self.application.settings_repository.renew_version()
        with self._collect_errors("list orgs"):
            self._orgs = self.application.repositories.org_catalog.list_orgs()
            if self._orgs.unavailable:
                raise UnavailableError(f"these orgs have a red index: {', '.join(self._orgs.unavailable)}")
        has_more_work = True
        while has_more_work and not self._budget.is_exhausted:
            has_more_work = self._run_jobs() | self._reconcile_orgs()

    def measure_backlog(self) -> tuple[int, int]:
        """Return the number of running jobs, and the age in seconds of the oldest job, delete or deferred update."""
        job_times = [job.created_time for job in self._list_running_jobs()]
        task_times = self._find_pending_tasks().values()
        now = get_time_ms()
        return len(job_times), (now - min([now, *job_times, *task_times])) // 1000

    def _run_jobs(self) -> bool:
        has_more_work, runner = False, self.application.job_runner
        for job in self._list_running_jobs():
            step_name = f"job {job.id}"
            if step_name in self.failed_steps or _get_required_org(job.details) in self._orgs.unavailable:
                continue
            with self._collect_errors(step_name):
                if not self._budget.is_exhausted and runner.acquire_lease(job):
                    runner.run_step(job, partial(JOB_HANDLERS[type(job.details)], self.application, job), _STEP_SECONDS)
                    has_more_work |= job.is_running
        return has_more_work

    def _reconcile_orgs(self) -> bool:
        has_more_work = False
        for org_token in self._find_pending_tasks():
            step_name = f"org {org_token}"
            if step_name in self.failed_steps or self._budget.is_exhausted:
                continue
            with self._collect_errors(step_name), set_deadline(_ORG_TIMEOUT_SECONDS):
                storage = self.application.repositories.open_org_by_token(org_token)
                release_orphaned_locks(self.application, storage)
                step_budget = TimeBudget(_STEP_SECONDS)
                has_more_work |= not storage.conversations.reconcile_all(step_budget) and step_budget.is_exhausted
        return has_more_work

    def _list_running_jobs(self) -> list[Job[JobDetails]]:
        if "list jobs" not in self.failed_steps:
            with self._collect_errors("list jobs"):
                return list(self.application.repositories.jobs.scan_running_jobs())
        return []

    def _find_pending_tasks(self) -> dict[OrgToken, int]:
        tasks: dict[OrgToken, int] = {}
        # One call covers every org, unless a red index would make it fail.
        for org_token in self._orgs.available if self._orgs.unavailable else [None]:
            if (step_name := f"find tasks {org_token or '*'}") not in self.failed_steps:
                with self._collect_errors(step_name):
                    tasks |= self.application.repositories.org_catalog.find_pending_tasks(org_token)
        return tasks

    @contextmanager
    def _collect_errors(self, step_name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            telemetry.log_failure(error, step=step_name)
            self.failed_steps.add(step_name)
