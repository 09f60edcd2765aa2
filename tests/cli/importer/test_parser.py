import io

import pytest

from threadkeep.cli.importer.parser import parse_chats

MESSAGE = '{"role": "user", "content": "Hé\u2028\x85"}'
VALID_LINE = f'{{"id": 7, "messages": [{MESSAGE}]}}'


def parse_text(data):
    return parse_chats(io.BytesIO(data if isinstance(data, bytes) else data.encode()))


@pytest.mark.parametrize(
    "text",
    [VALID_LINE, f"\ufeff{VALID_LINE}\r\n", f"\n  \n{VALID_LINE} \n\n", f"\r{VALID_LINE}\r", f"\n\ufeff{VALID_LINE}"],
)
def test_line_endings_boms_and_blank_lines_change_nothing(text):
    (chat,), errors = parse_text(text)
    assert (chat.id, chat.messages, errors) == ("7", [{"role": "user", "content": "Hé\u2028\x85"}], {})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [', "not one whole JSON object"),
        ("[]", "not a chat"),
        ('{"mesages": []}', "not a chat"),
        (f'{{"messages": [{MESSAGE}, {{"content": "x"}}]}}', "message 2: must be an object with a role"),
        ('{"messages": [{"role": 1, "content": "x"}]}', "message 1: its role"),
        ('{"messages": [{"role": "user"}]}', "message 1: has no content"),
        ('{"messages": [{"role": "user", "content": NaN}]}', "NaN"),
        ('{"messages": [{"role": "user", "content": "\\ud800"}]}', "surrogate"),
        ('{"messages": [], "messages": []}', "duplicate key"),
        ('{"id": "a/b", "messages": []}', "id: must hold no '/'"),
        ('{"id": true, "messages": []}', "id: "),
        ('{"id": "7", "messages": [{"role": "user", "content": "other"}]}', "line 1 has the same id"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param(f'{{"messages": [{{"role": "u", "content": "{"é" * 600_000}"}}]}}', "1 MiB", id="large"),
        (VALID_LINE.encode("latin-1", "ignore"), "save the file as UTF-8"),
    ],
)
def test_an_invalid_record_is_named_by_its_line(line, cause):
    _, errors = parse_text(f"{VALID_LINE}\r\n\n".encode() + (line if isinstance(line, bytes) else line.encode()))
    assert list(errors) == [3]
    assert cause in errors[3]


def test_an_indented_json_file_gets_one_message():
    _, errors = parse_text(f"[\n  {VALID_LINE},\n  {VALID_LINE}\n]")
    assert list(errors) == [1]
    assert "not JSON Lines" in errors[1]


def test_a_chat_written_again_as_it_grew_counts_once():
    (chat,), _ = parse_text(f'{VALID_LINE}\n{{"id": "7", "messages": [{MESSAGE}, {MESSAGE}]}}\n{VALID_LINE}')
    assert (chat.line, len(chat.messages)) == (2, 2)
