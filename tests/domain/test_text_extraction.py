import base64

import pytest

from threadkeep.server.domain.text_extraction import extract_text

BLOB = base64.b64encode(bytes(range(256)) * 2).decode()


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("plain words", "plain words"),
        (None, ""),
        (42, "42"),
        ([{"type": "text", "text": "one", "cache_control": {"type": "ephemeral"}}, "two"], "one\ntwo"),
        ([{"type": "text", "text": "a" * 300}], "a" * 300),
        ({"type": "tool_use", "id": "toolu_1", "name": "find", "input": {"id": 7, "type": "gift"}}, "find\n7\ngift"),
        ({"type": "tool_result", "tool_use_id": "toolu_1", "content": [{"type": "text", "text": "found"}]}, "found"),
        (
            {
                "id": "call_1",
                "type": "function",
                "function": {"name": "say", "arguments": '{"a": "caf\\u00e9\\nau lait"}'},
            },
            "say\ncafé\nau lait",
        ),
        ({"type": "function_call_output", "call_id": "call_1", "output": "{not json"}, "{not json"),
        ({"type": "function_call_output", "call_id": "c", "output": [{"type": "input_text", "text": "ok"}]}, "ok"),
        ({"type": "reasoning", "id": "rs_1", "encrypted_content": "gAAA", "summary": [{"text": "hmm"}]}, "hmm"),
        (
            [{"type": "thinking", "thinking": "so", "signature": "Eo"}, {"type": "redacted_thinking", "data": "Em"}],
            "so",
        ),
        ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBO"}}, ""),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBO"}}, ""),
        (
            {"file": BLOB, "wrapped": base64.encodebytes(bytes(300)).decode(), "id": "A-17", "status": "late"},
            "A-17\nlate",
        ),
        ({"type": ["odd"], "note": "kept"}, "kept"),
    ],
)
def test_only_what_a_person_would_read_is_kept(content, text):
    assert extract_text(content) == text
