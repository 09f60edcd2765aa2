import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.query.generated import configure_examples
from threadkeep.models.strict_json import ExactFloat
from threadkeep.server.query.metadata_index import build_index_entries, encode_number_sort_key

LONG = "lorem ipsum " * 42_000
LONG_KEY = "k" * 500_000
STORED = {
    "five": {"v": 5},
    "minus five": {"v": -5},
    "ten": {"v": 10.0},
    "hundred": {"v": "100"},
    "huge": {"v": 2**63 + 1},
    "nearly huge": {"v": 2**63},
    "words": {"v": "Late Delivery", "w": "refund"},
    "true": {"v": True},
    "march": {"v": "2024-03-05T10:00:00Z"},
    "earlier": {"v": "2024-03-05T11:00:00+02:00"},
    "april": {"v": "2024-04-05"},
    "object": {"v": {"inner": {"id": "T-1"}}},
    "dotted": {"v.inner.id": "T-2", "": {"": "blank"}},
    "lists": {"list": [1, 30, ["red fox", {"id": 7}]], "version": "1.10"},
    "nothing": {"v": None, "list": [], "w": {"a": None}},
    "long": {"text": LONG + "needle"},
    "other long": {"text": LONG + "thread"},
    "long key": {LONG_KEY: {"a": 1}},
    "many keys": {f"key{number}": number + 1000 for number in range(5000)},
}
NUMBERS = {"five", "minus five", "ten", "hundred", "huge", "nearly huge"}
DATES = {"march", "earlier", "april"}


@pytest.fixture(scope="module")
def owner(shared_org):
    owner = shared_org.create_user()
    owner.create_conversation("chat")
    for label, metadata in STORED.items():
        owner.append("chat", input=label, additional_info=metadata)
    return owner


def build_clause(kind, path, value):
    return {kind: {f"additional_info.{path}": value}}


def build_exists(path):
    return {"exists": {"field": f"additional_info.{path}"}}


CASES = [
    (build_clause("term", "v", 5), {"five"}),
    (build_clause("term", "v", "5.0"), {"five"}),
    (build_clause("term", "v", 10), {"ten"}),
    (build_clause("term", "v", 100), {"hundred"}),
    (build_clause("term", "v", 2**63 + 1), {"huge"}),
    (build_clause("term", "v", True), {"true"}),
    (build_clause("term", "v", False), set()),
    (build_clause("term", "v", "Late Delivery"), {"words"}),
    (build_clause("term", "v.keyword", "Late Delivery"), {"words"}),
    (build_clause("term", "v", "late"), set()),
    (build_clause("term", "v", "refund"), set()),
    (build_clause("term", "v", {"value": "late delivery", "case_insensitive": True}), {"words"}),
    (build_clause("term", "v", "2024-03-05T09:00:00Z"), {"earlier"}),
    (build_clause("term", "version", "1.1"), set()),
    (build_clause("term", "version", "1.10"), {"lists"}),
    (build_clause("term", "v.inner.id", "T-1"), {"object"}),
    (build_clause("terms", "v.inner.id", ["T-1", "T-2"]), {"object", "dotted"}),
    (build_clause("terms", "v", [-5, True, "absent"]), {"minus five", "true"}),
    (build_clause("terms", "v", []), set()),
    (build_clause("term", ".", "blank"), {"dotted"}),
    (build_clause("term", "list.id", 7), {"lists"}),
    (build_clause("term", "text", LONG + "needle"), {"long"}),
    (build_clause("term", LONG_KEY + ".a", 1), {"long key"}),
    (build_clause("term", LONG_KEY + "k.a", 1), set()),
    (build_clause("term", "key4999", 5999), {"many keys"}),
    (build_clause("term", "key4998", 5999), set()),
    (build_clause("match", "v", "delivery"), {"words"}),
    (build_clause("match", "v.keyword", "delivery"), set()),
    (build_clause("match", "v", 5), {"five"}),
    (build_clause("match", "v", 10), {"ten"}),
    (build_clause("match", "v", "2024-03-05"), {"march", "earlier"}),
    (build_clause("match", "text", "needle"), {"long"}),
    (build_clause("match_phrase", "list", "red fox"), {"lists"}),
    (build_clause("match_phrase", "list", "30 red"), set()),
    (build_clause("match_phrase_prefix", "v", "late deli"), {"words"}),
    (build_clause("prefix", "v", "Late D"), {"words"}),
    (build_clause("prefix", "v.keyword", "deli"), set()),
    (build_clause("wildcard", "text", "*eedl*"), {"long"}),
    (build_clause("range", "v", {"gte": 10}), {"ten", "hundred", "huge", "nearly huge"}),
    (build_clause("range", "v", {"gt": 10, "lte": 100}), {"hundred"}),
    (build_clause("range", "v", {"lt": 5.5}), {"five", "minus five"}),
    (build_clause("range", "v", {"gt": 2**63}), {"huge"}),
    (build_clause("range", "list", {"gt": 1, "lt": 30}), set()),
    (build_clause("range", "v", {"gte": "2024-03-05T09:30:00Z"}), {"march", "april"}),
    (build_clause("range", "v", {"lte": "2024-03-05"}), {"march", "earlier"}),
    (build_clause("range", "v", {"lt": "now-1d/d"}), DATES),
    (build_clause("range", "v", {"gte": "01/04/2024", "format": "dd/MM/yyyy"}), {"april"}),
    (build_clause("range", "v", {"gte": "A", "lt": "M"}), {"words"}),
    (build_exists("v"), NUMBERS | DATES | {"words", "true", "object", "dotted"}),
    (build_exists("v.inner"), {"object", "dotted"}),
    (build_exists("v.inn"), set()),
    (build_exists("w"), {"words"}),
    (build_exists(LONG_KEY), {"long key"}),
    ({"exists": {"field": "additional_info"}}, set(STORED) - {"nothing"}),
    ({"match": {"additional_info": "refund"}}, {"words"}),
    (build_clause("match", "*", "fox"), {"lists"}),
    ({"multi_match": {"query": "7", "fields": ["*.id"]}}, {"lists"}),
    ({"multi_match": {"query": "late refund", "operator": "and"}}, set()),
    ({"multi_match": {"query": "late refund words", "operator": "and", "type": "cross_fields"}}, {"words"}),
    (
        {"query_string": {"query": "additional_info.v:(>=5 AND <100) OR additional_info.w:Ref*"}},
        {"five", "ten", "words"},
    ),
]


@pytest.mark.parametrize(("query", "expected"), CASES, ids=[json.dumps(query)[:70] for query, _ in CASES])
def test_a_query_on_additional_info_matches_the_expected_messages(owner, query, expected):
    assert {hit["input"] for hit in owner.search(query, size=100)["messages"]} == expected


def test_sorting_puts_numbers_then_dates_then_strings_each_in_their_own_order(owner):
    expected = [
        "minus five",
        "five",
        "ten",
        "hundred",
        "nearly huge",
        "huge",
        "earlier",
        "march",
        "april",
        "words",
        "true",
    ]
    page = owner.search(sort="additional_info.v", size=len(expected))
    assert [hit["input"] for hit in page["messages"]] == expected
    for after in (page["messages"][2]["sort"], [10]):
        assert owner.search(sort="additional_info.v", search_after=after, size=1)["messages"][0]["input"] == "hundred"
    assert owner.search(sort={"additional_info.v": "desc"}, size=1)["messages"][0]["input"] == "true"


@pytest.mark.slow
def test_a_hundred_thousand_keys_are_all_indexed(ann):
    ann.append(ann.create_conversation(), additional_info={f"{number:x}": 1 for number in range(100_000)})
    assert ann.search(build_clause("term", f"{99_999:x}", 1))["total"] == 1


def test_a_huge_key_is_not_copied_into_each_of_its_children():
    entries = build_index_entries({LONG_KEY: {str(number): 1 for number in range(1000)}})
    assert len(json.dumps(entries)) < 200_000


numbers = (
    st.integers(-(10**30), 10**30) | st.integers(-200, 200) | st.floats(-1e15, 1e15) | st.sampled_from([1e308, -1e308])
)


@configure_examples(300)
@given(numbers, numbers)
def test_sort_keys_order_as_numbers_do(a, b):
    assert (
        encode_number_sort_key(a) < encode_number_sort_key(b),
        encode_number_sort_key(a) == encode_number_sort_key(b),
    ) == (a < b, a == b)


@pytest.mark.parametrize("literal", ["1.10", "0.10000000000000001", "1e-5000", "1e-99999999999999999999"])
def test_an_exact_float_has_the_sort_key_of_its_float_value(literal):
    assert encode_number_sort_key(ExactFloat(literal)) == encode_number_sort_key(float(literal))
