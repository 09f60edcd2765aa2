"""Compares a chat with the messages of a stored conversation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from threadkeep.cli.importer.fingerprints import Fingerprinter
from threadkeep.cli.importer.origins import Origin
from threadkeep.cli.importer.parser import Chat
from threadkeep.models.replies import Message

# Inside JSON text, a redacted number gains quotes, and a redacted key may be numbered.
_PLACEHOLDER = re.compile(r'"?<[A-Z][A-Z0-9_]*>(?:_[0-9]+)?"?')


@dataclass
class Overlap:
    """The prefix of a chat that a conversation does not contradict. Indices are those of the chat's messages."""

    imported_count: int = 0
    """The length of the prefix, including messages that were since retracted or destroyed."""
    verified_indices: set[int] = field(default_factory=set)
    """The stored message is equal to the chat's, or has its fingerprint."""
    ambiguous_indices: set[int] = field(default_factory=set)
    """The stored message could be the chat's after redaction, but has no fingerprint under this secret."""
    origins: dict[int, Origin] = field(default_factory=dict)
    has_other_secret: bool = False


def find_overlap(
    chat: Chat, conversation_id: str, stored: Sequence[Message], fingerprinter: Fingerprinter
) -> Overlap | None:
    """Return `None` if a stored message differs from the chat's."""
    overlap = Overlap()
    for message in stored:
        index, origin = message["seq"] - 1, Origin.from_stored(message)
        overlap.imported_count = min(
            len(chat.messages), max(overlap.imported_count, origin.batch.stop if origin else index + 1)
        )
        if index >= len(chat.messages):
            break
        if "destroyed_time" in message:
            continue
        sent = chat.messages[index]
        content = {name: value for name, value in message.items() if name in ("role", "content", "additional_info")}
        expected = None
        if origin:
            overlap.origins[index] = origin
            if origin.fingerprint:
                expected = Origin.for_message(fingerprinter, conversation_id, origin.batch, index, sent)
        has_same_secret = bool(origin and expected and origin.secret_id == expected.secret_id)
        overlap.has_other_secret |= expected is not None and not has_same_secret
        if content == sent or (has_same_secret and origin == expected):
            overlap.verified_indices.add(index)
        elif not has_same_secret and _could_be_redacted(content, sent):
            overlap.ambiguous_indices.add(index)
        else:
            return None
    return overlap


def _could_be_redacted(stored: Any, sent: Any) -> bool:
    if stored == sent:
        return True
    if isinstance(stored, str) and isinstance(sent, str | int | float):
        return _matches_around_placeholders(stored, str(sent))
    if isinstance(stored, list) and isinstance(sent, list):
        return len(stored) == len(sent) and all(map(_could_be_redacted, stored, sent, strict=False))
    if isinstance(stored, Mapping) and isinstance(sent, Mapping):
        return len(stored) == len(sent) and all(
            _could_be_redacted(value, sent[key]) if key in sent else _PLACEHOLDER.search(key)
            for key, value in stored.items()
        )
    return False


def _matches_around_placeholders(stored: str, sent: str) -> bool:
    first, *others = _PLACEHOLDER.split(stored)
    if not others or not sent.startswith(first):
        return False
    position = len(first)
    for literal in others[:-1]:
        if (position := sent.find(literal, position)) < 0:
            return False
        position += len(literal)
    return sent.endswith(others[-1], position)
