"""Sends one batch of a chat's messages, idempotently."""

from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.cli.importer.fingerprints import Fingerprinter
from threadkeep.cli.importer.origins import Origin
from threadkeep.cli.importer.parser import Chat
from threadkeep.client import Conflict, Threadkeep
from threadkeep.models.base import JsonObject


@dataclass(frozen=True)
class BatchWriter:
    client: Threadkeep
    fingerprinter: Fingerprinter

    def append_batch(self, chat: Chat, conversation_id: str, batch: range) -> None:
        try:
            self.send_batch(chat, conversation_id, self._build_origins(chat, conversation_id, batch))
        except Conflict:
            # The key is in use, so this stores nothing. It succeeds if the batch was stored without fingerprints
            # and has since been retracted.
            self.send_batch(chat, conversation_id, [Origin(batch)] * len(batch))

    def send_batch(self, chat: Chat, conversation_id: str, origins: Sequence[Origin]) -> None:
        key = _build_idempotency_key(origins[0].batch)
        self.client.append_batch(conversation_id, _build_messages(chat, origins), idempotency_key=key)

    def build_only_batch(self, chat: Chat, conversation_id: str) -> JsonObject:
        """Return the fields that make a bulk creation store all of `chat` as `append_batch` would."""
        batch = range(len(chat.messages))
        messages = _build_messages(chat, self._build_origins(chat, conversation_id, batch))
        return {"messages": messages, "idempotency_key": _build_idempotency_key(batch)}

    def _build_origins(self, chat: Chat, conversation_id: str, batch: range) -> list[Origin]:
        return [
            Origin.for_message(self.fingerprinter, conversation_id, batch, index, chat.messages[index])
            for index in batch
        ]


def _build_messages(chat: Chat, origins: Sequence[Origin]) -> list[JsonObject]:
    return [chat.messages[origin.batch[offset]] | {"origin": str(origin)} for offset, origin in enumerate(origins)]


def _build_idempotency_key(batch: range) -> str:
    # It depends on the index alone, so two runs cannot both write there, whatever their content.
    return f"import:{batch.start}"
