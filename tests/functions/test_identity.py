import base64
import time
from unittest.mock import ANY
from urllib.parse import quote

import pytest

from tests.support.api import KEYS_PATH, MEMORY_PATH, Caller, assert_error, assert_success, conversation_path
from tests.support.issuer import Issuer, generate_private_key

LIST_PATH = f"{MEMORY_PATH}/conversations"
READER_KEY_REQUEST = {"name": "k", "user": "u", "roles": ["memory_read"]}


def test_a_key_is_returned_once_and_stored_only_as_a_hash(api, org):
    admin = org.create_admin()
    created = assert_success(admin.put(KEYS_PATH, json=READER_KEY_REQUEST))
    key_id, secret = base64.b64decode(created["api_key"]).decode().split(":")
    assert created == {
        "id": key_id,
        "api_key": ANY,
        "expires_time": pytest.approx((time.time() + 365 * 86400) * 1000, abs=60_000),
    }
    expected = READER_KEY_REQUEST | {
        "id": key_id,
        "org": org.name,
        "backend_roles": [],
        "created_time": ANY,
        "expires_time": ANY,
    }
    assert assert_success(admin.get(f"{KEYS_PATH}/{key_id}")) == expected
    assert assert_success(admin.get(KEYS_PATH))["api_keys"] == [expected, ANY]
    assert secret not in str(api.read_documents(f"{api.prefix}-keys,{api.prefix}-audit"))
    for scheme in ("ApiKey", "apikey", "Basic"):
        assert Caller(api.transport, f"{scheme} {created['api_key']}").list_conversations()["total"] == 0


def test_missing_and_wrong_credentials_are_rejected(api, ann):
    wrong = [f"{ann.key_id}:wrong", f"{ann.key_id}:", "unknown:secret", ":", "no colon", "é" * 600 + ":a"]
    headers = ["", "ApiKey", "ApiKey !!!", "Digest x", "Bearer x"]
    for header in headers + [f"ApiKey {base64.b64encode(pair.encode()).decode()}" for pair in wrong]:
        assert_error(Caller(api.transport, header).get(LIST_PATH), 401)


def test_a_revoked_key_stops_working_within_the_cache_time(shared_org, ann, environment):
    ann.list_conversations()
    assert_success(shared_org.create_admin().delete(f"{KEYS_PATH}/{ann.key_id}"))
    time.sleep(float(environment["THREADKEEP_CACHE_SECONDS"]))
    assert "revoked" in assert_error(ann.get(LIST_PATH), 401)


def test_an_expired_key_is_rejected(shared_org):
    assert "expired" in assert_error(shared_org.create_user(expires_in_days=1e-9).get(LIST_PATH), 401)


@pytest.mark.parametrize(
    ("extra", "status"),
    [
        ({"org": "other"}, 403),
        ({"roles": ["memory_operator"]}, 403),
        ({"backend_roles": ["staff"]}, 403),
        ({"roles": ["memory_read", "made_up"]}, 400),
        ({"roles": []}, 400),
        ({"expires_in_days": 0}, 400),
    ],
)
def test_an_orgs_administrator_cannot_create_keys_beyond_the_org(shared_org, extra, status):
    assert next(iter(extra)) in assert_error(
        shared_org.create_admin().put(KEYS_PATH, json=READER_KEY_REQUEST | extra), status
    )


def test_an_orgs_administrator_sees_no_other_orgs_keys_and_no_operators(api, org, ann):
    admin = org.create_admin()
    for key_id in (ann.key_id, org.create_user("op", "memory_operator").key_id, api.operator.key_id):
        assert_error(admin.get(f"{KEYS_PATH}/{key_id}"), 404)
        assert_error(admin.delete(f"{KEYS_PATH}/{key_id}"), 404)
    assert [key["id"] for key in assert_success(admin.get(KEYS_PATH))["api_keys"]] == [admin.key_id]
    assert assert_success(api.operator.get(KEYS_PATH, params={"org": org.name}))["total"] == 2


def test_one_backend_key_serves_two_users_who_cannot_see_each_other(shared_org):
    def create_delegate(user):
        caller = Caller(shared_org.api.transport, backend.headers["Authorization"])
        caller.headers["X-Memory-User"] = user
        return caller

    backend = shared_org.create_user(None, "memory_delegate", "memory_read_write")
    zoe = shared_org.create_user(f"zoë {backend.name}")
    as_zoe, as_yan = create_delegate(f"UTF-8''{quote(zoe.name)}"), create_delegate(f"yan-{backend.name}")
    as_zoe.create_conversation("c")
    message = as_zoe.append("c", input="private")
    assert zoe.get_message(message)["input"] == "private"
    assert (
        as_yan.get_message(message) == as_yan.get_conversation("c") == backend.get_conversation("c") == {"found": False}
    )
    assert as_yan.search()["total"] == 0
    assert_error(as_yan.get(LIST_PATH, params={"user": zoe.name}), 403)
    assert_error(create_delegate("").get(LIST_PATH), 400)
    assert_success(as_zoe.delete(conversation_path("c")))
    (record,) = shared_org.read_audit_log(key_id=backend.key_id)
    assert (record["actor"], record["user"]) == (backend.name, zoe.name)


def test_delegation_needs_its_role_and_adds_no_other(shared_org, ann):
    header = {"X-Memory-User": ann.name}
    assert "delegate" in assert_error(shared_org.create_admin().get(LIST_PATH, headers=header), 403)
    assert_error(shared_org.create_user(None, "memory_delegate").get(LIST_PATH, headers=header), 403)
    assert_error(shared_org.create_user(None, "memory_delegate", "memory_read").post(LIST_PATH, headers=header), 403)


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def bearer(api, issuer, shared_org, monkeypatch):
    for name, value in issuer.variables.items():
        monkeypatch.setenv(name, value)
    return lambda **claims: Caller(api.transport, f"Bearer {issuer.create_token(**{'org': shared_org.name} | claims)}")


def test_a_token_reaches_the_same_data_as_its_users_key(bearer, ann):
    bearer(sub=ann.name).create_conversation("c", name="mine")
    assert ann.get_conversation("c")["name"] == "mine"
    assert bearer(sub=ann.name.upper()).get_conversation("c") == {"found": False}


@pytest.mark.parametrize(
    "claims",
    [
        {"key": generate_private_key()},
        {"key": "shared secret, long enough for the algorithm", "algorithm": "HS256"},
        {"key": "", "algorithm": "none"},
        {"exp": time.time() - 60},
        {"exp": None},
        {"nbf": time.time() + 3600},
        {"aud": "another"},
        {"aud": "threadkeep-staging"},
        {"aud": None},
        {"aud": None, "client_id": "threadkeep"},
        {"iss": "https://another.example"},
    ],
    ids=lambda claims: "-".join(claims),
)
def test_forged_expired_and_wrong_audience_tokens_are_rejected(bearer, claims):
    assert_error(bearer(**claims).get(LIST_PATH), 401)


def test_a_token_needs_an_org_and_gets_only_allowed_roles(bearer, monkeypatch):
    assert "org" in assert_error(bearer(org=None).get(LIST_PATH), 403)
    assert_error(bearer(org=["a"]).get(LIST_PATH), 403)
    assert_error(bearer(roles=None).get(LIST_PATH), 403)
    assert_error(bearer(roles=["memory_full_access"]).get(KEYS_PATH), 403)
    monkeypatch.setenv("THREADKEEP_JWT_ALLOWED_ROLES", "memory_full_access,memory_operator")
    assert_success(bearer(roles=["memory_full_access"]).get(KEYS_PATH))
    assert_error(bearer(roles=["memory_operator"]).get("/_cluster/settings"), 403)


def test_a_cognito_access_token_works_with_a_fixed_org(bearer, shared_org, ann, monkeypatch):
    ann.create_conversation("c")
    monkeypatch.setenv("THREADKEEP_JWT_ORG", shared_org.name)
    assert "either" in assert_error(bearer().get(LIST_PATH), 401)
    settings = {
        "ORG_CLAIM": "",
        "USER_CLAIM": "username",
        "ROLES_CLAIM": "cognito:groups",
        "DEFAULT_ROLES": "memory_read",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"THREADKEEP_JWT_{name}", value)
    token = bearer(aud=None, client_id="threadkeep", token_use="access", username=ann.name, org="ignored")
    assert token.list_conversations()["total"] == 1
    assert_error(token.post(LIST_PATH), 403)

    def create_token(*groups):
        return bearer(username=ann.name, **{"cognito:groups": list(groups)})

    # Cognito puts each federated user into a group that is named for the identity provider.
    assert create_token("us-east-1_AbCdEf123_Google").list_conversations()["total"] == 1
    assert_success(create_token("us-east-1_AbCdEf123_Google", "memory_read_write").post(LIST_PATH))
    assert_error(create_token("memory_operator").get(LIST_PATH), 403)
