"""Queries that could read beyond the caller's own documents, or run code."""

import base64
import json

import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success
from threadkeep.server.errors import BadRequestError
from threadkeep.server.query import fields
from threadkeep.server.query.search import parse_search

MATCH_ALL = {"match_all": {}}
LOOKUP = {"terms": {"user": {"index": "another-org", "id": "1", "path": "user"}}}
SCRIPT = {"source": "true"}
FORBIDDEN_QUERIES = [
    ("terms", LOOKUP),
    ("wrapper", {"wrapper": {"query": base64.b64encode(json.dumps(LOOKUP).encode()).decode()}}),
    ("more_like_this", {"more_like_this": {"like": [{"_id": "1"}]}}),
    ("script", {"script": {"script": SCRIPT}}),
    ("script_score", {"script_score": {"query": MATCH_ALL, "script": SCRIPT}}),
    ("script_score", {"function_score": {"functions": [{"script_score": {"script": SCRIPT}}]}}),
    ("script_score", {"function_score": {"script_score": {"script": SCRIPT}}}),
    ("minimum_should_match_script", {"terms_set": {"user": {"terms": ["a"], "minimum_should_match_script": SCRIPT}}}),
    ("script", {"intervals": {"additional_info.a": {"match": {"query": "a", "filter": {"script": SCRIPT}}}}}),
    ("wildcard", {"intervals": {"additional_info.a": {"wildcard": {"pattern": "a*"}}}}),
    ("use_field", {"intervals": {"additional_info.a": {"match": {"query": "a", "use_field": "kind"}}}}),
    ("percolate", {"percolate": {"field": "user", "index": "another-org", "id": "1"}}),
    ("geo_shape", {"geo_shape": {"user": {"indexed_shape": {"index": "another-org", "id": "1"}}}}),
    ("has_child", {"has_child": {"type": "a", "query": MATCH_ALL}}),
    ("nested", {"nested": {"path": "info", "query": MATCH_ALL, "inner_hits": {}}}),
    ("span_multi", {"span_multi": {"match": {"prefix": {"user": "a"}}}}),
    ("common", {"common": {"user": {"query": "a"}}}),
    ("cutoff_frequency", {"match": {"user": {"query": "a", "cutoff_frequency": 0.1}}}),
]
NESTINGS = [
    lambda query: {"query": query},
    *(lambda query, name=name: {"query": {"bool": {name: query}}} for name in ("must", "should", "filter", "must_not")),
    lambda query: {
        "query": {"bool": {"should": [MATCH_ALL, {"bool": {"must_not": [{"constant_score": {"filter": query}}]}}]}}
    },
    lambda query: {"query": {"dis_max": {"queries": [MATCH_ALL, query]}}},
    lambda query: {"query": {"boosting": {"positive": query, "negative": MATCH_ALL, "negative_boost": 0}}},
    lambda query: {"query": {"boosting": {"positive": MATCH_ALL, "negative": query, "negative_boost": 0}}},
    lambda query: {"query": {"function_score": {"query": query}}},
    lambda query: {"query": {"function_score": {"functions": [{"filter": query, "weight": 2}]}}},
    lambda query: {"query": MATCH_ALL | query},
    lambda query: {"post_filter": query},
    lambda query: {"highlight": {"highlight_query": query}},
    lambda query: {"highlight": {"fields": {"user": {"highlight_query": query}}}},
]


@pytest.fixture(scope="module")
def searches(shared_org):
    """Sends a body to each search route."""
    caller = shared_org.create_user()
    caller.append(caller.create_conversation("chat"), input="hello")
    paths = ("conversations", "messages", "conversations/chat/messages")
    return lambda body: [caller.post(f"{MEMORY_PATH}/{path}/_search", json=body) for path in paths]


@pytest.mark.parametrize(("name", "query"), FORBIDDEN_QUERIES)
def test_a_forbidden_query_is_rejected_by_name_wherever_it_is_nested(searches, name, query):
    for nest in NESTINGS:
        for response in searches(nest(query)):
            reason = assert_error(response, 400)
            assert f"[{name}]" in reason or "exactly one query type" in reason
            assert "another-org" not in reason


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("aggs", {"aggs": {"all": {"global": {}}}}),
        ("aggregations", {"aggregations": {"users": {"terms": {"field": "user", "min_doc_count": 0}}}}),
        ("suggest", {"suggest": {"words": {"text": "a", "term": {"field": "user"}}}}),
        ("explain", {"explain": True}),
        ("profile", {"profile": True}),
        ("_script", {"sort": {"_script": {"type": "number", "script": SCRIPT}}}),
        ("nested", {"sort": {"additional_info.a": {"nested": {"path": "info", "filter": LOOKUP}}}}),
        ("matched_fields", {"highlight": {"fields": {"user": {"matched_fields": ["kind"]}}}}),
        *(
            (name, {name: {}})
            for name in (
                "script_fields",
                "derived",
                "docvalue_fields",
                "stored_fields",
                "fields",
                "rescore",
                "collapse",
            )
        ),
        *(
            (name, {name: {}})
            for name in ("pit", "slice", "ext", "search_pipeline", "indices_boost", "terminate_after")
        ),
    ],
)
def test_a_part_of_the_body_that_ignores_the_query_is_rejected_by_name(searches, name, body):
    for response in searches(body):
        assert f"[{name}]" in assert_error(response, 400)


def test_an_unknown_query_type_is_named_as_opensearch_names_it(searches):
    for response in searches({"query": {"mtach": {"name": "private words"}}}):
        assert assert_error(response, 400) == "unknown query [mtach]"
        assert response.json()["error"]["type"] == "parsing_exception"


def _list_index_fields(properties, parent=""):
    for name, mapping in properties.items():
        yield parent + name
        yield from _list_index_fields(mapping.get("properties") or mapping.get("fields", {}), f"{parent}{name}.")


def _generate_bodies_using_field(field):
    yield from ({"query": {kind: {field: "1"}}} for kind in ("term", "match", "match_phrase_prefix", "prefix", "fuzzy"))
    for query in (
        {"terms": {field: ["1"]}},
        {"range": {field: {"gte": 1}}},
        {"exists": {"field": field}},
        {"intervals": {field: {"match": {"query": "1"}}}},
        {"multi_match": {"query": "1", "fields": [f"{field}^2"]}},
        {"query_string": {"query": f"{field}:1"}},
        {"query_string": {"query": f"_exists_:{field}"}},
        {"query_string": {"query": "1", "default_field": field}},
        {"simple_query_string": {"query": "1", "fields": [field]}},
        {"terms_set": {"_id": {"terms": ["1"], "minimum_should_match_field": field}}},
        {"function_score": {"field_value_factor": {"field": field}}},
        {"function_score": {"gauss": {field: {"origin": 1, "scale": 1}}}},
    ):
        yield {"query": query}
    yield {"sort": field}
    yield {"highlight": {"fields": {field: {}}}}


@pytest.mark.parametrize(
    "view",
    [fields.CONVERSATION_FIELDS, fields.MESSAGE_FIELDS, fields.LEGACY_MEMORY_FIELDS, fields.LEGACY_MESSAGE_FIELDS],
)
def test_no_other_field_of_the_real_mappings_can_be_named(api, isolated_user, view):
    mappings = assert_success(
        api.opensearch.get(f"/{api.prefix}-messages-*,{api.prefix}-conversations-*/_mapping?expand_wildcards=all")
    )
    stored = {name for index in mappings.values() for name in _list_index_fields(index["mappings"]["properties"])}
    internal_fields = stored - set(view.by_name) - {"name.keyword"} | {"_index", "_seq_no", "_field_names", "_routing"}
    assert {"kind", "original.input", "info.key", "input.starts"} <= internal_fields
    for field in internal_fields:
        for body in _generate_bodies_using_field(field):
            with pytest.raises(BadRequestError, match=rf"unknown field \[{field}\]"):
                parse_search(body, view)


def test_patterns_and_default_fields_do_not_reach_the_stores_own_fields(org):
    caller = org.create_user()
    caller.append(caller.create_conversation(), input="hello")
    (stored,) = org.read_documents({"exists": {"field": "seq"}})
    assert caller.search({"multi_match": {"query": "hello"}})["total"] == 1
    for field in ("head", "incarnation", "stamp"):
        value = stored[field]
        for query in (
            {"multi_match": {"query": value}},
            {"multi_match": {"query": value, "fields": [field[:3] + "*", "*" + field[1:]]}},
            {"simple_query_string": {"query": f'"{value}"'}},
            {"query_string": {"query": f'"{value}" OR \\*:"{value}" OR {field}:*', "lenient": True}},
            {"exists": {"field": field + "*"}},
            {"ids": {"values": [value]}},
        ):
            assert caller.search(query)["total"] == 0, query


@pytest.mark.parametrize(
    "query",
    [
        {"match_phrase_prefix": {"input": {"query": "quick b", "max_expansions": 1}}},
        {"match_phrase_prefix": {"input": {"query": "q", "max_expansions": 5000}}},
        {"match_phrase_prefix": {"input": {"query": "brown q", "slop": 2}}},
        {"fuzzy": {"input": {"value": "quik", "fuzziness": 2, "max_expansions": 1}}},
        {"fuzzy": {"origin": {"value": "quik", "max_expansions": 1, "rewrite": "top_terms_1"}}},
        {"match": {"origin": {"query": "quik", "fuzziness": 2}}},
        {"match_bool_prefix": {"input": {"query": "quik b", "fuzziness": 2, "operator": "and"}}},
        {"prefix": {"input": {"value": "q", "rewrite": "scoring_boolean"}}},
        {"wildcard": {"additional_info.note": {"value": "q*", "rewrite": "top_terms_2"}}},
        {"query_string": {"query": "quik~2", "fuzzy_max_expansions": 1}},
        {"simple_query_string": {"query": "quik~2"}},
        {"intervals": {"input": {"prefix": {"prefix": "q"}}}},
        {"multi_match": {"query": "quick fox", "type": "cross_fields"}},
        {"combined_fields": {"query": "quick fox", "fields": ["input", "response"]}},
    ],
)
def test_another_users_thousands_of_similar_terms_change_no_match_or_score(isolated_user, shared_index_user, query):
    def get_ranking(caller):
        return [hit["sort"] for hit in caller.search(query, size=100, sort=["_score", "seq"])["messages"]]

    assert get_ranking(shared_index_user) == get_ranking(isolated_user) != []


def test_those_similar_terms_displace_opensearchs_own_expansions(api, isolated_user, shared_index_user):
    """Without this, the test above could pass because no term is similar enough."""

    def count_matches(caller, query):
        own_messages_filter = {"terms": {"id": [message["id"] for message in caller.search(size=100)["messages"]]}}
        response = assert_success(
            api.opensearch.post(
                f"/{api.prefix}-messages-*/_search?expand_wildcards=all", json={"query": own_messages_filter}
            )
        )
        index = response["hits"]["hits"][0]["_index"]
        # Terms are taken segment by segment, so the outcome would otherwise depend on when merges happen.
        assert_success(api.opensearch.post(f"/{index}/_forcemerge?max_num_segments=1"))
        assert_success(api.opensearch.post(f"/{index}/_refresh"))
        return assert_success(
            api.opensearch.post(f"/{index}/_count", json={"query": {"bool": {"must": [query, own_messages_filter]}}})
        )["count"]

    for query in (
        {"match_phrase_prefix": {"input": "quick b"}},
        {"fuzzy": {"input": {"value": "quik", "fuzziness": 2}}},
    ):
        assert count_matches(shared_index_user, query) < count_matches(isolated_user, query)
