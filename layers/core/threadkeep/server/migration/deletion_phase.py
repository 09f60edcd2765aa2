"""The last phases of a pass: counts what was copied and is missing from the source, and optionally deletes it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched

from threadkeep.models.migration import MigrationSettings
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.roles import Action, Role
from threadkeep.server.errors import NotFoundError
from threadkeep.server.migration.checkpoint import PassCheckpoint, Steps
from threadkeep.server.migration.index_source import REFRESH_SECONDS
from threadkeep.server.migration.source import Source
from threadkeep.server.migration.statistics import CounterName, MigrationStatistics, Unit
from threadkeep.server.migration.target_resolver import get_import_state, is_unmodified, list_target_orgs
from threadkeep.server.services import audit, message_updates
from threadkeep.server.services.context import Application, create_context

_UNITS: tuple[Unit, ...] = ("conversations", "messages")
_DELETE_BATCH_SIZE = 25


def _create_migration_caller(org: str) -> Caller:
    return Caller("threadkeep:migration", org, frozenset({Role.FULL_ACCESS}))


@dataclass
class DeletionPhase:
    application: Application
    source: Source
    settings: MigrationSettings
    checkpoint: PassCheckpoint

    def _scan_imported_heads(self) -> Iterator[tuple[str, list[ConversationHead], set[str]]]:
        """Pages of the conversations that came from this source, with their org and the ids that it no longer has."""
        checkpoint = self.checkpoint
        for org in list_target_orgs(self.settings):
            if org < checkpoint.cursor.get("org", ""):
                continue
            (after_head_id,) = checkpoint.cursor["after"] if org == checkpoint.cursor.get("org") else [None]
            source_name = checkpoint.source_info.name
            for page in self.application.repositories.open_org(org).search.scan_metadata(after_head_id):
                checkpoint.cursor = {"org": org, "after": [page[-1].document_id]}
                heads = [head for head in page if head.import_state and head.import_state.source_name == source_name]
                yield org, heads, self.source.find_missing_memories([head.conversation_id for head in heads])

    def count_missing(self) -> Steps:
        statistics = self.checkpoint.statistics
        for _, heads, missing in self._scan_imported_heads():
            statistics.add(CounterName.MISSING_FROM_SOURCE, "conversations", len(missing))
            statistics.add(CounterName.IMPORTED, "conversations", len(heads))
            statistics.add(
                CounterName.IMPORTED, "messages", sum(get_import_state(head).imported_count for head in heads)
            )
            yield

    def mirror_deletes(self) -> Steps:
        if not (
            self.settings.mirror_deletes
            and any(self.checkpoint.statistics.get_count(CounterName.MISSING_FROM_SOURCE, unit) for unit in _UNITS)
        ):
            return
        if self._is_mirroring_unsafe():
            return
        # Let a bulk delete that has just started become visible to search.
        time.sleep(2 * REFRESH_SECONDS)
        for org, heads, missing in self._scan_imported_heads():
            missing_heads = [head for head in heads if head.conversation_id in missing]
            partially_deleted = [
                head for head in heads if head.conversation_id not in missing and self._may_have_missing_messages(head)
            ]
            missing_message_ids = {
                head.document_id: self._find_missing_messages(org, head)
                for head in self._filter_deletable(partially_deleted, require_unmodified=False)
            }
            missing_heads = self._filter_deletable(missing_heads, require_unmodified=True)
            if missing_heads or any(missing_message_ids.values()):
                # Checked after the reads, so that it also validates them.
                if self._is_mirroring_unsafe():
                    return
                self._delete_conversations(org, missing_heads)
                for head in partially_deleted:
                    self._destroy_messages(org, head, missing_message_ids.get(head.document_id, ()))
            yield

    def _is_mirroring_unsafe(self) -> bool:
        """Whether the deletes may be a decommissioning of the source. If so, add a notice."""
        initial, latest, statistics = self.checkpoint.source_info, self.source.fetch_info(), self.checkpoint.statistics
        if initial.generation is None:
            reason = "the REST API cannot be verified to show everything"
        elif not (latest.memory_count and latest.message_count) or any(
            2 * statistics.get_count(CounterName.MISSING_FROM_SOURCE, unit)
            > statistics.get_count(CounterName.IMPORTED, unit)
            for unit in _UNITS
        ):
            reason = "the source is empty or has lost more than half of what was copied, as when it is retired"
        elif (
            latest.generation != initial.generation
            or latest.memory_count < initial.memory_count
            or latest.message_count < initial.message_count
        ):
            reason = "the source shrank or was replaced during this pass"
        else:
            return False
        self._add_notice(f"Deletes are not mirrored: {reason}.")
        return True

    def _add_notice(self, notice: str) -> None:
        if notice not in self.checkpoint.notices:
            self.checkpoint.notices.append(notice)

    def _filter_deletable(
        self, heads: Sequence[ConversationHead], *, require_unmodified: bool
    ) -> list[ConversationHead]:
        deletable = []
        for head in heads:
            if get_import_state(head).source_generation != self.checkpoint.source_info.generation:
                self._add_notice(
                    "Some deletes are not mirrored: the data came from an index that has since been replaced."
                )
            elif require_unmodified and not is_unmodified(head):
                self._add_notice("Some deletes are not mirrored: those conversations have been changed here.")
            else:
                deletable.append(head)
        return deletable

    def _may_have_missing_messages(self, head: ConversationHead) -> bool:
        # A dry run does not store its statistics in the head.
        statistics = (
            self.checkpoint.statistics
            if self.settings.dry_run
            else MigrationStatistics.from_document(get_import_state(head).statistics or {})
        )
        return bool(statistics.get_count(CounterName.MISSING_FROM_SOURCE, "messages"))

    def _find_missing_messages(self, org: str, head: ConversationHead) -> list[str]:
        missing_ids: list[str] = []
        for page in self.application.repositories.open_org(org).messages.scan_metadata([head.incarnation]):
            unmodified_ids = [m.id for m in page if m.import_state and not (m.edit_count or m.destroyed_time)]
            missing_ids += self.source.find_missing_messages(head.conversation_id, unmodified_ids)
        return missing_ids

    def _delete_conversations(self, org: str, heads: Sequence[ConversationHead]) -> None:
        statistics = self.checkpoint.statistics
        if self.settings.dry_run:
            statistics.add(CounterName.DELETED, "conversations", len(heads))
            return
        store, caller = self.application.repositories.open_org(org).conversations, _create_migration_caller(org)
        for batch in batched(heads, _DELETE_BATCH_SIZE, strict=False):
            current = store.get_heads([head.document_id for head in batch], for_update=False)
            to_delete = [head for head in current if isinstance(head, ConversationHead) and is_unmodified(head)]
            for head in to_delete:
                audit.record_action(
                    self.application, caller, Action.CONVERSATION_DELETE, org, [head.user], head.conversation_id
                )
            statistics.add(CounterName.DELETED, "conversations", store.delete_unchanged(to_delete))

    def _destroy_messages(self, org: str, head: ConversationHead, message_ids: Sequence[str]) -> None:
        context = create_context(
            self.application, _create_migration_caller(org), Action.INTERACTION_DESTROY, user=head.user
        )
        for message_id in message_ids:
            with suppress(NotFoundError):
                if not self.settings.dry_run:
                    message_updates.destroy_message(context, message_id)
                self.checkpoint.statistics.add(CounterName.DELETED, "messages")
