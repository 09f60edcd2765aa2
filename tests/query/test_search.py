import pytest

from tests.support.api import MEMORY_PATH, assert_error
from threadkeep.server.query.fields import LEGACY_MEMORY_FIELDS, LEGACY_MESSAGE_FIELDS, MESSAGE_FIELDS
from threadkeep.server.query.search import parse_search


def get_seqs(page):
    return [hit["seq"] for hit in page["messages"]]


def append_texts(caller, *texts):
    return caller.append_batch(caller.create_conversation(), [{"input": text} for text in texts])


def test_more_matched_terms_higher_frequency_and_shorter_text_rank_higher(ann):
    append_texts(
        ann, "refund " + "filler " * 80, "refund asked today", "refund refund today", "refund late today", "other"
    )
    assert get_seqs(ann.search({"match": {"input": "late refund"}})) == [4, 3, 2, 1]


def test_common_english_words_have_a_low_weight(ann):
    append_texts(ann, "where is my hat", "refund sent")
    for query in (
        {"match": {"input": "Where is my refund?"}},
        {"simple_query_string": {"query": "where is my refund"}},
    ):
        assert get_seqs(ann.search(query)) == [2, 1]


def test_an_exact_match_ranks_above_fuzzy_matches(ann):
    append_texts(ann, "refind", "refund")
    assert get_seqs(ann.search({"match": {"input": {"query": "refund", "fuzziness": "AUTO"}}})) == [2, 1]
    assert get_seqs(ann.search({"query_string": {"query": "refund~"}})) == [2, 1]


def test_a_phrase_prefix_keeps_its_words_whole_and_in_order(ann):
    append_texts(
        ann, "an internationalisation", "and internationalisation an", "an internationalist", "internationalisation an"
    )
    assert get_seqs(ann.search({"match_phrase_prefix": {"input": "an i"}}, sort="seq")) == [1, 3]
    assert get_seqs(ann.search({"match_phrase_prefix": {"input": "An Internationalisa"}})) == [1]
    assert get_seqs(ann.search({"match_phrase_prefix": {"input": {"query": "an inter", "slop": 2}}}, sort="seq")) == [
        1,
        2,
        3,
        4,
    ]


def test_combined_fields_finds_words_spread_over_fields(ann):
    ann.append_batch(ann.create_conversation(), [{"input": "late", "response": "refund"}, {"input": "late"}])
    query = {"query": "late refund", "fields": ["input^2", "response"], "operator": "and"}
    assert get_seqs(ann.search({"combined_fields": query})) == [1]


def test_ids_resolve_to_the_public_ids(ann):
    _, second = append_texts(ann, "a", "b")
    assert get_seqs(ann.search({"ids": {"values": [second]}})) == get_seqs(ann.search({"term": {"_id": second}})) == [2]
    ann.create_conversation("named")
    assert ann.search_conversations({"ids": {"values": ["named"]}})["total"] == 1


def test_a_name_is_searched_by_word_and_sorted_whole(ann):
    for name in ("Zebra and ant", "Moth"):
        ann.create_conversation(name=name, application_type="x" * 40_000)
    assert [hit["name"] for hit in ann.search_conversations(sort="name")["conversations"]] == ["Moth", "Zebra and ant"]
    assert ann.search_conversations({"term": {"name.keyword": "Zebra and ant"}})["total"] == 1
    assert ann.search_conversations({"match": {"name": "ANT"}})["total"] == 1


def test_a_date_is_an_iso_string_epoch_milliseconds_or_date_math(isolated_user):
    first = isolated_user.search(sort="created_time", size=1)["messages"][0]
    for since in (first["created_time"], first["sort"][0], "now-1h", "2020-01-01||+1M/d", "2020-01-01 10:00:00"):
        assert isolated_user.search({"range": {"created_time": {"gte": since}}})["total"] == 40
        assert isolated_user.search({"range": {"created_time": {"lt": since}}})["total"] == 0


@pytest.mark.parametrize(
    "sort", [{"role": "desc"}, {"role": {"missing": "_first"}}, "trace_number", "retracted_time", "additional_info.n"]
)
def test_search_after_takes_a_hits_own_sort_values(isolated_user, sort):
    full_page = isolated_user.search(sort=[sort, "seq"], size=40)
    for index in (0, 38):
        after = full_page["messages"][index]["sort"]
        assert (
            get_seqs(isolated_user.search(sort=[sort, "seq"], search_after=after, size=40))
            == get_seqs(full_page)[index + 1 :]
        )


def test_score_functions_reorder_and_never_fail_on_a_value(ann):
    first, *_ = append_texts(ann, "a", "a", "a")
    decay = {"gauss": {"seq": {"origin": 2, "scale": 1}}}
    assert get_seqs(ann.search({"function_score": decay}))[0] == 2
    assert get_seqs(ann.search({"function_score": {"field_value_factor": {"field": "seq"}}}, min_score=2)) == [3, 2]
    seeded = {"function_score": {"random_score": {"seed": 1}}}
    assert get_seqs(ann.search(seeded)) == get_seqs(ann.search(seeded))
    ann.append(ann.get_message(first)["conversation_id"], input="a", parent_interaction_id=first, trace_number=-4)
    for modifier in ("none", "log", "ln", "sqrt", "reciprocal", "log1p"):
        factor = {"field_value_factor": {"field": "trace_number", "modifier": modifier}}
        assert ann.search({"function_score": factor})["total"] == 4


def test_ignored_keys_change_nothing(isolated_user):
    ignored = {"track_total_hits": 5, "timeout": "1ms", "_source": False, "explain": False, "version": True}
    assert (
        isolated_user.search(**ignored, sort=["_doc", {"absent": {"unmapped_type": "long"}}]) == isolated_user.search()
    )


@pytest.mark.parametrize(
    ("body", "expected_name"),
    [
        ({"query": {"range": {"created_time": {"gte": "secret"}}}}, "[created_time]"),
        ({"query": {"term": {"created_time": "2024-02-30"}}}, "[created_time]"),
        ({"query": {"match": {"seq": "secret"}}}, "[seq]"),
        ({"query": {"prefix": {"seq": "secret"}}}, "[seq]"),
        ({"query": {"match": {"inptu": "secret"}}}, "[inptu]"),
        ({"query": {"match": {"input": {"query": "secret", "operator": "secret"}}}}, "[operator]"),
        ({"query": {"match": {"input": {"query": "secret", "analyzer": "word_starts"}}}}, "[analyzer]"),
        ({"query": {"match": {"input": {"qeury": "secret"}}}}, "[qeury]"),
        ({"query": {"match": {"input": "secret", "response": "secret"}}}, "[match]"),
        ({"query": {"term": {"input": ["secret"]}}}, "[term]"),
        *(({"query": {"regexp": {"input": f"secret{invalid}"}}}, "[regexp]") for invalid in '(["\\{|)'),
        *(
            ({"query": {"query_string": {"query": f"secret {invalid}"}}}, "[query_string]")
            for invalid in ("AND", '"', "(")
        ),
        ({"query": {}}, "query type"),
        ({"sort": "input"}, "[input]"),
        ({"sort": {"seq": "secret"}}, "[order]"),
        ({"sort": "seq", "search_after": [1, 2]}, "[search_after]"),
        ({"sort": "seq", "search_after": ["secret"]}, "[search_after]"),
        ({"size": -1}, "[size]"),
        ({"from": "secret"}, "[from]"),
    ],
)
def test_an_invalid_value_is_rejected_by_parameter_name_and_not_echoed(isolated_user, body, expected_name):
    reason = assert_error(isolated_user.post(f"{MEMORY_PATH}/messages/_search", json=body), 400)
    assert expected_name in reason
    assert "secret" not in reason


def test_legacy_names_resolve_to_the_same_index_fields():
    def build_body(conversation, message, parent, created):
        text = f"{conversation}:a {message}:b {parent}:c _id:d"
        return {"query": {"query_string": {"query": text}}, "sort": created}

    legacy = parse_search(
        build_body("memory_id", "message_id", "parent_message_id", "create_time"), LEGACY_MESSAGE_FIELDS
    )
    assert legacy == parse_search(
        build_body("conversation_id", "id", "parent_interaction_id", "created_time"), MESSAGE_FIELDS
    )
    assert LEGACY_MEMORY_FIELDS.get_public_name("conversation_id") == "memory_id"


def test_a_view_under_a_prefix_moves_only_the_redactable_fields():
    view = MESSAGE_FIELDS.with_prefix("original")
    sort = parse_search({"sort": ["role", "user", "additional_info.a"]}, view).sort
    assert [next(iter(key)) for key in sort] == ["original.role", "user", "original.info.rank"]
    assert view.get_public_name("original.content_text") == "content"
