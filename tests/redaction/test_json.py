import base64
import copy
import json
import random

import pytest

from threadkeep.models.strict_json import ExactFloat
from threadkeep.server.redaction.redactor import Redactor

HIPAA = Redactor(frozenset({"hipaa"}))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"dob": 19900405, "count": 19900405}, {"dob": "<DATE_OF_BIRTH>", "count": 19900405}),
        ({"firstName": "Sun", "weather": "Sun"}, {"firstName": "<PERSON>", "weather": "Sun"}),
        ({"phones": [4155550132], "item_id": 4155550132}, {"phones": ["<PHONE_NUMBER>"], "item_id": 4155550132}),
        ({"db_password": 'a "b" c.d'}, {"db_password": "<PASSWORD>"}),
        ({"patient": {"id": "48213"}, "id": "48213"}, {"patient": {"id": "<MEDICAL_RECORD_NUMBER>"}, "id": "48213"}),
        ({"name": "DB_PASSWORD", "value": "abc"}, {"name": "DB_PASSWORD", "value": "<PASSWORD>"}),
        ({"密码": "abc", "téléphone": "5550132"}, {"密码": "<PASSWORD>", "téléphone": "<PHONE_NUMBER>"}),
        ([4111111111111111, 1.5, True, None], ["<CREDIT_CARD>", 1.5, True, None]),
        ({"id": "536-90-4399", "type": "kim@example.com"}, {"id": "<US_SSN>", "type": "<EMAIL_ADDRESS>"}),
        ({"name": "Ann Lee", "input": {}}, {"name": "<PERSON>", "input": {}}),
    ],
)
def test_a_key_is_context_whether_parsed_or_in_a_string(value, expected):
    before = copy.deepcopy(value)
    assert HIPAA.redact_json(value) == expected
    assert value == before
    assert HIPAA.redact_text(json.dumps(value, indent=1)) == json.dumps(expected, indent=1)


def test_colliding_keys_are_numbered_and_keep_their_order():
    value = {"z": 0, "a@example.com": 1, "b@example.com": 2, "<EMAIL_ADDRESS_2>": 3, "c@example.com": 4}
    expected = {"z": 0, "<EMAIL_ADDRESS>": 1, "<EMAIL_ADDRESS_3>": 2, "<EMAIL_ADDRESS_2>": 3, "<EMAIL_ADDRESS_4>": 4}
    assert list(HIPAA.redact_json(value).items()) == list(expected.items())
    assert HIPAA.redact_text(json.dumps(value)) == json.dumps(expected)


def test_escapes_in_tool_arguments_stay_whole():
    arguments = r'{"q":"hi\nkim\u0040example.com\n\ud83d\ude00\t536-90-4399","inner":"{\"cvv\": 123}","n":1.50}'
    assert HIPAA.redact_json({"arguments": arguments}) == {
        "arguments": r'{"q":"hi\n<EMAIL_ADDRESS>\n\ud83d\ude00\t<US_SSN>","inner":"{\"cvv\": \"<CARD_SECURITY_CODE>\"}'
        '","n":1.50}'
    }


def test_a_repeated_key_hides_nothing():
    assert HIPAA.redact_text('\ufeff{"to": "kim@example.com", "to": 1}') == '\ufeff{"to": "<EMAIL_ADDRESS>", "to": 1}'


def test_json_that_was_truncated_is_read_as_text():
    assert HIPAA.redact_text('{"dob": "1990-04-05", "password": "a b c", "no') == (
        '{"dob": "<DATE_OF_BIRTH>", "password": "<PASSWORD>", "no'
    )


def test_any_depth_is_redacted():
    value = "kim@example.com"
    for _ in range(5000):
        value = [value]
    value = HIPAA.redact_json(value)
    for _ in range(5000):
        (value,) = value
    assert value == "<EMAIL_ADDRESS>"
    assert (
        HIPAA.redact_text("[" * 5000 + '"kim@example.com"' + "]" * 5000)
        == "[" * 5000 + '"<EMAIL_ADDRESS>"' + "]" * 5000
    )


def test_agent_items_keep_their_ids_names_and_blobs():
    generator = random.Random(7)

    def blob(size, encode=base64.b64encode):
        return encode(generator.randbytes(size)).decode()

    def call_id(prefix):
        return prefix + blob(18).replace("+", "a").replace("/", "B")

    items = [{"type": "input_image", "image_url": "data:image/png;base64," + blob(300_000)}]
    for name in ("get_user_details", "search", "alexa", "maria", "Charlie") * 60:
        items += [
            {
                "type": "function_call",
                "id": "fc_" + generator.randbytes(24).hex(),
                "call_id": call_id("call_"),
                "name": name,
            },
            {"role": "assistant", "tool_calls": [{"id": call_id("toolu_"), "function": {"name": name}}]},
            {"type": "reasoning", "encrypted_content": "gAAAAA" + blob(900, base64.urlsafe_b64encode)},
            {"type": "thinking", "signature": blob(200)},
        ]
    assert HIPAA.redact_json(items) == items


def test_a_value_beside_a_blob_is_still_redacted():
    blob = base64.b64encode(random.Random(7).randbytes(300)).decode()
    assert HIPAA.redact_text(f"{blob}/4111111111111111 token={blob}") == f"{blob}/<CREDIT_CARD> token=<SECRET>"


def test_an_exact_float_is_scanned_as_its_literal_and_kept_when_nothing_matches():
    amount, code = ExactFloat("12345678901234567.89"), ExactFloat("1.10")
    redacted = Redactor(frozenset({"hipaa"}), (("code", r"^1\.10$"),)).redact_json([amount, code, 1.1])
    assert redacted[0] is amount
    assert redacted[1:] == ["<CODE>", 1.1]
