"""Converts an item of the SDK to a message, whose `content` it becomes, and back."""

import re
from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import count
from typing import Any

from threadkeep.models.base import JsonObject

_PLACEHOLDER = re.compile(r"<[A-Z][A-Z0-9_]*>")


def convert_to_message(item: Mapping[str, Any]) -> JsonObject:
    return {"role": item.get("role") or item.get("type") or "item", "content": dict(item)}


def convert_to_items(message: Mapping[str, Any]) -> list[JsonObject]:
    """A message that something else wrote becomes plain turns, and a destroyed one nothing."""
    content = message.get("content")
    if isinstance(content, dict):
        item = _omit_redacted(content, "id", "encrypted_content")
        if isinstance(provider_data := item.get("provider_data"), dict):
            item["provider_data"] = _omit_redacted(provider_data, "thought_signature")
        return [] if item.get("type") == "item_reference" and "id" not in item else [item]
    turns = [
        (message.get("role", "user"), content),
        ("user", message.get("input")),
        ("assistant", message.get("response")),
    ]
    return [{"role": role, "content": text} for role, text in turns if text]


def replace_redacted_call_ids(items: list[JsonObject]) -> None:
    """Give each call whose `call_id` was redacted, and its output, a unique one.

    Calls with the same placeholder are paired with outputs in order, from the newest: a limit can omit the oldest
    calls, and an abandoned call has no output.
    """
    used_ids = {str(item.get("call_id")) for item in items}
    new_ids = (call_id for number in count(1) if (call_id := f"call_redacted_{number}") not in used_ids)
    unpaired_outputs: defaultdict[str, deque[list[JsonObject]]] = defaultdict(deque)
    pairs: list[list[JsonObject]] = []
    for item in reversed(items):
        if not _is_redacted(item.get("call_id")):
            continue
        outputs = unpaired_outputs[item["call_id"]]
        if str(item.get("type")).endswith("_output"):
            pairs.append([item])
            outputs.append(pairs[-1])
        elif outputs:
            outputs.popleft().append(item)
        else:
            pairs.append([item])
    # Numbered from the oldest, so that a later turn changes no id in the provider's prompt cache.
    for pair, call_id in zip(reversed(pairs), new_ids, strict=False):
        for item in pair:
            item["call_id"] = call_id


def _omit_redacted(values: JsonObject, *keys: str) -> JsonObject:
    """A provider rejects a placeholder in any of `keys`."""
    return {key: value for key, value in values.items() if not (key in keys and _is_redacted(value))}


def _is_redacted(value: object) -> bool:
    return isinstance(value, str) and _PLACEHOLDER.search(value) is not None
