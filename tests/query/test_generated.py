import json

from hypothesis import assume, example, given
from hypothesis import strategies as st

from tests.query.generated import configure_examples, queries
from tests.support.api import MEMORY_PATH
from threadkeep.server.query.fields import MESSAGE_FIELDS
from threadkeep.server.query.limits import collapse_to_leaf
from threadkeep.server.query.search import parse_search

HIGHLIGHT = {"fields": {"input": {}, "response": {}, "content": {}, "role": {}}}


def observe_search(caller, query):
    """All that a caller learns from a search, but for ids and times."""
    page = caller.search(query, size=100, sort=["_score", "seq"], highlight=HIGHLIGHT)
    return page["total"], [(hit["seq"], hit["input"], hit["sort"], hit.get("highlight")) for hit in page["messages"]]


@configure_examples(150)
@example({"query_string": {"query": "fox AND - ", "default_field": "input", "minimum_should_match": 2}})
@example({"query_string": {"query": "(quick-brown) OR - ", "default_field": "input", "minimum_should_match": 2}})
@example({"query_string": {"query": "quick brown fox^2", "default_field": "input", "minimum_should_match": 2}})
@example({"query_string": {"query": "-fox -the", "minimum_should_match": 1}})
@example({"simple_query_string": {"query": "the-fox", "fields": ["input"], "minimum_should_match": 2}})
@given(queries)
def test_a_query_matches_what_opensearch_matches_and_another_user_changes_nothing(
    isolated_user, shared_index_user, reference_search, query
):
    expected = reference_search(query)
    assume(expected is not None)
    total, hits = observe_search(isolated_user, query)
    assert {seq for seq, *_ in hits} == expected, query
    assert observe_search(shared_index_user, query) == (total, hits), query


@configure_examples(50)
@given(queries)
def test_a_query_collapsed_to_fit_opensearchs_clause_limit_matches_the_same(api, isolated_user, query):
    def find_matching_ids(compiled):
        body = {"query": {"bool": {"must": compiled, "filter": {"terms": {"id": ids}}}}}
        response = api.opensearch.post(f"/{api.prefix}-messages-*/_search?expand_wildcards=all&size=50", json=body)
        return {hit["_id"] for hit in response.raise_for_status().json()["hits"]["hits"]}

    ids = [message["id"] for message in isolated_user.search(size=100)["messages"]]
    compiled = parse_search({"query": query}, MESSAGE_FIELDS).query
    collapsed = collapse_to_leaf(compiled, max_leaves=0)
    assert (
        find_matching_ids(collapsed)
        == find_matching_ids({"bool": {"must": collapsed, "boost": 9}})
        == find_matching_ids(compiled)
    )


def _iter_positions(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from _iter_positions(inner)


INVALID_VALUES = [
    None,
    True,
    -1,
    1.5,
    2**63,
    1e308,
    "",
    "*",
    "kind",
    "\\",
    "(",
    "now-",
    "\0",
    [],
    [[]],
    [None],
    {},
    {"": {}},
]


@st.composite
def generate_mutated_bodies(draw):
    """A valid body with one key or value replaced."""
    body = {"query": draw(queries), "sort": [{"seq": {"order": "asc"}}, "additional_info.n"], "search_after": [0, 1]}
    body = json.loads(json.dumps(body | {"highlight": HIGHLIGHT, "_source": ["input"], "size": 5}))
    container, key = draw(st.sampled_from(list(_iter_positions(body))))
    invalid_value = draw(st.sampled_from(INVALID_VALUES))
    if isinstance(container, dict) and isinstance(invalid_value, str) and draw(st.booleans()):
        container[invalid_value] = container.pop(key)
    else:
        container[key] = invalid_value
    return body


@configure_examples(150)
@given(generate_mutated_bodies())
def test_a_mutated_body_has_the_same_outcome_with_and_without_another_user(isolated_user, shared_index_user, body):
    def get_outcome(caller):
        response = caller.post(f"{MEMORY_PATH}/messages/_search", json=body)
        assert response.status_code in (200, 400), response.text
        return response.json().get("error") or response.json()["total"]

    assert get_outcome(shared_index_user) == get_outcome(isolated_user)
