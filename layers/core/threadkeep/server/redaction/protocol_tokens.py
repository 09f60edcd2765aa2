"""Recognizes a model provider's ids, signatures and encrypted content, which it rejects if one character changes."""

from threadkeep.server.redaction.lazy_pattern import compile_lazily

_ID_LABELS = frozenset(
    {"id", "call_id", "approval_request_id", "container_id", "tool_call_id", "tool_calls_id", "tool_use_id"}
)
_BLOB_LABELS = frozenset({"encrypted_content", "thought_signature", "signature"})
_ID = compile_lazily(
    r"(?:msg|rs|fc|fco|call|toolu|srvtoolu|ws|fs|ci|ig|cu|ctc|sh|lsh|apc|cmp|cntr|mcp|mcpl|mcpr)_"
    r"((?=.*[a-f])[0-9a-f]{24,}|(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9]{20,})"
)
# The OpenAI Agents SDK joins several signatures with line breaks.
_BLOB_LINE = compile_lazily(r"(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/_-]{40,}={0,2}")


def find_token_start(label: str, text: str) -> int | None:
    """Return the offset of the random part of `text`, or None unless it is a token under the JSON key `label`."""
    if label in _ID_LABELS and (match := _ID.fullmatch(text)):
        return match.start(1)
    if label in _BLOB_LABELS and all(map(_BLOB_LINE.fullmatch, text.split("\n"))):
        return 0
    return None
