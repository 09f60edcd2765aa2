"""Sends the messages of each chat that are not yet stored. The stored conversations are the only state between runs."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from itertools import batched, islice
from typing import Literal, NamedTuple

from threadkeep.cli.importer import ids
from threadkeep.cli.importer.fingerprints import Fingerprinter
from threadkeep.cli.importer.matcher import Matcher, Target
from threadkeep.cli.importer.origins import MAX_ORIGIN_BYTES
from threadkeep.cli.importer.parser import Chat
from threadkeep.cli.importer.writer import BatchWriter
from threadkeep.client import BadRequest, Conflict, NotFound, Threadkeep, TooLarge
from threadkeep.client.batches import MAX_BULK_BYTES, split_conversations, split_into_batches
from threadkeep.client.encoding import encode_json, omit_none
from threadkeep.models.base import MAX_PAGE_SIZE, MEMORY_PATH, JsonObject
from threadkeep.models.replies import Message

_CONFLICT_MESSAGE = "the conversation {} holds other messages: give this chat another id, or delete that conversation"
_UNVERIFIED_MESSAGE = (
    "skipped as a copy of the conversation {}, whose redacted or removed text cannot be compared: "
    "if this is a different chat, give it an id"
)


class Outcome(NamedTuple):
    chat: Chat
    state: Literal["created", "extended", "unchanged", "failed"]
    added_count: int = 0
    error: str | None = None
    warning: str | None = None


class _Creation(NamedTuple):
    """A new chat, as one item of a bulk creation."""

    chat: Chat
    target: Target
    body: JsonObject


def _group_creations(creations: Sequence[_Creation]) -> Iterator[list[_Creation]]:
    remaining = iter(creations)
    for bodies in split_conversations(creation.body for creation in creations):
        yield list(islice(remaining, len(bodies)))


class Uploader:
    def __init__(
        self,
        client: Threadkeep,
        fingerprinter: Fingerprinter,
        namespace: str | None = None,
        agent: str | None = None,
        max_workers: int = 4,
    ) -> None:
        self._client, self._fingerprinter, self._max_workers = client, fingerprinter, max_workers
        self._scope = omit_none(namespace=namespace, agent=agent)
        self._writer = BatchWriter(client, fingerprinter)
        self._matcher = Matcher(self._writer, fingerprinter)

    def upload_chats(self, chats: Sequence[Chat]) -> Iterator[Outcome]:
        """A chat that the service rejects does not affect the others. Any other error ends the run."""
        pool = ThreadPoolExecutor(self._max_workers)
        try:
            targets = self._resolve_chats_without_ids(chats, pool) | self._resolve_unused_ids(chats)
            creations = {chat: creation for chat in chats if (creation := self._plan_creation(chat, targets.get(chat)))}
            futures = [pool.submit(self._create_chats, group) for group in _group_creations([*creations.values()])]
            futures += [
                pool.submit(self._upload_separately, chat, targets.get(chat)) for chat in chats if chat not in creations
            ]
            for future in as_completed(futures):
                yield from future.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _plan_creation(self, chat: Chat, target: Target | None) -> _Creation | None:
        """`None` unless `chat` is new, is one batch, and fits one request."""
        if target is None or target.imported_count is not None:
            return None
        if len(list(split_into_batches(chat.messages, reserved_bytes=MAX_ORIGIN_BYTES))) > 1:
            return None
        body = self._build_conversation(chat, target.conversation_id)
        body |= self._writer.build_only_batch(chat, target.conversation_id)
        return _Creation(chat, target, body) if len(encode_json(body)) < MAX_BULK_BYTES else None

    def _create_chats(self, creations: Sequence[_Creation]) -> list[Outcome]:
        # Requests with ids are already idempotent. An idempotency key would only add a write.
        body = {"conversations": [creation.body for creation in creations]}
        response = self._client.request("POST", f"{MEMORY_PATH}/conversations/_bulk", json=body, repeatable=True)
        # Separate requests name the cause of an error, and complete what a concurrent import has begun.
        return [
            self._upload_chat(chat, target) if "error" in result else Outcome(chat, "created", len(chat.messages))
            for (chat, target, _), result in zip(creations, response["conversations"], strict=True)
        ]

    def _upload_separately(self, chat: Chat, target: Target | None) -> list[Outcome]:
        return [self._upload_chat(chat, target)]

    def _upload_chat(self, chat: Chat, target: Target | None) -> Outcome:
        conversation_id, added_count = target.conversation_id if target else str(chat.id), 0
        try:
            if (target := target or self._resolve_explicit_id(chat, conversation_id)) is None:
                return Outcome(chat, "failed", error=_CONFLICT_MESSAGE.format(conversation_id))
            if not target.is_verified:
                return Outcome(chat, "unchanged", warning=_UNVERIFIED_MESSAGE.format(conversation_id))
            if target.imported_count is None:
                self._create_conversation(chat, conversation_id)
            imported_count = target.imported_count or 0
            for batch in split_into_batches(chat.messages[imported_count:], reserved_bytes=MAX_ORIGIN_BYTES):
                start = imported_count + added_count
                self._writer.append_batch(chat, conversation_id, range(start, start + len(batch)))
                added_count += len(batch)
        except Conflict:
            return Outcome(chat, "failed", added_count, _CONFLICT_MESSAGE.format(conversation_id))
        except (BadRequest, NotFound, TooLarge) as error:
            return Outcome(chat, "failed", added_count, error.reason)
        if target.imported_count is None:
            return Outcome(chat, "created", added_count)
        return Outcome(chat, "extended" if added_count else "unchanged", added_count)

    def _fetch_messages(self, conversation_id: str) -> list[Message] | None:
        with suppress(NotFound):
            return list(self._client.messages(conversation_id))
        return None

    def _create_conversation(self, chat: Chat, conversation_id: str) -> None:
        # A request with an id is already idempotent. An idempotency key would only add a write.
        body = self._build_conversation(chat, conversation_id)
        self._client.request("POST", f"{MEMORY_PATH}/conversations", json=body, repeatable=True)

    def _build_conversation(self, chat: Chat, conversation_id: str) -> JsonObject:
        return {"scope": {"session": conversation_id, **self._scope}, **chat.fields}

    def _resolve_unused_ids(self, chats: Sequence[Chat]) -> dict[Chat, Target]:
        """Return a target for each chat whose explicit id names no conversation."""
        unused = {chat.id: chat for chat in chats if chat.id is not None}
        for id_batch in batched(list(unused), MAX_PAGE_SIZE, strict=False):
            query = {"terms": {"conversation_id": id_batch}}
            for conversation in self._client.search_conversations(query, sort=["created_time"]):
                unused.pop(conversation["conversation_id"], None)
        return {chat: Target(conversation_id) for conversation_id, chat in unused.items()}

    def _resolve_explicit_id(self, chat: Chat, conversation_id: str) -> Target | None:
        if (stored := self._fetch_messages(conversation_id)) is None:
            return Target(conversation_id)
        return self._matcher.match_explicit_id(chat, conversation_id, stored)

    def _resolve_chats_without_ids(self, all_chats: Sequence[Chat], pool: Executor) -> dict[Chat, Target]:
        chats = [chat for chat in all_chats if chat.id is None]
        if not chats:
            return {}
        explicit_ids = {chat.id for chat in all_chats if chat.id is not None}
        conversations = self._client.conversations(sort="created_time", order="asc")
        stored_ids = {conversation["conversation_id"] for conversation in conversations}
        groups = {ids.DEFAULT_GROUP, *map(ids.compute_group, chats)}
        candidates = [id for id in ids.parse_generated_ids(stored_ids - explicit_ids) if id.group in groups]
        fetched = zip(candidates, pool.map(self._fetch_messages, [id.text for id in candidates]), strict=True)
        targets = self._matcher.match_generated_ids(chats, {id: stored for id, stored in fetched if stored is not None})
        new_chats = [chat for chat in chats if chat not in targets]
        new_ids = ids.generate_ids(self._client, new_chats, stored_ids | explicit_ids, self._fingerprinter)
        return targets | {chat: Target(conversation_id) for chat, conversation_id in new_ids.items()}
