from itertools import product
from string import ascii_lowercase

import pytest

from tests.query import generated
from tests.support.api import assert_success

PLAIN_MAPPING = {
    **{name: {"type": "text"} for name in ("input", "prompt_template", "response", "content")},
    **{name: {"type": "keyword"} for name in ("id", "conversation_id", "user", "role", "origin")},
    **{name: {"type": "long"} for name in ("seq", "trace_number")},
    **{name: {"type": "date"} for name in ("created_time", "retracted_time")},
    "additional_info": {
        "properties": {
            "note": {"type": "text", "fields": {"keyword": {"type": "keyword"}}},
            "tag": {"type": "text", "fields": {"keyword": {"type": "keyword"}}},
            "n": {"type": "long"},
        }
    },
}


def _create_writer(org):
    writer = org.create_user("writer")
    writer.append_batch(writer.create_conversation("chat"), generated.generate_messages(40, seed=1))
    return writer


@pytest.fixture(scope="session")
def isolated_user(api):
    """A user with forty messages and no other user in the org."""
    return _create_writer(api.create_org())


@pytest.fixture(scope="session")
def shared_index_user(api):
    """The same messages, beside another user whose thousands of terms share a prefix with, or misspell, each word."""
    org = api.create_org()
    other_user = org.create_user("other-user")
    other_user.create_conversation("chat")
    similar_terms = [
        term
        for word in (*generated.WORDS, "quik", "brwn")
        for a, b in product(ascii_lowercase[:12], repeat=2)
        for term in (f"{word[:1]}{a}{b}", f"{word}{a}{b}", f"{word[:-1]}{a}{b}", f"{a}{word[1:]}")
    ]
    typos = [
        f"{word[:index]}{a}{word[index + 1 :]}"
        for word in ("quik", "Quik")
        for index in range(4)
        for a in ascii_lowercase
    ]
    other_user.append_batch("chat", generated.generate_messages(100, seed=2))
    writer = _create_writer(org)
    text = " ".join(similar_terms)
    other_user.append(
        "chat", input=text, response=text, content=text, additional_info={"note": text, "tag": similar_terms + typos}
    )
    for batch in (typos[:100], typos[104:204]):
        other_user.append_batch("chat", [{"role": typo, "origin": typo, "input": typo} for typo in batch])
    return writer


@pytest.fixture(scope="session")
def reference_search(api, isolated_user):
    """Searches OpenSearch directly, with a plain mapping. Returns each match's `seq`, or None for an error."""
    index = f"/{api.prefix}-plain"
    assert_success(api.opensearch.put(index, json={"mappings": {"dynamic": False, "properties": PLAIN_MAPPING}}))
    for message in isolated_user.list_messages("chat"):
        api.opensearch.put(f"{index}/_doc/{message['id']}", json=message | {"user": "writer"}).raise_for_status()
    assert_success(api.opensearch.post(f"{index}/_refresh"))

    def find_matching_seqs(query):
        response = api.opensearch.post(f"{index}/_search", json={"query": query, "size": 100, "_source": ["seq"]})
        return {hit["_source"]["seq"] for hit in response.json()["hits"]["hits"]} if response.is_success else None

    return find_matching_seqs
