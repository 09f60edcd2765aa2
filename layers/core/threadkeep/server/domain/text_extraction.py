"""Extracts the human-readable text from a message's `content`, in any vendor's format."""

import json
import re
from typing import Any

_STRUCTURAL_KEYS = frozenset(
    {"type", "id", "role", "status", "index", "detail", "format", "media_type", "mime_type", "mimeType"}
    | {"call_id", "tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "file_id", "item_id"}
    | {"cache_control", "logprobs", "provider_data", "start_index", "end_index"}
    | {"signature", "thought_signature", "thoughtSignature", "encrypted_content", "encrypted_index"}
)
# These keys hold a tool's own data, where `id` or `status` is what someone will search for.
_TOOL_DATA_KEYS = frozenset({"arguments", "args", "input", "output", "result", "response", "json"})
_BLOCK_MARKER_KEYS = frozenset({"type", "role", "call_id", "tool_call_id", "toolUseId", "toolCallId"})
_CONTENT_BLOCK_TYPES = ("text", "input_text", "output_text", "image", "input_image", "input_file")
_BLOB = re.compile(
    r"data:[\w.+/;=-]{0,100};base64,.*|(?:[A-Za-z0-9+/_-]{60,}+={0,2}(?:\r?\n)?)++\S{0,60}\s*", re.DOTALL
)
_MIN_BLOB_LENGTH = 200


def extract_text(content: Any) -> str:
    """One line for each readable value, in order, without block types, call ids, base64 or encrypted data."""
    if isinstance(content, str):
        return content
    lines: list[str] = []
    stack: list[tuple[str, Any, bool]] = [("", content, False)]
    while stack:
        key, value, is_tool_data = stack.pop()
        if isinstance(value, dict):
            stack.extend(reversed(_list_readable_members(value, is_tool_data)))
        elif isinstance(value, list):
            stack.extend((key, item, is_tool_data) for item in reversed(value))
        elif isinstance(value, str):
            if value and (key == "text" or not _is_blob(value)):
                lines.append(value)
        elif value is not None and not isinstance(value, bool):
            lines.append(str(value))
    return "\n".join(lines)


def _list_readable_members(members: dict[str, Any], is_tool_data: bool) -> list[tuple[str, Any, bool]]:
    kind = members.get("type")
    if kind == "redacted_thinking":
        return []
    is_block = kind in _CONTENT_BLOCK_TYPES if is_tool_data else not _BLOCK_MARKER_KEYS.isdisjoint(members)
    return [
        (key, _decode_embedded_json(value), True) if key in _TOOL_DATA_KEYS else (key, value, is_tool_data)
        for key, value in members.items()
        if not (is_block and key in _STRUCTURAL_KEYS) and not (key == "data" and kind == "base64")
    ]


def _decode_embedded_json(value: Any) -> Any:
    """Arguments often come as JSON in a string, whose escapes would join adjacent words."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return json.loads(value, parse_int=str, parse_float=str)
        except ValueError, RecursionError:
            return value
    return value


def _is_blob(text: str) -> bool:
    return (len(text) >= _MIN_BLOB_LENGTH or text.startswith("data:")) and _BLOB.fullmatch(text) is not None
