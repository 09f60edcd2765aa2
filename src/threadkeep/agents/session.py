"""The SDK's `Session` protocol, over one conversation."""

import asyncio
import copy
import threading
from collections.abc import Callable, Mapping
from typing import Any, cast

from agents import TResponseInputItem
from agents.memory import SessionSettings, await_session_mutation, coerce_session_settings, resolve_session_limit

from threadkeep.agents.items import convert_to_items, convert_to_message, replace_redacted_call_ids
from threadkeep.client import Threadkeep
from threadkeep.client.history import ConversationHistory
from threadkeep.models.base import JsonObject

_MAX_CACHED_ITEMS = 200


class _RedactedItem(dict[str, Any]):
    """An item as it is stored, which the runner still recognises as the one that it sent.

    Before a rollback the runner compares the session's tail with what it added, and aborts if they differ. It takes
    an item's fingerprint from `model_dump` where there is one, and the model's input from the dictionary.
    """

    sent_item: JsonObject

    def model_dump(self, **_: object) -> JsonObject:
        return copy.deepcopy(self.sent_item)


class ThreadkeepSession:
    """`Runner.run(agent, text, session=ThreadkeepSession("chat-42", client))`. First use creates the conversation."""

    def __init__(
        self,
        session_id: str,
        client: Threadkeep | None = None,
        *,
        namespace: str | None = None,
        agent: str | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = None if session_settings is None else coerce_session_settings(session_settings)
        self._history = ConversationHistory(client or Threadkeep(), session_id, namespace, agent)
        self._sent_items: dict[str, JsonObject] = {}
        self._mutation_lock = threading.Lock()

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Return the newest `limit` items, oldest first."""
        limit = resolve_session_limit(limit, self.session_settings)
        items = await asyncio.to_thread(self._history.get_items, self._restore_items, limit)
        replace_redacted_call_ids(items)
        return cast(list[TResponseInputItem], items)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        copies = cast(list[JsonObject], copy.deepcopy(items))
        await self._run_mutation(lambda: self._append_items(copies))

    async def pop_item(self) -> TResponseInputItem | None:
        """Retract the newest item. Auditors can still read it."""
        return cast(TResponseInputItem | None, await self._run_mutation(self._retract_item))

    async def clear_session(self) -> None:
        """Retract every item. To destroy them, delete the conversation."""
        await self._run_mutation(self._history.clear_messages)

    async def _run_mutation[Result](self, mutate: Callable[[], Result]) -> Result:
        def run_with_lock() -> Result:
            with self._mutation_lock:
                return mutate()

        # A thread cannot be cancelled, so a cancelled caller must wait until the write has finished.
        return await await_session_mutation(asyncio.to_thread(run_with_lock))

    def _restore_items(self, message: Mapping[str, Any]) -> list[JsonObject]:
        items, sent_item = convert_to_items(message), self._sent_items.get(message["id"])
        if sent_item is None or len(items) != 1 or items == [sent_item]:
            return items
        redacted_item = _RedactedItem(items[0])
        redacted_item.sent_item = sent_item
        return [redacted_item]

    def _append_items(self, items: list[JsonObject]) -> None:
        message_ids = self._history.append_messages(map(convert_to_message, items))
        cached_items = [*self._sent_items.items()][-_MAX_CACHED_ITEMS:]
        self._sent_items = dict([*cached_items, *zip(message_ids, items, strict=True)])

    def _retract_item(self) -> JsonObject | None:
        while message := self._history.pop_message():
            if items := self._restore_items(message):
                # An `input` and its `response` are two items in one message.
                self._append_items(items[:-1])
                return items[-1]
        return None
