import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success
from threadkeep.server.query.fields import MESSAGE_FIELDS
from threadkeep.server.query.search import parse_search


def generate_words(count):
    return " ".join([*(f"w{number}" for number in range(count - 1)), "fox"])


def build_should_query(clause):
    return lambda count: {"bool": {"should": [*map(clause, range(count - 1)), {"match": {"input": "fox"}}]}}


QUERY_BUILDERS = {
    "words": lambda count: {"match": {"input": generate_words(count)}},
    "fuzzy words": lambda count: {"match": {"input": {"query": generate_words(count), "fuzziness": 0}}},
    "string": lambda count: {
        "query_string": {"query": generate_words(count).replace(" ", " OR "), "default_field": "input"}
    },
    "simple string": lambda count: {"simple_query_string": {"query": generate_words(count), "fields": ["input"]}},
    "terms": build_should_query(lambda number: {"term": {"role": f"w{number}"}}),
    "dates": build_should_query(lambda number: {"range": {"created_time": {"lt": f"now-{number + 1}d"}}}),
    "info": build_should_query(lambda number: {"match": {f"additional_info.k{number}": number}}),
}


@pytest.mark.parametrize("build", QUERY_BUILDERS.values(), ids=QUERY_BUILDERS)
def test_1024_clauses_work_and_one_more_is_rejected(shared_index_user, build):
    assert (
        shared_index_user.search(build(1024))["total"]
        == shared_index_user.search({"match": {"input": "fox"}})["total"]
        > 0
    )
    assert "1024 clauses" in assert_error(
        shared_index_user.post(f"{MEMORY_PATH}/messages/_search", json={"query": build(1025)}), 400
    )


def test_hundreds_of_words_are_still_ranked(isolated_user):
    def get_ranking(text):
        return [
            hit["sort"] for hit in isolated_user.search({"match": {"input": text}}, sort=["_score", "seq"])["messages"]
        ]

    assert get_ranking(generate_words(900)) == get_ranking("fox")


def test_two_copies_of_a_large_query_fit_in_one_request(api, isolated_user):
    views = (MESSAGE_FIELDS, MESSAGE_FIELDS.with_prefix("original"))
    copies = [
        parse_search({"query": {"match": {"input": generate_words(900)}}}, view, copies=2).query for view in views
    ]
    isolated_user.search()
    path = f"/{api.prefix}-messages-*/_search?expand_wildcards=all"
    response = assert_success(api.opensearch.post(path, json={"query": {"bool": {"should": copies}}}))
    assert response["hits"]["hits"]
    assert not response["_shards"]["failed"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"match": {"input": "a " * 500_000}}, "1024 clauses"),
        ({"multi_match": {"query": generate_words(600), "fields": ["input", "response"]}}, "each field"),
        ({"multi_match": {"query": "a" + "." * 1_000_000}}, "characters"),
        ({"bool": {"must": [{"bool": {}}] * 2000}}, "1024 clauses"),
        ({"terms": {"role": ["a"] * 65_537}}, "65,536"),
        ({"query_string": {"query": "(" * 5000 + "a" + ")" * 5000}}, "deep"),
        ({"simple_query_string": {"query": "a + b | " * 100, "fields": ["input"]}}, "deep"),
        ({"simple_query_string": {"query": "(" * 70_000}}, "65,536"),
        ({"regexp": {"input": "((a{999}){999}){999}"}}, "too complex"),
        ({"regexp": {"input": "(a?){3000}"}}, "too complex"),
        ({"bool": {"should": [{"wildcard": {"input": "*a" * 200}}] * 100}}, "too complex"),
        ({"match": {"input": {"query": "東 " * 400, "analyzer": "keyword", "fuzziness": 2}}}, "[fuzziness]"),
        ({"function_score": {"functions": [{"weight": 1e9}] * 40}}, "too large"),
    ],
)
def test_input_past_a_limit_is_rejected_with_its_cause(isolated_user, query, cause):
    assert cause in assert_error(isolated_user.post(f"{MEMORY_PATH}/messages/_search", json={"query": query}), 400)
