import base64
import random
import string

import pytest

from threadkeep.server.redaction.redactor import Redactor

REDACTOR = Redactor(frozenset({"hipaa"}), (("pin", "[0-9]{4}"),))
TOKEN_ID = "call_Xq3vT804417LmZp9RkWb2NdY"


def test_a_broad_pattern_leaves_random_tokens_intact():
    generator = random.Random(1)
    for _ in range(300):
        signature = base64.b64encode(generator.randbytes(400)).decode()
        item = {
            "id": "rs_" + generator.randbytes(24).hex(),
            "call_id": "toolu_01" + "".join(generator.choices(string.ascii_letters + string.digits, k=22)),
            "encrypted_content": "gAAAAAB" + base64.urlsafe_b64encode(generator.randbytes(900)).decode(),
            "provider_data": {"thought_signature": signature},
            "thinking": {"encrypted_content": f"{signature}\n{signature}"},
        }
        assert REDACTOR.redact_json(item) == item


@pytest.mark.parametrize(
    "value",
    [
        {"id": "msg_kim@example.com"},
        {"id": "rs_078-05-1120"},
        {"id": "call_4111111111111111"},
        {"id": "msg_123456789012345678901234"},
        {"id": "cus_Xq3vT804417LmZp9RkWb2NdY"},
        {"id": f"{TOKEN_ID} 1234"},
        {"note": TOKEN_ID},
        {"output": {"id": TOKEN_ID}},
        {"encrypted_content": "my pin is 1234"},
        {"encrypted_content": "Zm9vYmFy" * 20 + "\n1234"},
        {"encrypted_content": "Zm9vYmFy" * 20 + "/4111111111111111"},
    ],
)
def test_other_keys_and_shapes_are_redacted(value):
    assert REDACTOR.redact_json(value) != value


@pytest.mark.parametrize(("pattern", "expected"), [(r"call_\w+", "<CALL>"), ("[A-Za-z0-9]{24}", "call_<CALL>")])
def test_a_pattern_that_matches_a_whole_token_redacts_it(pattern, expected):
    assert Redactor(frozenset(), (("call", pattern),)).redact_json({"id": TOKEN_ID}) == {"id": expected}
