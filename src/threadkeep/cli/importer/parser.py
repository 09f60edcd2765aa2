"""Parses a file of chats, and validates it against the API's rules before anything is sent."""

import io
import json
from dataclasses import dataclass
from typing import IO, Any

from pydantic import TypeAdapter, ValidationError

from threadkeep.cli.importer.origins import MAX_ORIGIN_BYTES
from threadkeep.client.encoding import encode_json
from threadkeep.models.base import MAX_CONTENT_BYTES, NAME_RULE, ConversationId, JsonObject, is_name
from threadkeep.models.strict_json import InvalidJsonError, parse_json

_ID_ADAPTER = TypeAdapter[str](ConversationId)


@dataclass(frozen=True, eq=False)
class Chat:
    line: int
    id: str | None
    fields: JsonObject
    """The fields of its conversation."""
    messages: list[JsonObject]
    """In the API's request format."""


def parse_chats(source: IO[bytes]) -> tuple[list[Chat], dict[int, str]]:
    """Return the chats, and the error of each invalid line by line number."""
    chats: dict[str | int, Chat] = {}
    errors: dict[int, str] = {}
    for number, line in enumerate(io.TextIOWrapper(source, "utf-8-sig", "surrogateescape"), 1):
        if not chats and line.strip() in ("[", "{"):
            return [], {number: "this is JSON, not JSON Lines: put each chat on one line, as `jq -c` does"}
        try:
            if line.strip():
                chat = _parse_chat(number, _parse_line(line))
                key = number if chat.id is None else chat.id
                chats[key] = _select_longer(chats[key], chat) if key in chats else chat
        except ValueError as error:
            errors[number] = str(error)
    return list(chats.values()), errors


def _parse_line(line: str) -> Any:
    try:
        return parse_json(line.strip().encode())
    except UnicodeEncodeError:
        raise ValueError("not UTF-8 text: save the file as UTF-8") from None
    except InvalidJsonError as error:
        if isinstance(cause := error.__context__, json.JSONDecodeError):
            raise ValueError(f"not one whole JSON object ({cause.msg}: column {cause.colno})") from None
        raise


def _parse_chat(line: int, record: Any) -> Chat:
    if not isinstance(record, dict) or not isinstance(record.get("messages"), list):
        raise ValueError('not a chat: each line must be like {"messages": [{"role": "user", "content": "Hi"}]}')
    messages = [
        _parse_message(f"message {number}", message) for number, message in enumerate(record.pop("messages"), 1)
    ]
    chat_id = _parse_id(record.pop("id", None))
    name_key = next((key for key in ("name", "title") if isinstance(record.get(key), str)), None)
    fields = {"name": record.pop(name_key)} if name_key else {}
    fields |= {"additional_info": record} if record else {}
    _check_size("the keys besides messages", fields)
    return Chat(line, chat_id, fields, messages)


def _parse_id(value: Any) -> str | None:
    try:
        return None if value is None else _ID_ADAPTER.validate_python(str(value) if type(value) is int else value)
    except ValidationError as error:
        raise ValueError(f"id: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def _parse_message(path: str, record: Any) -> JsonObject:
    if not isinstance(record, dict) or "role" not in record:
        raise ValueError(f"{path}: must be an object with a role")
    if not is_name(record["role"]):
        raise ValueError(f"{path}: its role {NAME_RULE}")
    message = {key: record.pop(key) for key in ("role", "content") if key in record}
    message |= {"additional_info": record} if record else {}
    if len(message) == 1:
        raise ValueError(f"{path}: has no content")
    _check_size(path, message)
    return message


def _check_size(path: str, fields: JsonObject) -> None:
    if sum(len(encode_json(value)) for value in fields.values()) + MAX_ORIGIN_BYTES > MAX_CONTENT_BYTES:
        raise ValueError(f"{path}: over the limit of 1 MiB")


def _select_longer(earlier: Chat, later: Chat) -> Chat:
    """A log may repeat a chat each time that it grows."""
    if any(first != second for first, second in zip(earlier.messages, later.messages, strict=False)):
        raise ValueError(f"id: line {earlier.line} has the same id, and other messages")
    return later if len(later.messages) >= len(earlier.messages) else earlier
