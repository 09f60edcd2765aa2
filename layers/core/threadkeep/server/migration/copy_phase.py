"""The first phase of a pass: every memory in order of id, and the messages of those that are new or have changed."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import cached_property

from threadkeep.models.base import JsonObject
from threadkeep.models.migration import MigrationSettings
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.migration.checkpoint import PassCheckpoint, Steps
from threadkeep.server.migration.legacy_documents import LegacyMemory, get_memory_id
from threadkeep.server.migration.owner_names import normalize_name
from threadkeep.server.migration.source import MessageSummary, Source
from threadkeep.server.migration.statistics import CounterName, MigrationStatistics, SkipDocumentError, SkipReason
from threadkeep.server.migration.target_resolver import (
    ConversationImport,
    get_import_state,
    group_by_org,
    load_target_heads,
    resolve_owner,
)
from threadkeep.server.migration.writer import parse_messages, write_imports
from threadkeep.server.services.context import Application

# OpenSearch indexes one request to one shard on one thread.
_WRITER_THREAD_COUNT = 3


@dataclass
class _MemoryEntry:
    """One memory of the source."""

    id: str
    size: int
    outcome: ConversationImport | SkipDocumentError | MigrationStatistics
    """Statistics are those of an earlier pass, and mean that the memory is unchanged."""

    def build_statistics(self) -> MigrationStatistics:
        outcome = (
            self.outcome.skip or self.outcome.statistics
            if isinstance(self.outcome, ConversationImport)
            else self.outcome
        )
        statistics = MigrationStatistics()
        statistics.add(CounterName.EXAMINED, "conversations")
        statistics.add(CounterName.EXAMINED, "messages", self.size)
        if isinstance(outcome, SkipDocumentError):
            statistics.record_skip("conversations", self.id, outcome)
            statistics.add(SkipReason.MEMORY_SKIPPED, "messages", self.size)
        else:
            statistics.merge(outcome)
        return statistics


@dataclass
class CopyPhase:
    application: Application
    source: Source
    settings: MigrationSettings
    checkpoint: PassCheckpoint
    allowed_org_generations: Mapping[str, str]

    @cached_property
    def _normalized_user_names(self) -> set[str]:
        return {normalize_name(name) for name in self.settings.users or ()}

    def copy_memories(self) -> Steps:
        """Reads ahead while earlier groups are written. The cursor passes a group only after all before it."""
        pending_writes: deque[tuple[list[_MemoryEntry], Future[None]]] = deque()

        def drain_writes(max_pending: int) -> Steps:
            while pending_writes and (len(pending_writes) > max_pending or pending_writes[0][1].done()):
                group, future = pending_writes.popleft()
                future.result()
                yield from self._record_group_progress(group)

        with ThreadPoolExecutor(_WRITER_THREAD_COUNT) as writers:
            for group in self._scan_groups():
                imports = [entry.outcome for entry in group if isinstance(entry.outcome, ConversationImport)]
                if self._fetch_in_one_page(imports):
                    yield from drain_writes(_WRITER_THREAD_COUNT - 1)
                    # The context carries the run's deadline.
                    pending_writes.append((group, writers.submit(copy_context().run, self._write_imports, imports)))
                else:
                    yield from drain_writes(0)
                    for conversation_import in imports:
                        yield from self._copy_in_pages(conversation_import)
                    yield from self._record_group_progress(group)
            yield from drain_writes(0)

    def _write_imports(self, imports: Sequence[ConversationImport]) -> None:
        write_imports(self.application, imports, self.checkpoint.source_info, dry_run=self.settings.dry_run)

    def _record_group_progress(self, group: Sequence[_MemoryEntry]) -> Steps:
        for entry in group:
            self.checkpoint.statistics.merge(entry.build_statistics())
        self.checkpoint.cursor = {"after": group[-1].id}
        yield

    def _scan_groups(self) -> Iterator[list[_MemoryEntry]]:
        after = self.checkpoint.cursor.get("after")
        while hits := self.source.fetch_memories(after):
            yield from self._split_into_groups(self._build_entries(hits))
            after = hits[-1]["_id"]

    def _build_entries(self, hits: Sequence[JsonObject]) -> list[_MemoryEntry]:
        summaries = self.source.fetch_summaries([hit["_id"] for hit in hits])
        entries = [self._build_entry(hit, summaries[hit["_id"]]) for hit in hits]
        for org, imports in group_by_org(
            [entry.outcome for entry in entries if isinstance(entry.outcome, ConversationImport)]
        ).items():
            load_target_heads(self.application, org, imports, dry_run=self.settings.dry_run)
        for entry in entries:
            if isinstance(conversation_import := entry.outcome, ConversationImport):
                head, change_hash = conversation_import.head, conversation_import.change_hash
                if conversation_import.skip:
                    entry.outcome = conversation_import.skip
                elif head and change_hash and (state := get_import_state(head)).change_hash == change_hash:
                    entry.outcome = MigrationStatistics.from_document(state.statistics or {})
        return entries

    def _build_entry(self, hit: JsonObject, summary: MessageSummary) -> _MemoryEntry:
        try:
            memory = LegacyMemory.from_hit(hit)
            owner = resolve_owner(memory, self.settings, self._normalized_user_names)
        except SkipDocumentError as skip:
            return _MemoryEntry(hit["_id"], summary.size, skip)
        source_info = self.checkpoint.source_info
        parts = source_info.name, source_info.generation, hit.get("_seq_no"), summary.change_hash
        change_hash = summary.change_hash and compute_digest(parts)
        generation = self.allowed_org_generations.get(owner.org)
        return _MemoryEntry(
            memory.id, summary.size, ConversationImport(memory, owner, summary.size, change_hash, generation)
        )

    def _split_into_groups(self, entries: Sequence[_MemoryEntry]) -> Iterator[list[_MemoryEntry]]:
        """Group consecutive entries whose messages fit one page. A larger memory is the only import in its group."""
        group: list[_MemoryEntry] = []
        message_count = 0
        for entry in entries:
            size = max(1, entry.size) if isinstance(entry.outcome, ConversationImport) else 0
            if message_count and size and message_count + size > self.source.message_page_size.size:
                yield group
                group, message_count = [], 0
            group.append(entry)
            message_count += size
        yield group

    def _fetch_in_one_page(self, imports: Sequence[ConversationImport]) -> bool:
        expected_count = sum(conversation_import.size for conversation_import in imports)
        if len(imports) == 1 and expected_count > self.source.message_page_size.size:
            return False
        hits = self.source.fetch_all_messages(
            [conversation_import.memory.id for conversation_import in imports if conversation_import.size],
            expected_count,
        )
        if hits is None:
            return False
        by_memory: dict[str, list[JsonObject]] = {}
        for hit in hits:
            by_memory.setdefault(get_memory_id(hit), []).append(hit)
        for conversation_import in imports:
            parse_messages(conversation_import, by_memory.get(conversation_import.memory.id, ()))
            conversation_import.is_fully_read = True
        return True

    def _copy_in_pages(self, conversation_import: ConversationImport) -> Steps:
        checkpoint, dry_run = self.checkpoint, self.settings.dry_run
        incarnation = conversation_import.head.incarnation if conversation_import.head else None
        position: JsonObject = {"traces": False, "time": None}
        if (saved_position := checkpoint.cursor.get("within")) and saved_position["of"] == [
            conversation_import.head_id,
            None if dry_run else incarnation,
        ]:
            position = saved_position
            conversation_import.size, conversation_import.change_hash, conversation_import.statistics = (
                saved_position["size"],
                saved_position["signature"],
                MigrationStatistics.from_document(saved_position["tally"]),
            )
        for traces in (True,) if position["traces"] else (False, True):
            after = position["time"] if traces == position["traces"] else None
            for hits, time in self.source.scan_message_pages(conversation_import.memory.id, after, traces=traces):
                parse_messages(conversation_import, hits)
                self._write_imports([conversation_import])
                if conversation_import.skip:
                    return
                checkpoint.cursor["within"] = {
                    "of": [
                        conversation_import.head_id,
                        None if dry_run else conversation_import.active_head.incarnation,
                    ],
                    "traces": traces,
                    "time": time,
                    "size": conversation_import.size,
                    "signature": conversation_import.change_hash,
                    "tally": conversation_import.statistics.to_document(),
                }
                yield
        conversation_import.is_fully_read = True
        self._write_imports([conversation_import])

    def count_orphans(self) -> Steps:
        """Messages whose memory no longer exists were deleted by their users. They are only counted."""
        while not self.checkpoint.cursor.get("done"):
            count, after = self.source.count_orphans(self.checkpoint.cursor.get("after"))
            self.checkpoint.statistics.add(SkipReason.ORPHAN, "messages", count)
            self.checkpoint.statistics.add(CounterName.EXAMINED, "messages", count)
            self.checkpoint.cursor = {"after": after, "done": after is None}
            yield
