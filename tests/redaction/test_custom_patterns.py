import pytest

from tests.support.api import MEMORY_PATH, assert_error
from threadkeep.server.errors import BadRequestError
from threadkeep.server.redaction.custom_patterns import validate_pattern
from threadkeep.server.redaction.redactor import Redactor, Span


def create_redactor(pattern, profile="none"):
    return Redactor(frozenset({profile}), (("staff_id", pattern),))


def test_a_match_becomes_its_name_with_offsets_in_code_points():
    redactor = create_redactor(r"É-\d+", "pii_basic")
    assert redactor.find_spans("😀 É-12 é É-3") == [Span(2, 6, "STAFF_ID"), Span(9, 12, "STAFF_ID")]
    assert redactor.redact_json({"É-1": ["É-2 kim@example.com"]}) == {"<STAFF_ID>": ["<STAFF_ID> <EMAIL_ADDRESS>"]}


def test_placeholders_are_never_matched_but_other_brackets_are():
    assert (
        create_redactor("[A-Z_]{4,}").redact_text("<STAFF_ID> <PERSON> <BLUEBIRD>")
        == "<STAFF_ID> <PERSON> <<STAFF_ID>>"
    )


def test_a_match_that_exposes_the_next_ends_in_one_call():
    redactor = create_redactor(r"\ba")
    once = redactor.redact_text("a" * 100_000)
    assert "a" not in once
    assert redactor.redact_text(once) == once


@pytest.mark.parametrize(
    ("name", "pattern", "cause"),
    [
        ("", "a", "name"),
        ("two words", "a", "name"),
        ("é", "a", "name"),
        ("a" * 65, "a", "name"),
        ("id", "(?=topsecret)", "not valid RE2"),
        ("id", "(topsecret", "not valid RE2"),
        ("id", "(a{1000}){1000}", "not valid RE2"),
        ("id", "", "empty string"),
        ("id", "a*", "empty string"),
        ("id", r"a|\b", "empty string"),
    ],
)
def test_a_bad_pattern_is_rejected_without_logging_it(name, pattern, cause, capfd):
    with pytest.raises(BadRequestError, match=cause) as error:
        validate_pattern(name, pattern)
    assert "topsecret" not in error.value.reason
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("\bTCK[0-9]{3}\b", r"U+0008 at character 1: JSON reads \b as a backspace"),
        ("TCK\x01", "U+0001 at character 4"),
        ("\x1bTCK", "U+001B"),
        ("C:\files", "U+000C"),
        ("\ufeffTCK", "U+FEFF"),
        ("TCK\u200b[0-9]", "U+200B"),
        ("TCK[0-9]{3}\n", "line break"),
        ("TCK[0-9]{3}\r\n", "line break"),
        (r"\\bTCK[0-9]{3}\\b", "escaped twice"),
        (r"TCK\\d{3}", "escaped twice"),
        (r"/TCK\d{3}/gi", "slashes"),
        (r"/\bTCK\d{3}\b/", "slashes"),
        ("TCK[0-9]{,3}", "repetition"),
        ("TCK[0-9]{1, 3}", "repetition"),
        ("TCK[:digit:]{3}", "second pair of brackets"),
        ("$[0-9]+", "anchor"),
        (r"TCK$\d{3}", "anchor"),
        ("TCK^[0-9]", "anchor"),
    ],
)
def test_a_pattern_that_cannot_match_as_intended_is_rejected_with_the_cause(org, pattern, cause):
    body = {"redact_patterns": [{"name": "ticket", "pattern": pattern}]}
    response = org.create_admin().put(f"{MEMORY_PATH}/org/settings", json=body)
    assert_error(response, 400)
    reason = response.json()["error"]["reason"]
    assert cause in reason
    assert "[ticket]" in reason
    assert "TCK" not in reason


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"\bTCK[0-9]{3}\b", "TCK123"),
        ("TCK\t[0-9]\n[0-9]", "TCK\t1\n2"),
        (r"TCK\x08\n", "TCK\b\n"),
        (r"CORP\\\w+", r"CORP\kim"),
        (r"CORP\\bob", r"CORP\bob"),
        (r"C:\\data", r"C:\data"),
        (r"/users/\d+/", "/users/1/"),
        (r"\/users/\d+/i", "/users/1/i"),
        (r"\$[0-9]+", "$5"),
        (r"[$^][0-9]", "$5"),
        (r"[]$a^]+", "$a"),
        (r"\Q$5{,3}\E", "$5{,3}"),
        (r"^a$|^b$", "b"),
        (r"(?m)a$\n^b", "a\nb"),
        (r"(?m:^a$)", "a"),
        (r"a$b?", "a"),
        (r"\b^a$\b", "a"),
        (r"[[:digit:]$]a", "1a"),
        (r"\p{^Greek}", "a"),
        (r"a\{,3}", "a{,3}"),
    ],
)
def test_a_valid_pattern_that_resembles_a_mistake_is_accepted_and_matches(pattern, text):
    validate_pattern("staff_id", pattern)
    assert create_redactor(pattern).redact_text(text) == "<STAFF_ID>"


def test_a_stored_pattern_that_validation_would_reject_still_applies():
    assert create_redactor("\bTCK[0-9]{3}\b").redact_text("TCK123 \bTCK123\b") == "TCK123 <STAFF_ID>"
