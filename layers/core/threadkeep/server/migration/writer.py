"""Commits the pending messages of a batch of imports, and plans again after a version conflict."""

from collections.abc import Sequence

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.message import Message
from threadkeep.server.migration.legacy_documents import LegacyMessage
from threadkeep.server.migration.merge_planner import MergePlan
from threadkeep.server.migration.source import SourceInfo
from threadkeep.server.migration.statistics import SkipDocumentError
from threadkeep.server.migration.target_resolver import (
    ConversationImport,
    ensure_target_heads,
    group_by_org,
    is_empty_import,
)
from threadkeep.server.redaction.memoized_policy import MemoizedPolicy
from threadkeep.server.services.context import Application
from threadkeep.server.storage.conversation_store import retry_on_conflict
from threadkeep.server.storage.message_reader import MessageReader


def parse_messages(conversation_import: ConversationImport, hits: Sequence[JsonObject]) -> None:
    """Set `pending_messages` to the valid ones of `hits`, in order."""
    conversation_import.pending_messages = []
    for hit in hits:
        try:
            conversation_import.pending_messages.append(LegacyMessage.from_hit(hit))
        except SkipDocumentError as skip:
            conversation_import.statistics.record_skip("messages", hit["_id"], skip)
    conversation_import.pending_messages.sort(key=lambda message: message.sort_key)


def write_imports(
    application: Application, imports: Sequence[ConversationImport], source_info: SourceInfo, *, dry_run: bool
) -> None:
    for org, unfinished in group_by_org(imports).items():
        for _ in retry_on_conflict():
            conflicted: list[ConversationImport] = []
            while unfinished:
                unfinished, rejected = _commit_batch(application, org, unfinished, source_info, dry_run)
                conflicted += rejected
            if not (unfinished := conflicted):
                break


def _commit_batch(
    application: Application, org: str, imports: Sequence[ConversationImport], source_info: SourceInfo, dry_run: bool
) -> tuple[list[ConversationImport], list[ConversationImport]]:
    """Write one commit per import. Return the imports with pending messages, and those with a version conflict."""
    storage = application.repositories.open_org(org)
    ensure_target_heads(application, org, imports, dry_run=dry_run)
    imports = [item for item in imports if not item.skip]
    stored_messages = _load_stored_messages(storage.messages, imports)
    policy = application.settings_provider.get_settings(org).policy
    memoized_policy = MemoizedPolicy(policy)
    heads = storage.policy_updater.iterate_masked_heads([item.active_head for item in imports], policy)
    plans, to_commit = [], []
    for item, head in zip(imports, heads, strict=True):
        parent_ids = [*{message.parent_id for message in item.pending_messages if message.parent_id}]
        max_trace_numbers = storage.messages.get_max_trace_numbers(head, parent_ids) if head.trace_count else {}
        plan = MergePlan(item, head, memoized_policy, stored_messages[head.incarnation], max_trace_numbers)
        try:
            to_commit += [plan] if plan.build_commit(source_info) and not dry_run else []
            plans.append(plan)
        except SkipDocumentError as skip:
            item.skip = skip
            if is_empty_import(head) and not dry_run:
                storage.conversations.delete_unchanged([head])
    # Redacting a page takes long enough for a concurrent change of settings to be acknowledged.
    if application.settings_provider.get_settings(org).policy.hash != policy.hash:
        return [], [plan.conversation_import for plan in plans]
    results = storage.conversations.write_commits([plan.commit for plan in to_commit])
    rejected = [plan for plan, is_applied in zip(to_commit, results, strict=True) if not is_applied]
    unfinished = []
    for plan in plans:
        if plan not in rejected:
            item = plan.conversation_import
            item.statistics, item.pending_messages = plan.statistics, plan.pending_messages
            unfinished += [item] if item.pending_messages else []
    return unfinished, [plan.conversation_import for plan in rejected]


def _load_stored_messages(
    reader: MessageReader, imports: Sequence[ConversationImport]
) -> dict[str, dict[str, Message]]:
    """By incarnation and id, and without their content: the pending messages that are already stored, and parents."""
    stored: dict[str, dict[str, Message]] = {item.active_head.incarnation: {} for item in imports}
    non_empty = [item for item in imports if item.active_head.last_seq or item.active_head.trace_count]
    heads = {item.active_head.incarnation: item.active_head for item in non_empty}
    pending = [message for item in non_empty for message in item.pending_messages]
    message_ids = {id for message in pending for id in (message.id, message.parent_id) if id}
    for messages in reader.scan_metadata(heads, list(message_ids)):
        for message in messages:
            stored[message.incarnation][message.id] = heads[message.incarnation].apply_deferred_updates(message)
    return stored
