import pytest

from threadkeep.server.query.fields import LEGACY_MESSAGE_FIELDS
from threadkeep.server.query.search import parse_search

DOCUMENT = {"input": "a", "origin": None, "additional_info": {"b": 1, "c": [{"d": 2, "e": 3}, 4], "f.g": 5}}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (False, DOCUMENT),
        ([], DOCUMENT),
        ("input", {"input": "a"}),
        (["*in", "additional_info.c.d"], {"origin": None, "additional_info": {"c": [{"d": 2}]}}),
        ("additional_info.f", {"additional_info": {"f.g": 5}}),
        ({"excludes": "add*"}, {"input": "a", "origin": None}),
        ({"includes": ["additional_info"], "excludes": ["*.c", "*.g"]}, {"additional_info": {"b": 1}}),
    ],
)
def test_source_keeps_what_is_included_and_not_excluded(source, expected):
    assert parse_search({"_source": source}, LEGACY_MESSAGE_FIELDS).source_filter.apply(DOCUMENT) == expected
