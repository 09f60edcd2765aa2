"""One atomic change to one conversation: a new head, and the documents in its outbox."""

import secrets
from copy import copy

from threadkeep.server.deadlines import get_time_ms
from threadkeep.server.domain.content import Content
from threadkeep.server.domain.head import ConversationHead, Tombstone, build_head_id, create_incarnation
from threadkeep.server.domain.key_filter import KeyFilter
from threadkeep.server.domain.message import (
    AppendResult,
    IdempotencyRecord,
    Message,
    OutboxDocument,
    RetractionResult,
    TraceCounter,
    build_idempotency_record_id,
    build_message_id,
    build_trace_counter_id,
)
from threadkeep.server.domain.outbox import Outbox, OutboxEntry
from threadkeep.server.errors import BadRequestError

MAX_TRACE_DEPTH = 64
# A head lists its last few commits, so that a writer whose response was lost can look for its own.
RECENT_COMMIT_COUNT = 8


def create_empty_head(
    user: str, conversation_id: str, policy_hash: str, replacing: Tombstone | None
) -> ConversationHead:
    """Return a conversation that is not stored yet. It inherits only the purge that `replacing` has not finished."""
    return ConversationHead(
        document_id=build_head_id(user, conversation_id),
        user=user,
        conversation_id=conversation_id,
        incarnation=create_incarnation(),
        created_time=0,
        updated_time=0,
        policy_hash=policy_hash,
        key_filter=KeyFilter(),
        incarnations_to_purge=replacing.incarnations_to_purge if replacing else (),
        pending_since=replacing.pending_since if replacing else None,
        version=replacing.version if replacing else None,
    )


class Commit:
    """Callers change `head` and add documents. Nothing is stored until `ConversationStore` writes the commit."""

    def __init__(self, base: ConversationHead, *, is_atomic: bool = True) -> None:
        """With `is_atomic` false, a search may see some of the commit's messages before the others."""
        now = get_time_ms()
        self.base = base
        self.id = secrets.token_hex(8)
        # Never earlier than the last change, whatever this machine's clock says.
        self.time = max(now, base.updated_time + 1)
        self.is_atomic = is_atomic
        self.head = head = copy(base)
        head.commit_count += 1
        # Not the commit's number: a snapshot can restore a head that is behind its messages, and new ones must win.
        head.external_version = max(now, base.external_version + 1)
        head.recent_commit_ids = (*base.recent_commit_ids, self.id)[-RECENT_COMMIT_COUNT:]
        self.documents: dict[str, OutboxDocument] = {}

    def put_document[Document: OutboxDocument](self, document: Document) -> Document:
        self.documents[document.document_id] = document
        return document

    def add_message(self, content: Content) -> Message:
        """`content` must be redacted under the head's policy."""
        head = self.head
        head.last_seq += 1
        head.message_count += 1
        message = self._create_message(build_message_id(head.incarnation, head.last_seq), content, head.last_seq)
        message.seq = head.last_seq
        return self.put_document(message)

    def add_trace(
        self, content: Content, parent_id: str, parent: Message | None, trace_number: int, max_trace_number: int
    ) -> Message:
        """`max_trace_number` is the highest under that parent, this one included. A legacy trace can lack a parent."""
        ancestor_ids = (*(parent.ancestor_ids if parent else ()), parent_id)
        if len(ancestor_ids) > MAX_TRACE_DEPTH:
            raise BadRequestError(f"parent_interaction_id: traces nest at most {MAX_TRACE_DEPTH} deep")
        head = self.head
        head.trace_count += 1
        document_id = build_message_id(head.incarnation, head.trace_count, is_trace=True)
        trace = self.put_document(self._create_message(document_id, content, parent.root_seq if parent else 0))
        trace.parent_id, trace.trace_number, trace.ancestor_ids = parent_id, trace_number, ancestor_ids
        counter = TraceCounter(
            document_id=build_trace_counter_id(head.incarnation, parent_id),
            user=head.user,
            head_id=head.document_id,
            incarnation=head.incarnation,
            commit_number=head.commit_count,
            commit_id=self.id,
            trace_number=max_trace_number,
        )
        self.put_document(counter)
        return trace

    def add_idempotency_record(self, idempotency_key: str, result: AppendResult | RetractionResult) -> None:
        head = self.head
        record = IdempotencyRecord(
            document_id=build_idempotency_record_id(head.incarnation, idempotency_key),
            user=head.user,
            head_id=head.document_id,
            incarnation=head.incarnation,
            commit_number=head.commit_count,
            commit_id=self.id,
            policy_hash=head.policy_hash,
            result=result,
        )
        self.put_document(record)
        head.key_filter = head.key_filter and head.key_filter.add_record(record.document_id)

    def build_outbox(self, *, is_deferred: bool) -> Outbox:
        """An outbox with only this commit's documents."""
        entries = tuple(OutboxEntry(document, self.head.external_version) for document in self.documents.values())
        is_batch = self.is_atomic and sum(isinstance(entry.document, Message) for entry in entries) > 1
        return Outbox(entries, (self.head.commit_count,) if is_batch else (), is_deferred)

    def _create_message(self, document_id: str, content: Content, root_seq: int) -> Message:
        head = self.head
        return Message(
            document_id=document_id,
            id=document_id,
            user=head.user,
            conversation_id=head.conversation_id,
            incarnation=head.incarnation,
            namespace=head.namespace,
            agent=head.agent,
            head_id=head.document_id,
            commit_number=head.commit_count,
            commit_id=self.id,
            created_time=self.time,
            root_seq=root_seq,
            content=content,
            policy_hash=head.policy_hash,
        )
