"""Finds the conversation that a memory belongs in, or the reason why it must have none."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from threadkeep.models.base import is_name
from threadkeep.models.migration import MigrationSettings, Owner
from threadkeep.server.domain.commit import Commit, create_empty_head
from threadkeep.server.domain.deletion_marker import build_marker_id
from threadkeep.server.domain.head import ConversationHead, HeadImportState, Tombstone, build_head_id
from threadkeep.server.errors import IndexNotFoundError
from threadkeep.server.migration.legacy_documents import LegacyMemory, LegacyMessage
from threadkeep.server.migration.owner_names import normalize_name
from threadkeep.server.migration.statistics import MigrationStatistics, SkipDocumentError, SkipReason
from threadkeep.server.services.context import Application
from threadkeep.server.storage.conversation_store import retry_on_conflict


@dataclass
class ConversationImport:
    """The state of one memory's import."""

    memory: LegacyMemory
    owner: Owner
    size: int
    """The number of messages that the source reports for the memory."""
    change_hash: str | None
    """The hash of the memory and its messages, before any was read."""
    allowed_org_generation: str | None
    """The generation of the owner's org that an operator allowed a copy into, after an erasure."""
    head: ConversationHead | None = None
    tombstone: Tombstone | None = None
    """The tombstone that a new head must replace."""
    skip: SkipDocumentError | None = None
    pending_messages: list[LegacyMessage] = field(default_factory=list)
    is_fully_read: bool = False
    statistics: MigrationStatistics = field(default_factory=MigrationStatistics)
    """The statistics of the messages that are no longer pending."""

    @property
    def head_id(self) -> str:
        return build_head_id(self.owner.user, self.memory.id)

    @property
    def active_head(self) -> ConversationHead:
        assert self.head
        return self.head


def resolve_owner(memory: LegacyMemory, settings: MigrationSettings, normalized_user_names: set[str]) -> Owner:
    if memory.owner is None:
        if settings.ownerless:
            return settings.ownerless
        raise SkipDocumentError(SkipReason.OWNERLESS)
    if settings.users and memory.owner in settings.users:
        return settings.users[memory.owner]
    if normalize_name(memory.owner) in normalized_user_names:
        detail = "its owner differs from a name in users only in letter case, white space or Unicode form"
        raise SkipDocumentError(SkipReason.UNMAPPED, detail)
    if settings.default_org and is_name(memory.owner):
        return Owner(org=settings.default_org, user=memory.owner)
    raise SkipDocumentError(SkipReason.UNMAPPED)


def list_target_orgs(settings: MigrationSettings) -> list[str]:
    owners = [*(settings.users or {}).values(), settings.ownerless]
    return sorted(
        {owner.org for owner in owners if owner} | ({settings.default_org} if settings.default_org else set())
    )


def group_by_org(imports: Sequence[ConversationImport]) -> dict[str, list[ConversationImport]]:
    groups: dict[str, list[ConversationImport]] = {}
    for conversation_import in imports:
        groups.setdefault(conversation_import.owner.org, []).append(conversation_import)
    return groups


def get_import_state(head: ConversationHead) -> HeadImportState:
    """`head` must be that of a migrated conversation."""
    assert head.import_state
    return head.import_state


def is_unmodified(head: ConversationHead) -> bool:
    """Whether every commit to the conversation has been the migration's."""
    return head.import_state is not None and head.import_state.commit_count == head.commit_count


def is_empty_import(head: ConversationHead) -> bool:
    """Whether the migration created this conversation and it has no later commit."""
    return head.import_state is not None and head.commit_count == 1


def load_target_heads(
    application: Application, org: str, imports: Sequence[ConversationImport], *, dry_run: bool
) -> None:
    """Set `head` on each import, and `skip` on those that must not be copied."""
    store = application.repositories.open_org(org).conversations
    # A run that crashed before flushing its outbox has left a head that marks its memory as imported.
    heads = store.get_heads([item.head_id for item in imports], for_update=not dry_run)
    for item, head in zip(imports, heads, strict=True):
        item.head, item.tombstone = (None, head) if isinstance(head, Tombstone) else (head, None)
        if item.head and not item.head.import_state:
            item.skip = SkipDocumentError(SkipReason.ID_TAKEN, "its owner already has a conversation with this id")
    _apply_deletion_markers(application, org, imports, dry_run=dry_run)


def _apply_deletion_markers(
    application: Application, org: str, imports: Sequence[ConversationImport], *, dry_run: bool
) -> None:
    """Call after reading the heads. A delete or erasure that has written no marker yet will find those heads."""
    org_marker_id = build_marker_id(org)
    user_marker_ids = [build_marker_id(org, item.owner.user) for item in imports]
    conversation_marker_ids = [build_marker_id(org, item.owner.user, item.memory.id) for item in imports]
    marker_ids = {org_marker_id, *user_marker_ids, *conversation_marker_ids}
    markers = application.repositories.deletion_markers.get_markers(list(marker_ids))
    org_marker, to_delete = markers.get(org_marker_id), []
    for item, user_marker_id, conversation_marker_id in zip(
        imports, user_marker_ids, conversation_marker_ids, strict=True
    ):
        is_org_erased = org_marker is not None and (
            org_marker.is_erasing or org_marker.get_org_generation(org) != item.allowed_org_generation
        )
        if is_org_erased or user_marker_id in markers:
            item.skip = SkipDocumentError(SkipReason.ERASED_IN_TARGET)
        elif conversation_marker_id in markers:
            item.skip = SkipDocumentError(SkipReason.DELETED_IN_TARGET)
        else:
            continue
        if item.head and is_empty_import(item.head):
            to_delete.append(item.head)
    if not dry_run:
        application.repositories.open_org(org).conversations.delete_unchanged(to_delete)


def ensure_target_heads(
    application: Application, org: str, imports: Sequence[ConversationImport], *, dry_run: bool
) -> None:
    """Give each import a `head`, or set its `skip`.

    A new conversation is stored empty, and the markers are then read again. So content only ever goes into a head that
    an erasure will find, however the two interleave and wherever this function crashes.
    """
    for _ in retry_on_conflict():
        load_target_heads(application, org, imports, dry_run=dry_run)
        imports = [item for item in imports if not (item.skip or item.head)]
        if not imports:
            return
        policy_hash = application.settings_provider.get_settings(org).policy.hash
        commits = [_build_empty_import(item, policy_hash) for item in imports]
        for item, commit in zip(imports, commits, strict=True):
            item.head = commit.head
        if dry_run:
            return
        try:
            if all(application.repositories.open_org(org).conversations.write_commits(commits)):
                _apply_deletion_markers(application, org, imports, dry_run=False)
                return
        except IndexNotFoundError:
            application.repositories.create_org_indices(org)


def _build_empty_import(item: ConversationImport, policy_hash: str) -> Commit:
    commit = Commit(create_empty_head(item.owner.user, item.memory.id, policy_hash, item.tombstone))
    commit.head.created_time = item.memory.created.milliseconds
    commit.head.updated_time = item.memory.updated.milliseconds
    commit.head.import_state = HeadImportState(commit_count=1)
    return commit
