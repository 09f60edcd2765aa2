"""Plans one commit that merges a memory's changes into its conversation.

A plan applies only if the head's version is unchanged, so it is safe to retry and to run concurrently.
"""

import hashlib
from collections.abc import Mapping
from copy import copy, replace
from dataclasses import dataclass

import orjson

from threadkeep.server.domain.commit import Commit
from threadkeep.server.domain.content import Content
from threadkeep.server.domain.document import ImportState
from threadkeep.server.domain.head import ConversationHead
from threadkeep.server.domain.message import Message
from threadkeep.server.errors import BadRequestError
from threadkeep.server.migration.legacy_documents import MEMORY_FIELDS, LegacyMemory, LegacyMessage
from threadkeep.server.migration.source import SourceInfo
from threadkeep.server.migration.statistics import CounterName, MigrationStatistics, SkipDocumentError, SkipReason
from threadkeep.server.migration.target_resolver import ConversationImport, get_import_state, is_unmodified
from threadkeep.server.redaction.policy import RedactionPolicy

# These are below the store's limits, to allow for the fields that are added and for the head's own size.
_MAX_CONTENT_BYTES = 2600 << 10
_TARGET_COMMIT_BYTES = 1 << 20
_MESSAGE_OVERHEAD_BYTES = 600


@dataclass(frozen=True)
class RedactedDocument:
    """A legacy document's content, redacted."""

    source: LegacyMemory | LegacyMessage
    content: Content
    policy_hash: str
    size: int
    fingerprint: str
    """Of the redacted content, so it reveals no more than the document does. A rewrite or destruction drops it."""

    def differs_from(self, stored: ConversationHead | Message) -> bool:
        state = stored.import_state or ImportState()
        if stored.fingerprint and state.policy_hash == self.policy_hash:
            return stored.fingerprint != self.fingerprint
        # Copying again under another policy would undo a redaction, or apply one that was not requested.
        return state.source_version != self.source.source_version

    def record_import(self, document: ConversationHead | Message, state: ImportState) -> None:
        """Update `document`, whose import state is `state`, to record that it now holds this content."""
        document.fingerprint = self.fingerprint
        state.source_version, state.policy_hash = self.source.source_version, self.policy_hash
        state.create_time = self.source.created.text or state.create_time
        state.import_count += 1


class MergePlan:
    def __init__(
        self,
        conversation_import: ConversationImport,
        base: ConversationHead,
        policy: RedactionPolicy,
        stored_messages: Mapping[str, Message],
        max_trace_numbers: Mapping[str, int],
    ) -> None:
        """`base` is under `policy`. `stored_messages` has the pending messages that exist, and their parents, by id."""
        self.conversation_import, self._base, self._policy = conversation_import, base, policy
        self._stored_messages, self._max_trace_numbers = dict(stored_messages), dict(max_trace_numbers)
        self.commit = Commit(base, is_atomic=False)
        self._state = self.commit.head.import_state = copy(get_import_state(base))
        self.statistics = MigrationStatistics.from_document(conversation_import.statistics.to_document())
        self.pending_messages = conversation_import.pending_messages
        self._commit_bytes = 0
        self._messages_by_seq: dict[int, Message] = {}

    def build_commit(self, source_info: SourceInfo) -> bool:
        """Return False if there is nothing to store."""
        head = self.commit.head
        has_memory_conflict = self._merge_memory(self.conversation_import.memory)
        merged_count = 0
        while merged_count < len(self.pending_messages) and self._commit_bytes < _TARGET_COMMIT_BYTES:
            message = self.pending_messages[merged_count]
            merged_count += 1
            try:
                self._merge_message(message)
            except SkipDocumentError as skip:
                self.statistics.record_skip("messages", message.id, skip)
        self.pending_messages = self.pending_messages[merged_count:]
        for seq in self._messages_by_seq.keys() & head.get_latest_seqs(1):
            head.update_preview(self._messages_by_seq[seq])
        self._state.source_name = source_info.name
        if self.conversation_import.is_fully_read and not self.pending_messages:
            self.statistics.add(CounterName.MODIFIED_IN_TARGET, "conversations", has_memory_conflict)
            self._finalize_import(source_info)
        if not self._commit_bytes and (self._state, head.updated_time) == (
            self._base.import_state,
            self._base.updated_time,
        ):
            return False
        self._state.commit_count += 1
        return True

    def _redact_document(self, document: LegacyMemory | LegacyMessage) -> RedactedDocument:
        content = self._policy.redact_content(document.content)
        encoded = orjson.dumps([self._base.incarnation, document.id, content])
        if len(encoded) > _MAX_CONTENT_BYTES:
            raise SkipDocumentError(
                SkipReason.TOO_LARGE, "the content is too large to store once it is escaped and redacted"
            )
        return RedactedDocument(
            document, content, self._policy.hash, len(encoded), hashlib.sha256(encoded).hexdigest()[:24]
        )

    def _merge_memory(self, memory: LegacyMemory) -> bool:
        """Return True if the memory was edited in both the source and the target, whose edit is kept."""
        head, redacted = self.commit.head, self._redact_document(memory)
        is_different = redacted.differs_from(head)
        if is_different and not head.edit_count:
            head.merge_content(redacted.content, redacted.content, MEMORY_FIELDS)
            redacted.record_import(head, self._state)
        updated_ms = memory.updated.milliseconds
        head.updated_time = updated_ms if is_unmodified(self._base) else max(updated_ms, head.updated_time)
        if memory.updated.text:
            self._state.updated_time, self._state.updated_ms = memory.updated.text, updated_ms
        return is_different and head.edit_count > 0

    def _merge_message(self, message: LegacyMessage) -> None:
        stored = self._stored_messages.get(message.id)
        if stored is None:
            self._add_message(message)
        elif (redacted := self._redact_document(message)).differs_from(stored):
            if stored.edit_count or stored.retracted_time or stored.destroyed_time:
                self.statistics.add(CounterName.MODIFIED_IN_TARGET, "messages")
            else:
                updated = replace(stored, content=redacted.content, stored_content=None, policy_hash=self._policy.hash)
                self._track_write(self.commit.put_document(updated), redacted)
        self.statistics.add(CounterName.COPIED, "messages")

    def _add_message(self, message: LegacyMessage) -> None:
        parent = self._stored_messages.get(message.parent_id or "")
        if parent and parent.destroyed_time:
            raise SkipDocumentError(SkipReason.DELETED_IN_TARGET)
        redacted = self._redact_document(message)
        if (parent_id := message.parent_id) is None:
            added = self.commit.add_message(redacted.content)
        else:
            max_number = max(self._max_trace_numbers.get(parent_id, 0), message.trace_number)
            self._max_trace_numbers[parent_id] = max_number
            try:
                added = self.commit.add_trace(redacted.content, parent_id, parent, message.trace_number, max_number)
            except BadRequestError as error:
                raise SkipDocumentError(SkipReason.INVALID, error.reason) from None
            added.retracted_time = parent.retracted_time if parent else None
        added.id, added.created_time = message.id, message.created.milliseconds
        self._stored_messages[message.id] = added
        self._state.imported_count += 1
        self._track_write(added, redacted)

    def _track_write(self, message: Message, redacted: RedactedDocument) -> None:
        message.import_state = copy(message.import_state) or ImportState()
        redacted.record_import(message, message.import_state)
        self._commit_bytes += redacted.size + _MESSAGE_OVERHEAD_BYTES + sum(map(len, message.ancestor_ids))
        if message.seq:
            self._messages_by_seq[message.seq] = message

    def _finalize_import(self, source_info: SourceInfo) -> None:
        statistics, state = self.statistics, self._state
        statistics.add(CounterName.COPIED, "conversations")
        copied_count = statistics.get_count(CounterName.COPIED, "messages")
        missing_count = max(0, state.imported_count - copied_count)
        statistics.add(CounterName.MISSING_FROM_SOURCE, "messages", missing_count)
        # Only the index that a message came from can show that it was deleted; another may never have had it.
        if not missing_count:
            state.source_generation = source_info.generation
        is_complete = (
            copied_count + sum(statistics.get_skip_counts("messages").values()) == self.conversation_import.size
        )
        state.change_hash = self.conversation_import.change_hash if is_complete else None
        state.statistics = statistics.to_document()
