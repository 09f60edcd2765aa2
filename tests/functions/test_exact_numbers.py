"""Every digit of a number comes back, on both APIs and under any profile."""

from decimal import Decimal

import pytest

from tests.support.api import MEMORY_PATH, assert_success, conversation_path
from tests.support.client import create_client

LEGACY_PATH = "/_plugins/_ml/memory"
NUMBERS = '{"amount":12345678901234567.89,"price":1.10,"tiny":1e-400,"large":123456789012345678901234567890,"e":2E5}'


@pytest.mark.parametrize("profile", ["none", "gdpr"])
def test_numbers_come_back_as_they_were_written(org, profile):
    org.configure(redact_profile=profile)
    admin, path = org.create_admin(), conversation_path("c")
    assert_success(
        admin.post(f"{MEMORY_PATH}/conversations", content=f'{{"scope":{{"session":"c"}},"additional_info":{NUMBERS}}}')
    )
    assert_success(admin.post(f"{path}/messages", content=f'{{"content":{NUMBERS},"additional_info":{NUMBERS}}}'))
    assert_success(admin.put(f"{LEGACY_PATH}/c", content='{"additional_info":{"more":{"n":0.30000000000000000001}}}'))

    assert admin.get(f"{path}/messages").text.count(NUMBERS) == 2
    assert admin.post(f"{MEMORY_PATH}/messages/_search", json={}).text.count(NUMBERS) == 2
    assert NUMBERS in admin.get(f"{LEGACY_PATH}/c/messages").text
    for conversation in (
        admin.get(path),
        admin.get(f"{LEGACY_PATH}/c"),
        admin.get(f"{MEMORY_PATH}/users/admin/_export"),
    ):
        assert NUMBERS[:-1] + ',"more":{"n":0.30000000000000000001}}' in conversation.text


def test_numbers_survive_masking_and_a_rewrite(org):
    admin, path = org.create_admin(), f"{conversation_path('c')}/messages"
    admin.create_conversation("c")
    assert_success(admin.post(path, content=f'{{"content":[{NUMBERS},"kim@example.com"]}}'))
    org.configure(redact_profile="pii_basic")
    expected = f'[{NUMBERS},"<EMAIL_ADDRESS>"]'
    assert expected in admin.get(path).text
    assert_success(admin.post(f"{MEMORY_PATH}/org/_redact_stored"))
    assert expected in admin.get(path).text


def test_a_number_is_found_by_the_literal_that_stored_it(ann):
    ann.create_conversation("c")
    assert_success(ann.post(f"{conversation_path('c')}/messages", content=f'{{"additional_info":{NUMBERS}}}'))
    for field, literal in (("amount", "12345678901234567.89"), ("price", "1.10")):
        query = f'{{"query":{{"term":{{"additional_info.{field}":{literal}}}}}}}'
        assert assert_success(ann.post(f"{MEMORY_PATH}/messages/_search", content=query))["total"] == 1


def test_the_client_stores_and_returns_every_digit(ann):
    client = create_client(ann)
    message_id = client.append(client.create_conversation(), {"content": {"amount": Decimal("12345678901234567.89")}})
    assert str(client.get_message(message_id)["content"]["amount"]) == "12345678901234567.89"
