"""Builds the migration's status response."""

from threadkeep.models.migration import MigrationStatus
from threadkeep.server.migration.job_details import MigrationDetails
from threadkeep.server.migration.statistics import CounterName, MigrationStatistics, SkipReason, Unit

# Users deleted the first two kinds. The third is reported through its memory.
_HARMLESS_SKIP_REASONS = {SkipReason.ORPHAN, SkipReason.DELETED_IN_TARGET, SkipReason.MEMORY_SKIPPED}
_UNIT_LABELS: dict[Unit, str] = {"conversations": "memories", "messages": "messages"}


def build_status(details: MigrationDetails | None) -> MigrationStatus:
    state = details.state if details else "unconfigured"
    current, last = (details.current_pass, details.last_pass) if details else (None, None)
    checkpoint = current or last if state == "running" else last or current
    statistics = checkpoint.statistics if checkpoint else MigrationStatistics()
    warning = _build_data_loss_warning(details) if details else None
    notices = [checkpoint.source_info.notice, *checkpoint.notices] if checkpoint else []
    status: MigrationStatus = {
        "state": state,
        "incomplete": warning is not None,
        "examined": statistics.get_amount(CounterName.EXAMINED),
        "copied": statistics.get_amount(CounterName.COPIED),
        "skipped": {
            "conversations": statistics.get_skip_counts("conversations"),
            "messages": statistics.get_skip_counts("messages"),
        },
        "changed_here": statistics.get_amount(CounterName.MODIFIED_IN_TARGET),
        "vanished": statistics.get_amount(CounterName.MISSING_FROM_SOURCE),
        "deleted": statistics.get_amount(CounterName.DELETED),
        "problems": statistics.problems,
        "notices": [notice for notice in (*notices, warning) if notice],
    }
    if details:
        status["configuration"] = details.settings.model_dump(exclude_none=True)
        status["dry_run"] = details.settings.dry_run
        if details.error:
            status["error"] = details.error
    if checkpoint:
        source_info = checkpoint.source_info
        status["source"] = source_info.kind
        # The REST API cannot count messages beforehand.
        message_count = source_info.message_count or status["examined"]["messages"]
        status["total"] = {"conversations": source_info.memory_count, "messages": message_count}
    if current:
        status["current_pass"] = {"started_time": current.started_time}
    if last and last.finished_time:
        status["last_pass"] = {"started_time": last.started_time, "finished_time": last.finished_time}
    return status


def _build_data_loss_warning(details: MigrationDetails) -> str | None:
    """Describe what deleting the source would lose, if anything."""
    passes = [checkpoint for checkpoint in (details.last_pass, details.current_pass) if checkpoint]
    causes = next(filter(None, (_describe_skips(checkpoint.statistics) for checkpoint in passes)), [])
    if any(checkpoint.source_info.kind == "rest_api" for checkpoint in passes):
        causes.append("The REST API shows only one owner's memories.")
    if details.state == "finished" and not (details.last_pass and details.last_pass.finished_time):
        causes.append("The migration was ended without a complete pass.")
    return " ".join(["Do not delete the source: it holds data that is not copied.", *causes]) if causes else None


def _describe_skips(statistics: MigrationStatistics) -> list[str]:
    sentences = []
    for unit, label in _UNIT_LABELS.items():
        counts = statistics.get_skip_counts(unit).items()
        if parts := [f"{count:,} {reason}" for reason, count in counts if reason not in _HARMLESS_SKIP_REASONS]:
            sentences.append(f"Skipped {label}: {', '.join(parts)}.")
    if statistics.get_count(SkipReason.ERASED_IN_TARGET, "conversations"):
        sentences.append("To copy into an erased org, name it in allow_erased_orgs (--allow-erased-org).")
    return sentences
