"""Formats a conversation as human-readable lines."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from threadkeep.cli.terminal import format_count, format_json, format_timestamp

if TYPE_CHECKING:
    from threadkeep.models.replies import Conversation, Message

Traces = Mapping[str, list["Message"]]
"""By parent id, in order."""

_INDENT = "    "
_MAX_INDENT_DEPTH = 8
# Prevents a line of content from imitating the heading of another message.
_GUTTER = "│ "


def format_lines(conversation: Conversation, messages: Iterable[Message], traces: Traces) -> Iterator[str]:
    yield "  ".join(filter(None, [conversation["conversation_id"], conversation.get("name")]))
    message_count = format_count(conversation["message_count"], "message")
    yield f"{message_count}, updated {format_timestamp(conversation['updated_time'])}"
    for message in messages:
        yield ""
        for depth, node in [(0, message), *walk_traces(message, traces)]:
            indent = _INDENT * min(depth, _MAX_INDENT_DEPTH)
            yield indent + _format_heading(node)
            for label, text in extract_parts(node):
                for line in (f"{label}: {text}" if label else text).replace("\r\n", "\n").split("\n"):
                    yield f"{indent}{_GUTTER}{line}".rstrip(" ")


def walk_traces(message: Message, traces: Traces) -> Iterator[tuple[int, Message]]:
    """Yield the traces of `message` depth first, each with its depth."""
    pending = [(0, message)]
    while pending:
        depth, parent = pending.pop()
        if depth:
            yield depth, parent
        pending += [(depth + 1, trace) for trace in reversed(traces.get(parent["id"], []))]


def get_speaker(message: Message) -> str:
    return message.get("role") or message.get("origin") or ""


def _format_heading(message: Message) -> str:
    number = f"#{message['seq']}" if "seq" in message else f"trace {message.get('trace_number')}"
    states = [state for state in ("retracted", "destroyed") if f"{state}_time" in message]
    return "  ".join(filter(None, [number, get_speaker(message), format_timestamp(message["created_time"]), *states]))


def extract_parts(message: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each label and its text. The label of plain content is empty."""
    yield from _format_content(message.get("content"))
    for field in ("input", "prompt_template", "response"):
        if field in message:
            yield field, message[field]
    for name, value in message.get("additional_info", {}).items():
        yield from _format_content(value) if name == "tool_calls" else [(name, format_value(value))]


def _format_content(content: Any) -> Iterator[tuple[str, str]]:
    """Format the common vendors' content blocks as text, and anything else as JSON."""
    match content:
        case None:
            pass
        case list() if all(isinstance(block, dict) for block in content):
            for block in content:
                yield from _format_content(block)
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            yield "", text
        case {"role": str(), "content": inner}:
            yield from _format_content(inner)
        case (
            {"function": {"name": str(name), "arguments": arguments}}
            | {"type": "function_call", "name": str(name), "arguments": arguments}
            | {"type": "tool_use", "name": str(name), "input": arguments}
        ):
            yield "calls", f"{name}({format_value(arguments)})"
        case {"type": "function_call_output", "output": result} | {"type": "tool_result", "content": result}:
            yield "result", format_value(result)
        case _:
            yield "", format_value(content)


def format_value(value: Any) -> str:
    return value if isinstance(value, str) else format_json(value)
