"""One scheduled run: acquires the lease, and advances the current pass until it ends or the deadline is near."""

from threadkeep.models.migration import LEGACY_MEMORY_INDEX, LEGACY_MESSAGE_INDEX, MigrationSettings
from threadkeep.server.deadlines import get_remaining_seconds, get_time_ms, set_deadline
from threadkeep.server.domain.job import Job, Migration
from threadkeep.server.errors import IndexNotFoundError, RetryableError, ThreadkeepError
from threadkeep.server.infrastructure import telemetry
from threadkeep.server.migration.checkpoint import PassCheckpoint, Steps
from threadkeep.server.migration.copy_phase import CopyPhase
from threadkeep.server.migration.deletion_phase import DeletionPhase
from threadkeep.server.migration.index_source import IndexSource
from threadkeep.server.migration.job_details import MigrationDetails
from threadkeep.server.migration.rest_source import RestSource
from threadkeep.server.migration.source import Source, SourceInfo
from threadkeep.server.migration.source_client import SourceClient, SourceError
from threadkeep.server.migration.statistics import CounterName
from threadkeep.server.services.context import Application

# No step starts with less than this left, or than half of the run's time.
_RESERVE_SECONDS = 60
_MAX_CONSECUTIVE_FAILURES = 3
# A large source that is unchanged is scanned only at this interval.
_LARGE_SOURCE_MEMORIES = 1000
_IDLE_PASS_INTERVAL_MILLISECONDS = 3_600_000


def run_migration(application: Application, job: Job[Migration], details: MigrationDetails) -> None:
    """The lease only avoids redundant work. Concurrent runs still copy each document once."""
    reserve_seconds = min(_RESERVE_SECONDS, get_remaining_seconds() / 2)
    runner = application.job_runner
    if not runner.acquire_lease(job):
        return
    try:
        # The remaining time is for recording a failure.
        with set_deadline(get_remaining_seconds() - reserve_seconds / 4):
            for _ in _run_pass(application, details):
                if details.error:
                    details.state, details.error, details.consecutive_failures = "running", None, 0
                job.details.state = details.to_document()
                if not runner.renew_lease(job):
                    return
                if get_remaining_seconds() < reserve_seconds:
                    details.state = "running"
                    break
    except Exception as error:
        _record_failure(details, error)
    job.details.state = details.to_document()
    if runner.release_lease(job) and details.state == "failed":
        telemetry.emit_metric("MigrationFailed")


def _record_failure(details: MigrationDetails, error: Exception) -> None:
    reason = error.reason if isinstance(error, ThreadkeepError) else "internal error: see the migration function's log"
    telemetry.log_failure(error)
    details.error = reason
    details.consecutive_failures += 1
    is_transient = isinstance(error, RetryableError | IndexNotFoundError)
    details.state = "running" if is_transient and details.consecutive_failures < _MAX_CONSECUTIVE_FAILURES else "failed"
    if isinstance(error, SourceError):
        # This pass may have read filtered results.
        details.current_pass = None


def _open_source(application: Application, settings: MigrationSettings) -> tuple[Source, SourceInfo]:
    client = SourceClient(application)
    source: Source = IndexSource(
        client, settings.meta_index or LEGACY_MEMORY_INDEX, settings.message_index or LEGACY_MESSAGE_INDEX
    )
    try:
        return source, source.fetch_info()
    except SourceError as error:
        # The REST API reads only the live indices, so it cannot replace meta_index or message_index.
        if settings.meta_index or settings.message_index:
            raise
        source = RestSource(client, error)
    return source, source.fetch_info()


def _run_pass(application: Application, details: MigrationDetails) -> Steps:
    settings, last = details.settings, details.last_pass
    source, source_info = _open_source(application, settings)
    # A copy, so that a failure in mid-step stores the last consistent checkpoint.
    current = details.current_pass.copy() if details.current_pass else None
    if not (current and _is_same_source(current.source_info, source_info)):
        if details.state == "caught_up" and last and _can_skip_pass(last, source_info):
            return
        current = PassCheckpoint(source_info)
    copy_phase = CopyPhase(application, source, settings, current, details.allowed_org_generations)
    deletion_phase = DeletionPhase(application, source, settings, current)
    phases = (
        copy_phase.copy_memories,
        copy_phase.count_orphans,
        deletion_phase.count_missing,
        deletion_phase.mirror_deletes,
    )
    for phase in phases[current.phase :]:
        for _ in phase():
            details.current_pass = current.copy()
            yield
        current.phase, current.cursor = current.phase + 1, {}
    # An index that became protected during the pass would have ended the scan early.
    if not _is_same_source(source_info, source.fetch_info()):
        raise SourceError("the source's indices were replaced during a pass: the next run starts again")
    if last and not settings.dry_run:
        # Unlike the other counts, this one cannot be recomputed from the data.
        current.statistics.add(
            CounterName.DELETED, "conversations", last.statistics.get_count(CounterName.DELETED, "conversations")
        )
        current.statistics.add(
            CounterName.DELETED, "messages", last.statistics.get_count(CounterName.DELETED, "messages")
        )
    current.finished_time = get_time_ms()
    details.state, details.current_pass, details.last_pass = "caught_up", None, current
    details.error, details.consecutive_failures = None, 0


def _is_same_source(previous: SourceInfo, latest: SourceInfo) -> bool:
    return (previous.name, previous.generation) == (latest.name, latest.generation)


def _can_skip_pass(last: PassCheckpoint, source_info: SourceInfo) -> bool:
    is_unchanged = source_info.change_hash is not None and source_info == last.source_info and not last.notices
    return (
        is_unchanged
        and source_info.memory_count > _LARGE_SOURCE_MEMORIES
        and get_time_ms() < last.started_time + _IDLE_PASS_INTERVAL_MILLISECONDS
    )
