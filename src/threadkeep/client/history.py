"""One conversation as an agent's history, independent of any agent framework."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from threadkeep.client.batches import split_into_batches
from threadkeep.client.errors import ClientError, Conflict, NotFound
from threadkeep.client.sync_client import Threadkeep
from threadkeep.models.base import MAX_BATCH_MESSAGES, JsonObject
from threadkeep.models.replies import Message


@dataclass(frozen=True)
class ConversationHistory:
    """The first append creates the conversation. Until then, the history is empty."""

    client: Threadkeep
    conversation_id: str
    namespace: str | None = None
    agent: str | None = None

    def get_items[Item](self, convert: Callable[[Message], Iterable[Item]], limit: int | None = None) -> list[Item]:
        """Return the newest `limit` items, oldest first. `convert` maps a message to any number of items."""
        if limit is not None and limit <= 0:
            return []
        message_limit = limit
        while True:
            try:
                messages = list(self.client.messages(self.conversation_id, order="desc", limit=message_limit))
            except NotFound:
                return []
            items = [item for message in reversed(messages) for item in convert(message)]
            if limit is None or message_limit is None:
                return items
            if len(items) >= limit or len(messages) < message_limit:
                return items[-limit:]
            message_limit *= 2  # Some messages, such as destroyed ones, had no items.

    def append_messages(self, messages: Iterable[JsonObject]) -> list[str]:
        """Append any number of messages, and return their ids. If a batch fails, roll back the earlier batches."""
        message_ids: list[str] = []
        try:
            for batch in split_into_batches(messages):
                message_ids += self._append_batch(batch)
        except ClientError, TypeError, ValueError:
            with suppress(ClientError):
                self._rollback_batches(message_ids)
            raise
        return message_ids

    def pop_message(self) -> Message | None:
        """Retract the newest message and return it, or return `None` if the history is empty."""
        with suppress(NotFound):
            return next(iter(self.client.retract(self.conversation_id).get("messages", [])), None)
        return None

    def clear_messages(self) -> None:
        with suppress(NotFound):
            self.client.retract_all(self.conversation_id)

    def _append_batch(self, batch: list[JsonObject]) -> list[str]:
        with suppress(NotFound):
            return self.client.append_batch(self.conversation_id, batch)
        with suppress(Conflict):
            self.client.create_conversation(self.conversation_id, namespace=self.namespace, agent=self.agent)
        return self.client.append_batch(self.conversation_id, batch)

    def _rollback_batches(self, message_ids: list[str]) -> None:
        """Retract `message_ids`, unless another writer has appended since."""
        if not message_ids:
            return
        last_messages = self.client.last_messages(self.conversation_id, len(message_ids))
        if [message["id"] for message in last_messages] == message_ids:
            for remaining_count in range(len(message_ids), 0, -MAX_BATCH_MESSAGES):
                self.client.retract(self.conversation_id, min(remaining_count, MAX_BATCH_MESSAGES))
