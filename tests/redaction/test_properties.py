"""What holds for any input."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from threadkeep.server.redaction import lexicon
from threadkeep.server.redaction.detectors.registry import DETECTORS
from threadkeep.server.redaction.redactor import Redactor

SAMPLES = [re.sub("[«»]", "", example) for detector in DETECTORS for example in detector.examples]
WORDS = sorted({word for sample in SAMPLES for word in sample.split()})
SPECIAL_STRINGS = [*" \n\"'\\<>{}[]:,.-_=@/\x00\x01\x02é密\u200b\ud800", "\\n", "\\u0040", "密码", "<PERSON>"]
KEYS = ["password", "dob", "name", "first_name", "value", "type", "phone", "address", "city", "token", "id"]

REDACTORS = st.sampled_from(
    [
        Redactor(frozenset({"soc2"})),
        Redactor(frozenset({"hipaa"})),
        Redactor(frozenset({"gdpr"}), (("code", r"[A-Z]{3}|\b\d"), ("rest", "is .*"))),
    ]
)
PIECES = st.sampled_from(SAMPLES) | st.sampled_from(WORDS) | st.sampled_from(SPECIAL_STRINGS) | st.text(max_size=3)
TEXTS = st.builds(str.join, st.sampled_from(["", " "]), st.lists(PIECES, max_size=8))
VALUES = st.recursive(
    TEXTS | st.integers() | st.none() | st.booleans(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS) | TEXTS, inner, max_size=4)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)
seeded = settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def get_shape(value):
    if isinstance(value, dict):
        return {index: get_shape(item) for index, item in enumerate(value.values())}
    return [get_shape(item) for item in value] if isinstance(value, list) else value is None


@seeded
@given(REDACTORS, TEXTS)
def test_redacting_text_twice_changes_nothing(redactor, text):
    once = redactor.redact_text(text)
    assert redactor.redact_text(once) == once


@seeded
@given(REDACTORS, TEXTS)
def test_spans_are_exactly_what_is_replaced(redactor, text):
    text = expected = "x " + text  # not JSON, where a number gains quotes
    limit = len(text)
    for start, end, entity in reversed(redactor.find_spans(text)):
        assert 0 <= start < end <= limit
        expected, limit = f"{expected[:start]}<{entity}>{expected[end:]}", start
    assert expected == redactor.redact_text(text)


@seeded
@given(REDACTORS, VALUES)
def test_json_keeps_its_shape_and_reads_the_same_in_a_string(redactor, value):
    serialized = json.dumps([value])
    value = json.loads(serialized)
    once = redactor.redact_json(value)
    assert get_shape(once) == get_shape(value)
    assert redactor.redact_json(once) == once
    assert json.loads(redactor.redact_text(serialized)) == once


@seeded
@given(REDACTORS, TEXTS, TEXTS, st.sampled_from(["kim@example.com", "+44 20 7946 0321", "AKIAIOSFODNN7EXAMPLE"]))
def test_no_surrounding_text_hides_a_value(redactor, before, after, value):
    assert value not in redactor.redact_text(f"{before} ; {value} ; {after}")


def test_threads_get_the_same_results():
    redactor = Redactor(frozenset({"hipaa"}))
    documents = [{f"key {index}": sample} for index, sample in enumerate(SAMPLES)] * 4
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(redactor.redact_json, documents)) == [
            redactor.redact_json(document) for document in documents
        ]


def test_every_sampled_entry_of_the_lexicon_is_found():
    lines = Path(lexicon.__file__).with_suffix(".txt").read_text().strip().splitlines()
    entries = [line.split("\t") for line in lines]
    for word, tags in entries[::7] + entries[-1:]:
        assert lexicon.get_tags(word) == tags


def test_a_profile_without_names_never_opens_the_lexicon():
    program = """
import sys
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
from threadkeep.server.redaction.redactor import Redactor
for profile in ("soc2", "gdpr"):
    Redactor(frozenset({profile})).redact_text("Maria Okafor, password: hunter2")
    print(any(path.endswith("lexicon.txt") for path in opened))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["False", "True"]


@seeded
@given(REDACTORS, TEXTS)
def test_redact_with_spans_equals_the_two_separate_calls(redactor, text):
    assert redactor.redact_with_spans(text) == (redactor.redact_text(text), redactor.find_spans(text))
