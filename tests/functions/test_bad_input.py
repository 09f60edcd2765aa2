import gzip
import json

import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path

MESSAGES_PATH = f"{conversation_path('c')}/messages"
MIB = 1 << 20


def build_nested_message(depth):
    """A message whose JSON is `depth` deep in all."""
    return b'{"content":' + b"[" * (depth - 1) + b"1" + b"]" * (depth - 1) + b"}"


@pytest.fixture(scope="module")
def writer(shared_org):
    writer = shared_org.create_user()
    writer.create_conversation("c")
    return writer


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"input": "private', 400, "not valid JSON"),
        (b'{"input": "private"} trailing', 400, "not valid JSON"),
        (b'["private"]', 400, "JSON object"),
        (b"", 400, "needs some content"),
        (b'{"input": "", "additional_info": {}}', 400, "needs some content"),
        (b'{"role": "user"}', 400, "needs some content"),
        (b'{"input": ["private"]}', 400, "input: "),
        (b'{"input": "a", "additional_info": "private"}', 400, "additional_info: "),
        (b'{"input": "a", "trace_number": "1", "parent_interaction_id": "p"}', 400, "trace_number: "),
        (b'{"input": "a", "respnose": "private"}', 400, "respnose: unknown field"),
        (b'{"input": "a", "scope": {"session": "another"}}', 400, "session"),
        (b'{"input": "private", "input": "b"}', 400, "duplicate key"),
        (b'{"input": "private \\ud800"}', 400, "lone surrogate"),
        (b'{"content": {"\\udfff": "private"}}', 400, "lone surrogate"),
        (b'{"input": "private \xff"}', 400, "UTF-8"),
        (b'{"content": NaN}', 400, "number"),
        (b'{"content": 1e999}', 400, "number"),
        (b'{"content": ' + b"9" * 5000 + b"}", 400, "number"),
        (build_nested_message(65), 400, "64 deep"),
        (build_nested_message(500_000), 400, "64 deep"),
        (json.dumps({"input": "a" * MIB, "origin": "b"}).encode(), 413, "1 MiB"),
        (b" " * (3 * MIB) + b"{}", 413, "2.5 MiB"),
        (gzip.compress(b" " * (50 * MIB)), 413, "2.5 MiB"),
        (gzip.compress(b'{"input": "private"}')[:-4], 400, "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_rejected_with_its_cause_and_stores_nothing(writer, body, status, cause):
    reason = assert_error(writer.post(MESSAGES_PATH, content=body), status)
    assert cause in reason and "private" not in reason
    assert writer.get_message_page("c")["total"] == 0


@pytest.mark.parametrize(
    "body",
    [
        b'\xef\xbb\xbf{"input": "\xc3\xa9"}',
        b'\r\n{\r\n "input": "\\u00e9"\r\n}\r\n',
        gzip.compress('{"input":"é"}'.encode()),
    ],
)
def test_a_bom_crlf_or_gzip_body_is_parsed_the_same(ann, body):
    ann.create_conversation("c")
    assert_success(
        ann.post(f"{MESSAGES_PATH}/", content=body, headers={"CONTENT-TYPE": "application/x-www-form-urlencoded"})
    )
    assert ann.list_messages("c")[0]["input"] == "é"


def test_input_at_the_limits_is_accepted(ann):
    ann.create_conversation("c")
    assert_success(ann.post(MESSAGES_PATH, content=build_nested_message(64)))
    assert len(ann.get_message(ann.append("c", input="\n" * MIB))["input"]) == MIB


@pytest.mark.parametrize(
    "query", ["size=-1", "size=ten", "size=1.5", "from=", "order=up", "namepsace=a", "user=a&user=b"]
)
def test_a_bad_query_parameter_is_named(writer, query):
    assert query.split("=")[0] in assert_error(writer.get(f"{MEMORY_PATH}/conversations?{query}"), 400)


def test_unknown_routes_and_wrong_methods_get_the_envelope(writer):
    for path in (
        "/nowhere",
        f"{MEMORY_PATH}/conversations/c/other",
        "/_plugins/_ml/memory_containers/x",
        "/_plugins/_ml/memory/a/b",
    ):
        assert_error(writer.get(path), 404)
    for method, path, allowed in [
        ("PATCH", MESSAGES_PATH, "GET, POST"),
        ("DELETE", f"{MEMORY_PATH}/conversations/_search", "POST"),
    ]:
        response = writer.request(method, path)
        assert_error(response, 405)
        assert response.headers["Allow"] == allowed
    assert "UTF-8" in assert_error(writer.get(f"{MEMORY_PATH}/conversations/%ff"), 400)
