"""Each detector's own examples, and whole kinds of fault that other redactors have had."""

import re

import pytest

from threadkeep.server.redaction.detectors.registry import DETECTORS
from threadkeep.server.redaction.profiles import PROFILES, EntityGroup
from threadkeep.server.redaction.redactor import Redactor

HIPAA = Redactor(frozenset({"hipaa"}))
EXAMPLES = [(detector, example) for detector in DETECTORS for example in detector.examples]


def strip_marks(example):
    return re.sub("[«»]", "", example)


def mark_spans(redactor, text):
    for start, end, _ in reversed(redactor.find_spans(text)):
        text = f"{text[:start]}«{text[start:end]}»{text[end:]}"
    return text


@pytest.mark.parametrize(("detector", "example"), EXAMPLES, ids=[detector.entity for detector, _ in EXAMPLES])
def test_a_detector_finds_exactly_what_its_example_marks(detector, example):
    minimal_profile = next(name for name, groups in PROFILES.items() if detector.group in groups)
    redactor = Redactor(frozenset({minimal_profile}))
    assert mark_spans(redactor, strip_marks(example)) == example
    if "«" in example:
        assert detector.entity in {span.entity for span in redactor.find_spans(strip_marks(example))}


def test_every_detector_has_an_example_that_it_finds_by_itself():
    for detector in DETECTORS:
        texts = [text for example in detector.examples if (text := strip_marks(example)).isascii()]
        assert any(list(detector.find_offsets(text, text.encode())) for text in texts), detector.examples


SAMPLE_BY_GROUP = {
    EntityGroup.SECRETS: "password: hunter2",
    EntityGroup.PAYMENT: "4111 1111 1111 1111",
    EntityGroup.CONTACT: "kim@example.com",
    EntityGroup.GOVERNMENT: "536-90-4399",
    EntityGroup.NETWORK: "203.0.113.7",
    EntityGroup.PERSON: "Maria Okafor",
    EntityGroup.HEALTH: "MRN 00482913",
    EntityGroup.SAFE_HARBOR: "March 5, 2021",
}


@pytest.mark.parametrize(
    ("profiles", "count"),
    [
        ("none", 0),
        ("pci_dss", 2),
        ("pii_basic", 4),
        ("soc2 iso_27001", 5),
        ("gdpr ccpa fedramp nist_800_53", 7),
        ("hipaa", 8),
    ],
)
def test_a_profile_removes_its_groups_and_no_others(profiles, count):
    for profile in profiles.split():
        redactor = Redactor(frozenset({profile}))
        assert [group for group, text in SAMPLE_BY_GROUP.items() if redactor.find_spans(text)] == list(EntityGroup)[
            :count
        ]


@pytest.mark.parametrize(
    "text",
    [
        "at 1712345678904, then 1712345678904123 and 1712345678904123453",
        "id 45320151-1283-0366-8a1c-0b7be04d2a6f and 550e8400-e29b-41d4-a716-446655440000",
        "serial 2024010101, epoch 1712345678, item 8384507844",
        "order 112-3456789-1234567, tracking 1Z999AA10123456784, ISBN 978-0-306-40615-7",
        "refund my card for order 4532123456789012 and phone me about item 4155550132",
        "an A4 sheet, a T3 instance, the B12 level and flight DL1234",
        "Face::add, std::bad_cast, a[1::2], dead::beef and 12:34:56",
        '{"prompt_tokens": 1234567, "token_type": "bearer", "NextToken": "AAEAAb9x81Qz", "token": "information"}',
        "pi is 3.14159265358979 and the total is $1,234,567.89",
        "password = getpass(); token = tokens[i+1]; secret = process.env.JWT_SECRET",
        '<input type="password" name="password">',
        "Passwords must be 8-20 characters. I forgot my password and the reset link expired.",
        "First name:\nLast name:\nDate of birth:\nPassword:\nEmail:",
        "Will the Rose Gold watch ship with Basic Economy? Mark it as urgent.",
        "Is a Wells score useful in Guillain-Barré syndrome or Lou Gehrig's disease, diagnosed in 2021?",
        "Mein Paket ist nicht angekommen. Können Sie mir eine Rückerstattung geben?",
        "Hola, quiero cambiar mi vuelo para mañana.",
    ],
)
def test_false_positive_candidates_are_not_redacted(text):
    assert HIPAA.redact_text(text) == text


@pytest.mark.parametrize(
    "example",
    [
        "«2221000000000009», «6205500000000000004» and «3056 930902 5904»",
        "«+81 3-1234-5678», «+4915123456789», «030 12345678» or «(02) 9374 4000»",
        "the phone for this booking is «415-555-0132»; use this card for the order: «4111111111111111»",
        "about my order. «536-90-4399», and for the reservation,\n«4111111111111111»",
        "«415-555-0132» «415-555-0133»",
        "カードは«４１１１　１１１１　１１１１　１１１１»です",
        "请联系«13812345678»或«zhang@example.cn»，密码是«abc12345»。",
        "«٤١٥-٥٥٥-٠١٣٢» and «536‑90‑4399»",
        "😀 «4111\u200b1111\u00ad11111111» 😀 «kim@exam\u200dple.com»",
        "«Jose\u0301 Garci\u0301a» and «Иван Петров» and «Nguyễn Văn An»",
        "TICKET FOR «ADAEZE NWOSU» AND «JOHN SMITH»",
        "hey i'm «wei zhang», can u add «anna-lena schmidt»",
        "«Oluwaseun Adeyemi» wrote. «Adeyemi» is right.",
        'log: {\\"to\\": \\"x\\n«kim\\u0040example.com»\\", \\"password\\": \\"«open sesame»\\"}',
        "the secret key «wJalrXUtnFEMI/K7MDENG» leaked",
        "key:\n«-----BEGIN EC PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmUA\nAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtz»",
    ],
)
def test_values_are_found_however_they_are_typed(example):
    assert mark_spans(HIPAA, strip_marks(example)) == example
