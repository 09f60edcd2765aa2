"""Conversation ids for chats without one: `chat-GROUP-NUMBER-COUNT-FINGERPRINT`.

GROUP is a hash of the first message, which narrows the stored conversations that can be an earlier import of a chat.
FINGERPRINT covers the COUNT messages that the chat had when first imported, so it identifies the chat even if those
messages are later destroyed or were never stored. Stored ids may end at NUMBER.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from threadkeep.cli.importer.fingerprints import FINGERPRINT_PATTERN, Fingerprinter
from threadkeep.cli.importer.parser import Chat
from threadkeep.client import Threadkeep
from threadkeep.client.batches import split_into_batches

DEFAULT_GROUP = "x"
"""For a chat whose first message is missing or redacted: an unkeyed hash would confirm a guess at a redacted value."""

_GENERATED_ID = re.compile(rf"chat-([0-9a-f]{{12}}|x)-([1-9][0-9]*)(?:-([0-9]+)-({FINGERPRINT_PATTERN}))?")


class GeneratedId(NamedTuple):
    text: str
    group: str
    number: int
    message_count: int
    has_fingerprint: bool

    def matches_chat(self, chat: Chat, fingerprinter: Fingerprinter) -> bool:
        """Whether the fingerprint proves that `chat` starts with the messages that this id was generated for."""
        messages = chat.messages[: self.message_count]
        return self.has_fingerprint and self.text == _format_id(self.group, self.number, messages, fingerprinter)


def parse_generated_ids(conversation_ids: Iterable[str]) -> list[GeneratedId]:
    """Return the ids that have the generated form, sorted by number."""
    matches = filter(None, map(_GENERATED_ID.fullmatch, conversation_ids))
    ids = (GeneratedId(match[0], match[1], int(match[2]), int(match[3] or 0), bool(match[4])) for match in matches)
    return sorted(ids, key=lambda generated: (generated.number, generated.text))


def compute_group(chat: Chat) -> str:
    text = _get_first_text(chat)
    return DEFAULT_GROUP if text is None else hashlib.sha256(text.encode()).hexdigest()[:12]


def generate_ids(
    client: Threadkeep, chats: Sequence[Chat], used_ids: Iterable[str], fingerprinter: Fingerprinter
) -> dict[Chat, str]:
    """Deterministic, so that concurrent imports of one file write to the same conversations."""
    used_numbers = {(generated.group, generated.number) for generated in parse_generated_ids(used_ids)}
    counters: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    ids = {}
    for chat, is_redacted in zip(chats, _detect_redacted_first_texts(client, chats), strict=True):
        group = DEFAULT_GROUP if is_redacted else compute_group(chat)
        number = next(number for number in counters[group] if (group, number) not in used_numbers)
        ids[chat] = _format_id(group, number, chat.messages, fingerprinter)
    return ids


def _format_id(group: str, number: int, messages: Sequence[object], fingerprinter: Fingerprinter) -> str:
    prefix = f"chat-{group}-{number}-{len(messages)}"
    return f"{prefix}-{fingerprinter.compute_fingerprint(prefix, messages)}"


def _get_first_text(chat: Chat) -> str | None:
    """Skips the system prompt, which every chat in a file may share."""
    for message in chat.messages:
        if message["role"] not in ("system", "developer"):
            content = message.get("content")
            return content if isinstance(content, str) else json.dumps(content, sort_keys=True, ensure_ascii=False)
    return None


def _detect_redacted_first_texts(client: Threadkeep, chats: Sequence[Chat]) -> Iterator[bool]:
    for batch in split_into_batches({"text": _get_first_text(chat) or ""} for chat in chats):
        yield from (bool(result["spans"]) for result in client.redact(entry["text"] for entry in batch))
