import pytest

from tests.support.api import MEMORY_PATH, assert_error
from threadkeep.server.query.fields import MESSAGE_FIELDS
from threadkeep.server.query.highlight import serialize_highlight

TEXT = "First <img> line, the quick brown fox & co"
ESCAPED = "First &lt;img&gt; line, the quick brown {}fox{} &amp; co"


@pytest.fixture(scope="module")
def owner(shared_org):
    owner = shared_org.create_user()
    owner.append(
        owner.create_conversation(name="Fox hunt"), content=[{"type": "text", "text": TEXT}], input=f"{owner.name} fox"
    )
    return owner


def get_highlights(caller, query, **highlight):
    (hit,) = caller.search(query, highlight=highlight)["messages"]
    return hit.get("highlight")


@pytest.mark.parametrize(
    "options", [{}, {"encoder": "default"}, {"type": "fvh"}, {"number_of_fragments": 0, "fragment_size": 5}]
)
def test_fragments_are_always_escaped_and_named_as_the_response_names_the_field(owner, options):
    highlights = get_highlights(owner, {"match": {"content": "fox"}}, fields={"content": options})
    assert highlights == {"content": [ESCAPED.format("<em>", "</em>")]}


@pytest.mark.parametrize(
    "query",
    [{"fuzzy": {"content": "fix"}}, {"query_string": {"query": "content:fo*"}}, {"regexp": {"content": "f.x"}}],
)
def test_expanded_terms_are_highlighted(owner, query):
    assert get_highlights(owner, query, fields={"*": {}}) == {"content": [ESCAPED.format("<em>", "</em>")]}


def test_the_scope_filters_are_never_highlighted(owner):
    assert get_highlights(owner, {"match_all": {}}, fields={"*": {}}, require_field_match=False) is None


def test_a_conversations_name_is_highlighted(owner):
    (hit,) = owner.search_conversations({"match": {"name": "fox"}}, highlight={"fields": ["name"]})["conversations"]
    assert hit["highlight"] == {"name": ["<em>Fox</em> hunt"]}


@pytest.mark.parametrize("tags", [("<mark>", "</mark>"), ('<span class="hit a">', "</span>"), ("**", "**")])
def test_allowed_tags_mark_the_matches(owner, tags):
    highlights = get_highlights(owner, {"match": {"content": "fox"}}, pre_tags=[tags[0]], post_tags=[tags[1]])
    assert highlights == {"content": [ESCAPED.format(*tags)]}


@pytest.mark.parametrize("tag", ["<script>", '<em onclick="x()">', '<a href="x">', "<em", '">', "<em>" * 99])
def test_other_tags_are_rejected(owner, tag):
    body = {"highlight": {"fields": {"input": {"pre_tags": [tag], "post_tags": ["</em>"]}}}}
    assert "[pre_tags]" in assert_error(owner.post(f"{MEMORY_PATH}/messages/_search", json=body), 400)


def test_a_match_at_the_end_of_the_largest_message_is_highlighted(ann):
    ann.append(ann.create_conversation(), input="Lorem ipsum dolor. " * 55_000 + "Needle")
    assert get_highlights(ann, {"match": {"input": "needle"}}, fields={"input": {}}) == {"input": ["<em>Needle</em>"]}


@pytest.mark.parametrize("padding", range(16))
def test_a_long_whole_field_is_truncated_outside_any_tag_or_entity(padding):
    fragment = "x" * padding + "<em>a</em> &amp;" * 10_000
    (truncated,) = serialize_highlight({"content_text": [fragment]}, MESSAGE_FIELDS)["content"]
    assert 99_000 < len(truncated) <= 100_000
    assert fragment.startswith(truncated)
    assert truncated.endswith(("</em>", " ", "&amp;"))
