"""Upcasts `additional_info.agents_sdk_opaque`, which format 1 messages of `ThreadkeepSession` have.

It holds an item's ids, signature and encrypted content as JSON in Braille cells, which redaction cannot read.
"""

import json
from dataclasses import replace

from threadkeep.models.base import JsonObject
from threadkeep.models.strict_json import dump_json, load_json
from threadkeep.server.domain.content import Content
from threadkeep.server.domain.message import Message
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.redaction.protocol_tokens import find_token_start

OPAQUE_KEY = "agents_sdk_opaque"

_ASCII_BY_CELL = {0x2800 + code: code for code in range(128)}
_ITEM_KEYS = ("id", "call_id", "approval_request_id", "container_id", "encrypted_content")
_EMPTY_POLICY_HASH = RedactionPolicy(frozenset()).hash
# Equals no policy's hash, so the restored values are masked before a caller reads or searches them.
_UNKNOWN_POLICY_HASH = "unknown"


def upcast_opaque_values(message: Message) -> Message:
    """Return `message` without `OPAQUE_KEY`. If a policy has redacted it, only tokens move to its `content` field."""
    if OPAQUE_KEY not in message.unmasked_content.get("additional_info", ""):
        return message
    tokens_only = message.policy_hash != _EMPTY_POLICY_HASH
    unmasked = upcast_content(message.unmasked_content, tokens_only=tokens_only)
    if unmasked == message.unmasked_content:
        return message
    upcast = replace(message, policy_hash=_UNKNOWN_POLICY_HASH)
    upcast.set_content(unmasked, upcast_content(message.content, tokens_only=tokens_only))
    return upcast


def upcast_content(content: Content, *, tokens_only: bool) -> Content:
    """Move the values of `OPAQUE_KEY` to the `content` field. With `tokens_only`, drop those that are not tokens."""
    text = content.get("additional_info", "")
    if OPAQUE_KEY not in text or OPAQUE_KEY not in (additional_info := load_json(text)):
        return content
    values = {
        key: value
        for key, value in _decode_values(additional_info.pop(OPAQUE_KEY)).items()
        if isinstance(value, str) and (not tokens_only or find_token_start(key, value) is not None)
    }
    upcast = content | {"additional_info": dump_json(additional_info)}
    if not additional_info:
        del upcast["additional_info"]
    if isinstance(item := load_json(content.get("content", "null")), dict):
        item |= {key: values[key] for key in _ITEM_KEYS if key in values}
        if "thought_signature" in values and isinstance(item.get("provider_data"), dict):
            item["provider_data"]["thought_signature"] = values["thought_signature"]
        upcast["content"] = dump_json(item)
    return upcast


def _decode_values(cells: object) -> JsonObject:
    try:
        values = json.loads(str(cells).translate(_ASCII_BY_CELL))
        # An escape can spell half of a surrogate pair, which could not be stored.
        json.dumps(values, ensure_ascii=False).encode()
    except ValueError, RecursionError:  # A custom pattern can have replaced any cell.
        return {}
    return values if isinstance(values, dict) else {}
