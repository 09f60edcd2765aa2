"""Finds the conversation that an earlier import created for a chat."""

import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from threadkeep.cli.importer.diff import Overlap, find_overlap
from threadkeep.cli.importer.fingerprints import Fingerprinter
from threadkeep.cli.importer.ids import DEFAULT_GROUP, GeneratedId, compute_group
from threadkeep.cli.importer.origins import Origin
from threadkeep.cli.importer.parser import Chat
from threadkeep.cli.importer.writer import BatchWriter
from threadkeep.client import Conflict
from threadkeep.models.replies import Message

_LENGTH_COMPARISONS = (operator.eq, operator.lt, operator.gt)


class Target(NamedTuple):
    conversation_id: str
    imported_count: int | None = None
    """`None` if the conversation does not exist yet."""
    is_verified: bool = True


@dataclass(frozen=True)
class Matcher:
    writer: BatchWriter
    fingerprinter: Fingerprinter

    def match_explicit_id(self, chat: Chat, conversation_id: str, stored: Sequence[Message]) -> Target | None:
        """The id establishes identity, so only a contradiction returns `None`."""
        overlap = find_overlap(chat, conversation_id, stored, self.fingerprinter)
        if overlap is None or not self._replay_ambiguous_batches(chat, conversation_id, overlap):
            return None
        return Target(conversation_id, overlap.imported_count)

    def match_generated_ids(
        self, chats: Sequence[Chat], conversations: Mapping[GeneratedId, Sequence[Message]]
    ) -> dict[Chat, Target]:
        """Pair chats with conversations, one to one."""
        groups = {chat: compute_group(chat) for chat in chats}
        pending: dict[str, dict[Chat, None]] = defaultdict(dict, {DEFAULT_GROUP: dict.fromkeys(chats)})
        for chat, group in groups.items():
            pending[group][chat] = None
        lengths = {
            id: max(id.message_count, stored[-1]["seq"] if stored else 0) for id, stored in conversations.items()
        }

        targets = {}
        # Verified matches come first. Within them, equal lengths come first, so that a chat does not claim the
        # conversation of its own prefix; then shorter conversations, longest first; then longer conversations.
        for match, compare in product((self._match_verified, self._match_unverified), _LENGTH_COMPARISONS):
            for id in sorted(lengths, key=lambda id: -lengths[id] if compare is operator.lt else 0):
                for chat in pending[id.group]:
                    # An empty chat is a prefix of every chat, which is no evidence of identity.
                    if not compare(lengths[id], len(chat.messages)) or (lengths[id] and not chat.messages):
                        continue
                    if target := match(chat, id, conversations[id]):
                        targets[chat] = target
                        del lengths[id]
                        for group in {groups[chat], DEFAULT_GROUP}:
                            del pending[group][chat]
                        break
        return targets

    def _match_verified(self, chat: Chat, id: GeneratedId, stored: Sequence[Message]) -> Target | None:
        if not stored and not id.message_count and id.group == DEFAULT_GROUP and chat.messages:
            return None
        if (overlap := find_overlap(chat, id.text, stored, self.fingerprinter)) is None:
            return None
        unverified_indices = set(range(overlap.imported_count)) - overlap.verified_indices
        if id.has_fingerprint:
            # Once the initial messages are verified, a later one that was retracted or destroyed changes nothing.
            unverified_indices = {
                index for index in unverified_indices if index < id.message_count or index in overlap.ambiguous_indices
            }
            if unverified_indices or not stored:
                if not id.matches_chat(chat, self.fingerprinter):
                    return None
                unverified_indices -= set(range(id.message_count))
        return None if unverified_indices else Target(id.text, overlap.imported_count)

    def _match_unverified(self, chat: Chat, id: GeneratedId, stored: Sequence[Message]) -> Target | None:
        """Match a complete copy that no fingerprint can verify. Nothing is ever appended to such a match."""
        if id.has_fingerprint and id.group == DEFAULT_GROUP:
            return None
        overlap = find_overlap(chat, id.text, stored, self.fingerprinter)
        if overlap is None or overlap.imported_count < len(chat.messages):
            return None
        # Under another secret, tolerate only removed messages, which a duplicate would restore.
        if id.has_fingerprint and (overlap.ambiguous_indices or not overlap.has_other_secret):
            return None
        ends_inside_batch = any(origin.batch.stop > len(chat.messages) for origin in overlap.origins.values())
        if ends_inside_batch and overlap.ambiguous_indices:
            return None
        if not self._replay_ambiguous_batches(chat, id.text, overlap):
            return None
        return Target(id.text, overlap.imported_count, is_verified=False)

    def _replay_ambiguous_batches(self, chat: Chat, conversation_id: str, overlap: Overlap) -> bool:
        """Return whether the chat's messages redact to the stored ones, which only the service can tell.

        Resending a batch under its idempotency key stores nothing, and is a 409 unless it would be stored identically.
        """
        batches = {
            origin.batch: origin for index, origin in overlap.origins.items() if index in overlap.ambiguous_indices
        }
        for batch, origin in batches.items():
            if batch.stop > len(chat.messages) or (origin.fingerprint and not overlap.origins.keys() >= set(batch)):
                continue  # The original request cannot be reconstructed.
            try:
                origins = [overlap.origins.get(index, Origin(batch)) for index in batch]
                self.writer.send_batch(chat, conversation_id, origins)
            except Conflict:
                return False
        return True
