import json
import re
from unittest.mock import ANY

import pytest
from opensearchpy import NotFoundError, OpenSearch, OpenSearchWarning

from tests.functions.test_concurrency import run_simultaneously
from tests.support.api import assert_error, assert_success

LEGACY_PATH = "/_plugins/_ml/memory"
MATCH_ALL = {"query": {"match_all": {}}}


class IsoTime:
    def __eq__(self, text):
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", text))


ANY_TIME = IsoTime()


@pytest.fixture
def memory(ann):
    body = {"name": "Trip", "application_type": "chat", "additional_info": {"a": "1", "n": {"x": 1, "y": [1, 2]}}}
    return assert_success(ann.post(f"{LEGACY_PATH}/", json=body))["memory_id"]


def add_message(caller, memory, **fields):
    return assert_success(caller.post(f"{LEGACY_PATH}/{memory}/messages", json=fields))["message_id"]


def test_a_memory_has_exactly_the_legacy_keys(ann, memory):
    response = ann.get(f"{LEGACY_PATH}/{memory}")
    info = {"a": "1", "n": {"x": 1, "y": [1, 2]}}
    expected = {
        "memory_id": memory,
        "create_time": ANY_TIME,
        "updated_time": ANY_TIME,
        "name": "Trip",
        "user": ann.name,
    }
    assert list(assert_success(response).items()) == list((expected | {"additional_info": info}).items())
    assert "deprecated" in response.headers["Warning"]
    assert assert_success(ann.get(LEGACY_PATH)) == {"memories": [response.json()]}
    assert ann.get_conversation(memory)["application_type"] == "chat"


@pytest.mark.parametrize("body", [b"", b"{}", b"[]", b'{"name": null}', b'{"additional_info": {"a": "b"}, "zzz": 1}'])
def test_a_memory_without_a_name_ignores_its_other_fields(ann, body):
    memory = assert_success(ann.post(LEGACY_PATH, content=body))["memory_id"]
    returned = assert_success(ann.get(f"{LEGACY_PATH}/{memory}"))
    assert returned["name"] == "" and "additional_info" not in returned


def test_an_update_merges_metadata_and_cannot_change_the_owner(ann, memory):
    changes = {"additional_info": {"b": 2, "n": {"y": [3]}, "a": None}, "user": "mallory", "application_type": "q"}
    assert assert_success(ann.put(f"{LEGACY_PATH}/{memory}", json=changes)) == {
        "_index": ".plugins-ml-memory-meta",
        "_id": memory,
        "_version": 2,
        "result": "updated",
        "forced_refresh": True,
        "_shards": {"total": 1, "successful": 1, "failed": 0},
        "_seq_no": ANY,
        "_primary_term": 1,
    }
    returned = assert_success(ann.get(f"{LEGACY_PATH}/{memory}"))
    assert (returned["user"], returned["name"]) == (ann.name, "Trip")
    assert returned["additional_info"] == {"a": None, "b": 2, "n": {"x": 1, "y": [3]}}
    assert ann.get_conversation(memory)["application_type"] == "chat"


def test_a_number_as_a_name_leaves_the_memory_readable(ann, memory):
    assert_success(ann.put(f"{LEGACY_PATH}/{memory}", json={"name": 5}))
    assert [returned["name"] for returned in assert_success(ann.get(LEGACY_PATH))["memories"]] == ["5"]


def test_an_update_does_not_restore_a_deleted_memory(ann, memory):
    assert assert_success(ann.delete(f"{LEGACY_PATH}/{memory}")) == {"success": True}
    assert (
        assert_error(ann.put(f"{LEGACY_PATH}/{memory}", json={"name": "back"}), 404) == f"Memory [{memory}] not found"
    )
    assert assert_success(ann.get(LEGACY_PATH)) == {"memories": []}


def test_messages_follow_the_legacy_rules(ann, memory):
    info = {"n": 1, "b": True, "list": ["a", 2], "none": None}
    first = add_message(ann, memory, input=5, response=" ", origin=None, additional_info=info, zzz=1)
    assert assert_success(ann.get(f"{LEGACY_PATH}/message/{first}")) == {
        "memory_id": memory,
        "message_id": first,
        "create_time": ANY_TIME,
        "input": "5",
        "additional_info": {"n": "1", "b": "true", "list": ["a", 2], "none": None},
    }
    not_a_trace = add_message(ann, memory, input="a", parent_message_id=first, additional_info="free text")
    assert ann.get_message(not_a_trace).items() >= {"seq": 2, "additional_info": {"value": "free text"}}.items()
    assert "trace_number" in ann.get_message(
        add_message(ann, memory, input="a", parent_message_id="unknown", trace_number=-1)
    )


def test_two_identical_traces_are_both_kept_until_their_memory_is_deleted(shared_org, ann, memory):
    parent = add_message(ann, memory, input="q")
    trace_ids = [add_message(ann, memory, input="step", parent_message_id=parent, trace_number=1) for _ in range(2)]
    traces = assert_success(ann.get(f"{LEGACY_PATH}/message/{parent}/traces"))["traces"]
    assert [(t["message_id"], t["parent_message_id"], t["trace_number"]) for t in traces] == [
        (t, parent, 1) for t in trace_ids
    ]
    assert_success(ann.delete(f"{LEGACY_PATH}/{memory}"))
    assert shared_org.read_documents({"term": {"user": ann.name}}) == []


def test_a_message_edit_changes_only_response_and_metadata(ann, memory):
    message = add_message(ann, memory, input="q", additional_info={"a": "1"})
    before = assert_success(ann.get(f"{LEGACY_PATH}/{memory}"))
    result = assert_success(
        ann.put(
            f"{LEGACY_PATH}/message/{message}", json={"response": "later", "input": "x", "additional_info": {"b": [1]}}
        )
    )
    assert (result["_index"], result["_id"], result["_version"]) == (".plugins-ml-memory-message", message, 2)
    edited = {"input": "q", "response": "later", "additional_info": {"a": "1", "b": [1]}}
    assert ann.list_messages(memory)[0].items() >= edited.items()
    assert ann.search({"match": {"response": "later"}})["total"] == 1
    assert assert_success(ann.get(f"{LEGACY_PATH}/{memory}")) == before
    assert ann.get_conversation(memory)["preview"] == "later"


def test_concurrent_edits_are_all_applied(ann, memory):
    message = add_message(ann, memory, input="q")
    run_simultaneously(
        *(
            lambda n=n: assert_success(ann.put(f"{LEGACY_PATH}/message/{message}", json={"additional_info": {n: 1}}))
            for n in "abcdef"
        )
    )
    assert sorted(ann.get_message(message)["additional_info"]) == list("abcdef")


def test_after_parallel_appends_the_memory_is_no_older_than_its_newest_message(ann, memory):
    run_simultaneously(*[lambda: add_message(ann, memory, input="a")] * 20)
    listed = assert_success(ann.get(f"{LEGACY_PATH}/{memory}/messages", params={"max_results": 100}))["messages"]
    assert len(listed) == 20
    assert assert_success(ann.get(f"{LEGACY_PATH}/{memory}"))["updated_time"] >= max(
        message["create_time"] for message in listed
    )


def test_a_full_page_always_has_a_next_token(ann, memory):
    ann.append_batch(memory, [{"input": str(n)} for n in range(20)])
    pages = [
        assert_success(ann.get(f"{LEGACY_PATH}/{memory}/messages/", params=params))
        for params in ({}, {"next_token": 10}, {"next_token": 20})
    ]
    assert [(len(page["messages"]), page.get("next_token")) for page in pages] == [(10, 10), (10, 20), (0, None)]


def test_chat_messages_show_as_input_and_response(ann):
    ann.create_conversation("chat")
    ann.append_batch("chat", [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": [{"text": "Hello"}]}])
    first, second = assert_success(ann.get(f"{LEGACY_PATH}/chat/messages"))["messages"]
    assert (first["input"], second["response"]) == ("Hi", "Hello")


def test_searches_accept_and_return_legacy_field_names(ann, memory):
    parent = add_message(ann, memory, input="first")
    trace = add_message(ann, memory, input="step", parent_message_id=parent, trace_number=1)
    body = {"query": {"multi_match": {"query": "trip", "fields": ["name"]}}, "sort": [{"create_time": "desc"}]}
    found = assert_success(ann.request("GET", f"{LEGACY_PATH}/_search", json=body))
    source = {
        "create_time": ANY_TIME,
        "updated_time": ANY_TIME,
        "name": "Trip",
        "user": ann.name,
        "application_type": "chat",
    }
    hit = {"_index": ".plugins-ml-memory-meta", "_id": memory, "_version": 3, "_seq_no": ANY, "_primary_term": 1}
    assert found == {
        "took": ANY,
        "timed_out": False,
        "_shards": {"total": 1, "successful": 1, "skipped": 0, "failed": 0},
        "hits": {
            "total": {"value": 1, "relation": "eq"},
            "max_score": None,
            "hits": [hit | {"_score": None, "_source": source | {"additional_info": ANY}, "sort": [ANY]}],
        },
    }

    def search_hits(**body):
        return assert_success(ann.post(f"{LEGACY_PATH}/{memory}/_search", json=MATCH_ALL | body))["hits"]["hits"]

    assert [hit["_id"] for hit in search_hits(query={"term": {"parent_message_id": parent}})] == [trace]
    (first,) = search_hits(size=1, sort=[{"create_time": "asc"}, {"_id": "asc"}])
    null_trace_fields = {"parent_message_id": None, "trace_number": None}
    assert first["_source"] == {"memory_id": memory, "create_time": ANY_TIME, "input": "first", **null_trace_fields}
    rest = search_hits(sort=[{"create_time": "asc"}, {"_id": "asc"}], search_after=first["sort"], _source=["input"])
    assert [hit["_source"] for hit in rest] == [{"input": "step"}]


def test_a_search_before_any_index_exists_is_empty(org):
    assert assert_success(org.create_user().post(f"{LEGACY_PATH}/_search", json=MATCH_ALL))["hits"]["hits"] == []


@pytest.mark.parametrize(
    ("filter_path", "expected"),
    [
        ("memories.name", {"memories": [{"name": "Trip"}]}),
        ("**.x,memories.na*", {"memories": [{"name": "Trip", "additional_info": {"n": {"x": 1}}}]}),
        ("memories.additional_info,-**.n", {"memories": [{"additional_info": {"a": "1"}}]}),
        ("-memories", {}),
        ("nothing", {}),
    ],
)
def test_filter_path_keeps_and_drops_parts_of_the_response(ann, memory, filter_path, expected):
    assert assert_success(ann.get(LEGACY_PATH, params={"filter_path": filter_path})) == expected


def test_pretty_and_source_work(ann, memory):
    params = {"source": json.dumps(MATCH_ALL), "source_content_type": "application/json", "pretty": ""}
    response = ann.get(f"{LEGACY_PATH}/_search", params=params)
    assert assert_success(response)["hits"]["total"]["value"] == 1 and "\n  " in response.text


@pytest.mark.parametrize(
    ("method", "path", "body", "error_type", "reason"),
    [
        ("POST", "/M/messages", None, "parse_exception", "request body is required"),
        ("POST", "/M/messages", {"input": " "}, "illegal_argument_exception", "At least one of the following"),
        ("POST", "/M/messages", {"input": ["a"]}, "illegal_argument_exception", "input"),
        ("POST", "/M/messages", {"input": "a", "trace_number": "2"}, "illegal_argument_exception", "Integer value"),
        ("POST", "/M/messages", [], "parsing_exception", "Failed to parse object"),
        ("POST", "/M/messages?foo=1", {"input": "a"}, "illegal_argument_exception", "unrecognized parameter: [foo]"),
        ("POST", "", {"name": 5}, "parse_exception", "name"),
        ("PUT", "/M", None, "parse_exception", "Failed to update conversation: Request body is empty"),
        ("PUT", "/M", {"name": None}, "mapper_parsing_exception", "name"),
        ("PUT", "/M", {"additional_info": "s"}, "mapper_parsing_exception", "additional_info"),
        ("GET", "?max_results=0", None, "action_request_validation_exception", "Can't list 0 or negative"),
        ("GET", "?max_results=abc", None, "number_format_exception", 'For input string: "abc"'),
        ("GET", "?max_results=10001", None, "search_phase_execution_exception", "10000"),
        (
            "GET",
            "/M/messages?max_results=0&next_token=-1",
            None,
            "action_request_validation_exception",
            ";2: The start",
        ),
        ("POST", "/_search", {}, "illegal_argument_exception", "inner bool query clause cannot be null"),
        ("POST", "/_search", {"query": {"zzz": {}}}, "parsing_exception", "unknown query [zzz]"),
        ("POST", "/_search", MATCH_ALL | {"aggs": {}}, ANY, "aggs"),
    ],
)
def test_bad_requests_get_the_legacy_errors_and_change_nothing(ann, memory, method, path, body, error_type, reason):
    before = ann.list_conversations()
    response = ann.request(method, LEGACY_PATH + path.replace("/M", f"/{memory}"), json=body)
    assert reason in assert_error(response, 400) and response.json()["error"]["type"] == error_type
    assert ann.list_conversations() == before


@pytest.mark.parametrize("gzip", [False, True])
def test_all_memory_methods_of_an_unmodified_opensearch_client_work(start_runner, gzip):
    runner = start_runner()
    client = OpenSearch(runner.url, headers={"Authorization": f"ApiKey {runner.api_key}"}, http_compress=gzip)
    assert client.ping() and client.info()["version"]["distribution"] == "opensearch"
    ml = client.plugins.ml
    with pytest.warns(OpenSearchWarning, match="deprecated"):
        memory = ml.create_memory(body={"name": "n"})["memory_id"]
        assert ml.update_memory(memory_id=memory, body={"name": "Renamed"})["result"] == "updated"
        assert ml.get_all_memories(max_results=5)["memories"] == [ml.get_memory(memory_id=memory)]
        assert ml.search_memory(body={"query": {"match": {"name": "renamed"}}})["hits"]["hits"][0]["_id"] == memory
        message = ml.create_message(memory_id=memory, body={"input": "héllo"})["message_id"]
        ml.create_message(memory_id=memory, body={"input": "t", "parent_message_id": message, "trace_number": 1})
        ml.update_message(message_id=message, body={"response": "hi"})
        assert ml.get_all_messages(memory_id=memory)["messages"] == [ml.get_message(message_id=message)]
        assert ml.get_message_traces(message_id=message)["traces"][0]["input"] == "t"
        assert ml.search_message(memory_id=memory, body=MATCH_ALL)["hits"]["total"]["value"] == 2
        assert ml.delete_memory(memory_id=memory) == {"success": True}
        with pytest.raises(NotFoundError):
            ml.get_memory(memory_id=memory)
