"""Every route against every role, another user and another org."""

import importlib
import json
import re
from typing import NamedTuple

import pytest

from tests.support.api import KEYS_PATH, MEMORY_PATH, Caller, assert_error, assert_success

LEGACY_PATH = "/_plugins/_ml/memory"
CONVERSATION_PATH = f"{MEMORY_PATH}/conversations/{{conversation_id}}"
MATCH_ALL = {"query": {"match_all": {}}}
SECRET = "quokka"

READ, WRITE, FULL, DELEGATE, AUDITOR, OPERATOR = ROLES = [
    f"memory_{role}" for role in ("read", "read_write", "full_access", "delegate", "auditor", "operator")
]
READERS, WRITERS = {READ, WRITE, FULL, AUDITOR}, {WRITE, FULL}


class Case(NamedTuple):
    method: str
    path: str
    allowed: set
    action: str
    body: dict | None = None

    def send(self, caller, path_values, **params):
        return caller.request(self.method, self.path.format_map(path_values), json=self.body, params=params)


DATA = [
    Case("POST", f"{MEMORY_PATH}/conversations", WRITERS, "conversation_create", {}),
    Case(
        "POST",
        f"{MEMORY_PATH}/conversations/_bulk",
        WRITERS,
        "conversation_create",
        {"conversations": [{"messages": [{"input": "a"}]}]},
    ),
    Case("GET", f"{MEMORY_PATH}/conversations", READERS, "conversation_list"),
    Case("POST", f"{MEMORY_PATH}/conversations/_search", READERS, "conversation_search", MATCH_ALL),
    Case("GET", CONVERSATION_PATH, READERS, "conversation_get"),
    Case("PUT", CONVERSATION_PATH, WRITERS, "conversation_update", {"name": "n"}),
    Case("DELETE", CONVERSATION_PATH, WRITERS, "conversation_delete"),
    Case("POST", f"{CONVERSATION_PATH}/messages", WRITERS, "interaction_create", {"input": "a"}),
    Case("GET", f"{CONVERSATION_PATH}/messages", READERS, "interaction_list"),
    Case("POST", f"{CONVERSATION_PATH}/messages/_search", READERS, "interaction_search", MATCH_ALL),
    Case("POST", f"{CONVERSATION_PATH}/messages/_bulk", WRITERS, "interaction_create", {"messages": [{"input": "a"}]}),
    Case("POST", f"{CONVERSATION_PATH}/messages/_retract", WRITERS, "interaction_retract", {"last": 1}),
    Case("POST", f"{MEMORY_PATH}/messages/_search", READERS, "interaction_search", MATCH_ALL),
    Case("GET", f"{MEMORY_PATH}/messages/{{message_id}}", READERS, "interaction_get"),
    Case("GET", f"{MEMORY_PATH}/messages/{{message_id}}/traces", READERS, "interaction_traces"),
    Case("DELETE", f"{MEMORY_PATH}/messages/{{message_id}}", {FULL}, "interaction_destroy"),
]
LEGACY = [
    Case("POST", LEGACY_PATH, WRITERS, "conversation_create", {}),
    Case("GET", LEGACY_PATH, READERS, "conversation_list"),
    *(Case(method, f"{LEGACY_PATH}/_search", READERS, "conversation_search", MATCH_ALL) for method in ("GET", "POST")),
    Case("GET", f"{LEGACY_PATH}/{{memory_id}}", READERS, "conversation_get"),
    Case("PUT", f"{LEGACY_PATH}/{{memory_id}}", WRITERS, "conversation_update", {"name": "n"}),
    Case("DELETE", f"{LEGACY_PATH}/{{memory_id}}", WRITERS, "conversation_delete"),
    Case("POST", f"{LEGACY_PATH}/{{memory_id}}/messages", WRITERS, "interaction_create", {"input": "a"}),
    Case("GET", f"{LEGACY_PATH}/{{memory_id}}/messages", READERS, "interaction_list"),
    *(
        Case(method, f"{LEGACY_PATH}/{{memory_id}}/_search", READERS, "interaction_search", MATCH_ALL)
        for method in ("GET", "POST")
    ),
    Case("GET", f"{LEGACY_PATH}/message/{{message_id}}", READERS, "interaction_get"),
    Case("PUT", f"{LEGACY_PATH}/message/{{message_id}}", WRITERS, "interaction_update", {"response": "r"}),
    Case("GET", f"{LEGACY_PATH}/message/{{message_id}}/traces", READERS, "interaction_traces"),
]
# Those that would change something for every test are sent a request that passes authorization and then fails.
ADMIN = [
    Case("PUT", KEYS_PATH, {FULL, OPERATOR}, "apikey_create", {"name": "k", "user": "u", "roles": [READ]}),
    Case("GET", KEYS_PATH, {FULL, OPERATOR}, "apikey_get"),
    Case("GET", f"{KEYS_PATH}/{{key_id}}", {FULL, OPERATOR}, "apikey_get"),
    Case("DELETE", f"{KEYS_PATH}/{{key_id}}", {FULL, OPERATOR}, "apikey_revoke"),
    Case("GET", f"{MEMORY_PATH}/users/{{user}}", {FULL, AUDITOR}, "user_get"),
    Case("GET", f"{MEMORY_PATH}/orgs/{{org}}", {OPERATOR}, "org_get"),
    Case("GET", "/_cluster/settings", {OPERATOR}, "cluster_settings_get"),
    Case("PUT", "/_cluster/settings", {OPERATOR}, "cluster_settings_update", {}),
    Case("GET", f"{MEMORY_PATH}/org/settings", {FULL}, "org_settings_get"),
    Case("PUT", f"{MEMORY_PATH}/org/settings", {FULL}, "org_settings_update", {}),
    Case("GET", f"{MEMORY_PATH}/org/_masking", {FULL}, "org_settings_get"),
    Case("POST", f"{MEMORY_PATH}/org/_redact_stored", {FULL}, "org_redact_stored"),
    Case("GET", f"{MEMORY_PATH}/org/_redact_stored", {FULL}, "org_redact_stored"),
    Case("POST", f"{MEMORY_PATH}/_redact", set(ROLES), "", {"texts": []}),
    Case("GET", f"{MEMORY_PATH}/users/{{user}}/_export", {FULL, AUDITOR}, "user_export"),
    Case("DELETE", f"{MEMORY_PATH}/users/{{user}}", {FULL}, "user_erase"),
    Case("DELETE", f"{MEMORY_PATH}/org/{{org}}", {OPERATOR}, "org_erase"),
    Case("GET", f"{MEMORY_PATH}/erasures/{{erasure_id}}", {FULL, OPERATOR}, "erasure_get"),
    Case("GET", f"{MEMORY_PATH}/audit", {AUDITOR, OPERATOR}, "audit_get"),
    Case("GET", f"{MEMORY_PATH}/usage", {FULL}, "usage_get"),
    Case("GET", f"{MEMORY_PATH}/migration", {OPERATOR}, "migration_get"),
    Case("PUT", f"{MEMORY_PATH}/migration", {OPERATOR}, "migration_update", {"unknown": 1}),
    Case("GET", f"{MEMORY_PATH}/health", {OPERATOR}, "health_get"),
    Case("GET", "/", set(ROLES), ""),
]


def parametrize_cases(*groups):
    all_cases = [case for group in groups for case in group]
    return pytest.mark.parametrize("case", all_cases, ids=[f"{case.method} {case.path}" for case in all_cases])


def seed_conversation(owner):
    conversation = owner.create_conversation(name=SECRET)
    message = owner.append(conversation, input=SECRET)
    owner.append(conversation, input=SECRET, parent_interaction_id=message)
    path_values = {
        "conversation_id": conversation,
        "memory_id": conversation,
        "message_id": message,
        "user": owner.name,
    }
    return path_values | {"key_id": "none", "erasure_id": "none", "org": "nobodys"}


@pytest.fixture(scope="module")
def callers_by_role(shared_org):
    return {role: shared_org.create_user("holder-of-each-role", role) for role in ROLES}


@pytest.fixture(scope="module")
def owner_data(shared_org):
    owner = shared_org.create_user()
    erasure = assert_success(shared_org.create_admin().delete(f"{MEMORY_PATH}/users/nobody"))["erasure_id"]
    return owner, seed_conversation(owner) | {"key_id": owner.key_id, "erasure_id": erasure}


@pytest.fixture(scope="module")
def other_callers(api, shared_org, owner_data):
    """Another user of the org, and a user of the same name who has every role in another org."""
    same_name_user = api.create_org().create_user(owner_data[0].name, FULL, AUDITOR, DELEGATE)
    same_name_user.create_conversation()
    return shared_org.create_user(), same_name_user


def test_every_route_is_listed_here():
    apps = [
        importlib.import_module(f"functions.{name}.app")
        for name in ("conversations", "messages", "search", "legacy", "admin")
    ]
    served = {(route.method, route.path) for app in apps for route in app.router.routes if route.action}
    assert served | {("GET", "/")} == {(case.method, case.path) for case in DATA + LEGACY + ADMIN}


@parametrize_cases(DATA, LEGACY, ADMIN)
def test_each_role_gets_exactly_its_actions(api, callers_by_role, case):
    path_values = seed_conversation(callers_by_role[WRITE])
    for role, caller in callers_by_role.items():
        response = case.send(
            caller,
            seed_conversation(callers_by_role[WRITE]) if role in case.allowed and case.method != "GET" else path_values,
        )
        if role not in case.allowed:
            assert assert_error(response, 403) == f"no permissions for [cluster:admin/lucenia/memory/{case.action}]"
        else:
            assert response.status_code in ((200, 400, 404) if case in ADMIN else (200,)), response.text
    assert_error(case.send(Caller(api.transport, ""), path_values), 401)


@parametrize_cases(DATA, LEGACY)
def test_another_users_id_gets_the_response_of_an_unknown_id(shared_org, owner_data, other_callers, case):
    owner, path_values = owner_data
    unknown = {name: re.sub("^[0-9a-f]{8}", "00000000", value) for name, value in path_values.items()}
    before = shared_org.read_documents({"term": {"user": owner.name}})
    for other_caller in other_callers:
        response, for_unknown = case.send(other_caller, path_values), case.send(other_caller, unknown)
        assert SECRET not in response.text and response.status_code == for_unknown.status_code
        if "{" in case.path:
            assert response.status_code in (403, 404) or response.json() == {"found": False}
            assert re.sub(r"\[[0-9a-f]{8}", "[00000000", response.text) == for_unknown.text
    assert shared_org.read_documents({"term": {"user": owner.name}}) == before


@parametrize_cases([case for case in ADMIN if case.allowed != {OPERATOR}])
def test_administering_one_org_returns_and_changes_nothing_of_another(shared_org, owner_data, other_callers, case):
    owner, path_values = owner_data
    response = case.send(other_callers[1], path_values)
    assert not re.search(f"{SECRET}|{owner.key_id}|{path_values['erasure_id']}|{shared_org.name}", response.text)
    assert owner.get_message(path_values["message_id"])["input"] == SECRET
    assert "revoked_time" not in assert_success(shared_org.api.operator.get(f"{KEYS_PATH}/{owner.key_id}"))


@parametrize_cases(DATA)
def test_naming_another_org_or_user_is_forbidden_and_naming_your_own_is_allowed(
    shared_org, callers_by_role, owner_data, case
):
    caller = callers_by_role[WRITE if WRITE in case.allowed else FULL]
    path_values = seed_conversation(caller)
    others = [{"tenant": "another"}, {"tenant": shared_org.name.upper()}, {"user": owner_data[0].name}]
    for other in others[: 3 if WRITE in case.allowed else 2]:
        assert_error(case.send(caller, path_values, **other), 403)
        if case.body not in (None, MATCH_ALL):
            assert_error(case._replace(body=case.body | {"scope": other}).send(caller, path_values), 403)
    assert_success(case.send(caller, path_values, tenant=shared_org.name, user=caller.name))


def test_an_administrator_does_not_read_other_users_through_the_data_routes(shared_org, owner_data):
    admin, (owner, path_values) = shared_org.create_admin(), owner_data
    assert SECRET not in json.dumps(
        [admin.search(), admin.list_conversations(), admin.get_message(path_values["message_id"])]
    )
    assert_error(admin.get(f"{MEMORY_PATH}/conversations", params={"user": owner.name}), 403)
