import json
import time

import pytest

from tests.functions.test_concurrency import run_simultaneously
from tests.support.api import KEYS_PATH, MEMORY_PATH, assert_error, assert_success, conversation_path
from threadkeep.server.bootstrap import get_application
from threadkeep.server.redaction.profiles import PROFILES

LEGACY_PATH = "/_plugins/_ml/memory"
SETTING_PREFIX = "plugins.memory.conversation."
EMAIL, CARD, AWS_KEY = "wanda.quill@example.org", "4539 1488 0343 6467", "AKIAQ3EGRZ7WTLK2XB4D"
BY_WEAKEST_PROFILE = {
    "pci_dss": [CARD, AWS_KEY],
    "pii_basic": [EMAIL, "536-90-4399"],
    "soc2": ["203.0.113.77"],
    "gdpr": ["Dr. Margaret Thompson"],
    "hipaa": ["March 14, 2021"],
}


@pytest.fixture
def update_cluster_settings(api):
    """Changes the deployment's settings, and resets them afterwards."""
    changed_names = set()

    def change(section="persistent", **settings):
        changed_names.update(settings)
        return api.operator.put(
            "/_cluster/settings", json={section: {SETTING_PREFIX + k: v for k, v in settings.items()}}
        )

    yield change
    reset = {SETTING_PREFIX + name: None for name in changed_names}
    if reset:
        assert_success(api.operator.put("/_cluster/settings", json={"persistent": reset, "transient": reset}))


@pytest.fixture
def owner(org):
    """A user who stored sensitive text before their org set a profile."""
    owner = org.create_user("owner")
    owner.create_conversation("c", name=f"About {EMAIL}", additional_info={"contact": EMAIL})
    owner.first_message_id = owner.append(
        "c", input=f"Mail {EMAIL} today", origin=EMAIL, additional_info={"card": CARD}
    )
    owner.append("c", content=f"{'filler ' * 15}{CARD}")
    org.configure(redact_profile="pii_basic")
    return owner


@pytest.mark.parametrize("profile", sorted(PROFILES.keys() - {"none"}))
def test_sensitive_values_reach_no_index_log_or_error(api, org, profile, capfd):
    values = [
        v
        for weakest, profile_values in BY_WEAKEST_PROFILE.items()
        if PROFILES[weakest] <= PROFILES[profile]
        for v in profile_values
    ]
    text = "; ".join(values)
    nested = {"note": text, text: [{"deep": text}], "held": json.dumps({"text": text})}
    message = dict.fromkeys(("input", "prompt_template", "response", "origin", "role"), text)
    message |= {"additional_info": nested, "content": [nested]}
    org.configure(redact_profile=profile, audit_reads=True)
    user, path = org.create_user(), conversation_path("c")
    user.headers["Idempotency-Key"] = "only the first of each kind"
    user.create_conversation("c", name=text, application_type=text, additional_info=nested)
    parent = user.append("c", **message)
    del user.headers["Idempotency-Key"]
    user.append_batch("c", [message | {"parent_interaction_id": parent}, {"content": text}])
    memory = assert_success(
        user.post(LEGACY_PATH, json={"name": text, "application_type": text, "additional_info": nested})
    )["memory_id"]
    responses = [
        user.put(path, json={"name": f"{text}!", "additional_info": nested}),
        user.post(f"{LEGACY_PATH}/{memory}/messages", json=message),
        user.put(f"{LEGACY_PATH}/{memory}", json={"name": text, "additional_info": {"more": text}}),
        user.put(f"{LEGACY_PATH}/message/{parent}", json={"response": text, "additional_info": {"more": text}}),
        user.get(f"{path}/messages"),
        user.post(
            f"{MEMORY_PATH}/messages/_search",
            json={"query": {"match": {"input": text}}, "highlight": {"fields": {"*": {}}}},
        ),
    ]
    assert {response.status_code for response in responses} == {200}
    errors = [
        user.post(f"{path}/messages", json={"input": [text]}),
        user.post(f"{path}/messages", content=f'{{"input": "{text}'),
        user.post(f"{MEMORY_PATH}/messages/_search", json={"query": {"range": {"created_time": {"gte": text}}}}),
        user.post(f"{MEMORY_PATH}/conversations", json={"scope": {"session": "c"}, "name": text}),
        user.post(f"{path}/messages", json=message | {"scope": {"tenant": "another"}}),
    ]
    assert [error.status_code for error in errors] == [400, 400, 400, 409, 403]
    logs = "".join(capfd.readouterr())
    stored = json.dumps(org.read_documents() + api.read_documents(f"{api.prefix}-audit,{api.prefix}-jobs"))
    assert "<CREDIT_CARD>" in stored and "RefusedRequests" in logs
    all_output = stored + logs + "".join(response.text for response in responses + errors)
    assert [value for value in values if value.removeprefix("Dr. ") in all_output] == []
    assert user.headers["Authorization"].split()[1] not in logs


def test_an_idempotency_record_confirms_no_redacted_value_and_survives_a_change_of_profile(org):
    def send(text):
        return user.post(f"{conversation_path('c')}/messages", json={"input": text}, headers={"Idempotency-Key": "k"})

    org.configure(redact_profile="pci_dss")
    user = org.create_user()
    user.create_conversation("c")
    first = assert_success(send(f"{CARD} {EMAIL}"))
    assert assert_success(send(f"4012 8888 8888 1881 {EMAIL}")) == first
    org.configure(redact_profile="gdpr")
    assert assert_success(send(f"{CARD} {EMAIL}")) == first
    assert_error(send(f"{CARD} and more"), 409)


def test_what_a_profile_does_not_cover_survives(org):
    org.configure(redact_profile="pci_dss")
    user = org.create_user()
    user.create_conversation(EMAIL)
    message = user.get_message(user.append(EMAIL, input=f"Order 5591 for {EMAIL}, card {CARD}"))
    assert (message["conversation_id"], message["input"]) == (EMAIL, f"Order 5591 for {EMAIL}, card <CREDIT_CARD>")


def test_earlier_records_are_masked_on_every_read(org, owner):
    reads = [
        owner.get_conversation("c"),
        owner.list_conversations(),
        owner.list_messages("c"),
        owner.get_message(owner.first_message_id),
        assert_success(owner.get(f"{LEGACY_PATH}/c/messages")),
        assert_success(org.create_admin().get(f"{MEMORY_PATH}/users/owner/_export")),
        org.create_auditor().search(),
        owner.retract("c", last=2),
    ]
    for body in reads:
        text = json.dumps(body)
        assert "<EMAIL_ADDRESS>" in text and "wanda" not in text and "4539" not in text
    assert EMAIL in json.dumps(org.read_documents())


@pytest.mark.parametrize(
    "query",
    [
        {"match": {"input": "wanda.quill"}},
        {"prefix": {"origin": "wanda"}},
        {"range": {"origin": {"gte": "w"}}},
        {"term": {"additional_info.card": CARD}},
        {"query_string": {"query": "4539 OR wanda*"}},
    ],
)
def test_search_cannot_match_masked_text(owner, query):
    assert owner.search(query, size=0)["total"] == 0


def test_sorts_highlights_and_conversation_searches_show_only_masked_text(owner):
    assert owner.search_conversations({"multi_match": {"query": "wanda.quill 4539"}})["total"] == 0
    assert owner.search_conversations(sort=["name.keyword"])["conversations"][0]["sort"] == ["About <EMAIL_ADDRESS>"]
    (hit,) = owner.search({"match": {"input": "mail"}}, sort=["origin"], highlight={"fields": {"input": {}}})[
        "messages"
    ]
    assert (hit["sort"], hit["highlight"]) == (
        ["<EMAIL_ADDRESS>"],
        {"input": ["<em>Mail</em> &lt;EMAIL_ADDRESS&gt; today"]},
    )


def test_masking_loses_nothing_when_the_profile_is_removed(org, owner):
    owner.search()
    owner.append("c", input=f"written under the profile: {EMAIL}")
    assert_success(owner.put(conversation_path("c"), json={"additional_info": {}}))
    org.configure(redact_profile=None)
    assert owner.get_conversation("c")["name"] == f"About {EMAIL}"
    assert [hit["id"] for hit in owner.search({"match": {"input": "wanda.quill"}})["messages"]] == [
        owner.first_message_id
    ]
    assert owner.list_messages("c")[-1]["input"] == "written under the profile: <EMAIL_ADDRESS>"


def test_text_written_between_two_periods_of_one_profile_is_masked(org):
    org.configure(redact_profile="pii_basic")
    user = org.create_user()
    user.create_conversation("c")
    org.configure(redact_profile="none")
    user.append("c", input=EMAIL)
    org.configure(redact_profile="pii_basic")
    assert user.get_conversation("c")["preview"] == "<EMAIL_ADDRESS>"


def test_exempt_roles_read_and_search_what_was_stored_but_write_redacted(org, owner, update_cluster_settings):
    assert_success(
        update_cluster_settings(redact_exempt_roles=["investigator"], redact_exempt_backend_roles="legal, hr")
    )
    by_role = org.create_user("owner", "memory_read_write", "investigator")
    by_backend_role = org.create_user("owner", backend_roles=["hr"])
    for masked_in_the_index in (False, True):
        for exempt in (by_role, by_backend_role):
            assert exempt.get_message(owner.first_message_id)["input"] == f"Mail {EMAIL} today"
            assert exempt.get_conversation("c")["name"] == f"About {EMAIL}"
            assert exempt.search({"term": {"additional_info.card": CARD}})["total"] == 1, masked_in_the_index
        assert owner.search({"term": {"additional_info.card": CARD}})["total"] == 0
        owner.search_conversations()
    assert by_role.get_message(by_role.append("c", input=EMAIL))["input"] == "<EMAIL_ADDRESS>"
    unmasked_reads = [record["action"] for record in org.read_audit_log(key_id=by_role.key_id)]
    assert unmasked_reads == ["interaction_get", "conversation_get", "interaction_search"] * 2
    assert org.read_audit_log(key_id=owner.key_id) == []
    assert_error(
        org.create_admin().put(KEYS_PATH, json={"name": "k", "user": "u", "roles": ["memory_read", "investigator"]}),
        403,
    )


def test_a_rewrite_removes_what_was_stored_only_when_asked(api, org, owner):
    admin, path = org.create_admin(), f"{MEMORY_PATH}/org/_redact_stored"
    owner.search({"term": {"seq": 1}}, within="c")
    api.run_maintenance()
    assert_error(admin.get(path), 404)
    assert EMAIL in json.dumps(org.read_documents())
    before = owner.get_conversation("c"), owner.list_messages("c")
    assert assert_success(admin.post(path)).items() >= {"state": "done", "total": 3, "rewritten": 3}.items()
    assert assert_success(admin.get(path))["state"] == "done"
    assert "wanda" not in json.dumps(org.read_documents()) and "4539 " not in json.dumps(org.read_documents())
    assert (owner.get_conversation("c"), owner.list_messages("c")) == before
    assert len(org.read_audit_log(action="org_redact_stored")) == 1
    org.configure(redact_profile=None)
    assert_error(admin.post(path), 400)


@pytest.mark.slow
def test_a_large_backlog_is_masked_by_maintenance_while_searches_are_told_to_retry(api, org):
    user = org.create_user()
    user.create_conversation("c")
    for _ in range(400):
        user.append_batch("c", [{"input": f"mail {EMAIL} " + "and more words " * 60}] * 100)
    org.configure(redact_profile="hipaa")
    response = user.post(f"{MEMORY_PATH}/messages/_search", json={"query": {"match": {"input": "wanda.quill"}}})
    assert "up to date" in assert_error(response, 503) and response.headers["Retry-After"]
    while api.run_maintenance()["running_jobs"]:
        pass
    assert org.read_documents({"term": {"stamp": "none"}}) == []
    assert user.search({"match": {"input": "wanda.quill"}})["total"] == 0


def test_cluster_settings_are_flat_or_nested_and_null_resets_them(api, ann, update_cluster_settings):
    def read_settings():
        return assert_success(api.operator.get("/_cluster/settings?flat_settings=true"))

    def store_email():
        return ann.get_message(ann.append("c", input=EMAIL))["input"]

    ann.create_conversation("c")
    nested = {"plugins": {"memory": {"conversation": {"redact_profile": "gdpr"}}}}
    assert assert_success(update_cluster_settings(redact_profile="gdpr")) == {
        "acknowledged": True,
        "persistent": nested,
        "transient": {},
    }
    assert store_email() == "<EMAIL_ADDRESS>"
    assert_success(
        api.operator.put(
            "/_cluster/settings", json={"transient": {"plugins.memory": {"conversation.redact_profile": "none"}}}
        )
    )
    assert [read_settings()[section][f"{SETTING_PREFIX}redact_profile"] for section in ("persistent", "transient")] == [
        "gdpr",
        "none",
    ]
    assert store_email() == EMAIL
    assert_success(update_cluster_settings("transient", redact_profile=None))
    assert store_email() == "<EMAIL_ADDRESS>"
    assert_success(update_cluster_settings(redact_profile=None))
    assert store_email() == EMAIL and read_settings()["persistent"] == {}


@pytest.mark.parametrize(
    "settings",
    [
        {"unknown": 1},
        {f"{SETTING_PREFIX}redact_profile": "strict"},
        {f"{SETTING_PREFIX}redact_exempt_when_no_identity": "perhaps"},
        {f"{SETTING_PREFIX}redact_profile": "gdpr", f"{SETTING_PREFIX}redact_exempt_roles": ["x" * 200] * 30},
    ],
)
def test_a_bad_setting_changes_none(api, settings):
    assert_error(api.operator.put("/_cluster/settings", json={"persistent": settings}), 400)
    assert assert_success(api.operator.get("/_cluster/settings"))["persistent"] == {}


def test_concurrent_changes_to_different_settings_both_apply(api, ann, update_cluster_settings):
    run_simultaneously(
        lambda: assert_success(update_cluster_settings(redact_profile="soc2")),
        lambda: assert_success(update_cluster_settings(redact_exempt_when_no_identity=True)),
    )
    assert len(assert_success(api.operator.get("/_cluster/settings?flat_settings"))["persistent"]) == 2
    assert_error(ann.get(f"{MEMORY_PATH}/conversations", headers={"Authorization": ""}), 401)


def test_an_orgs_settings_add_to_the_deployments_and_touch_no_other_org(org, ann, update_cluster_settings):
    assert_success(update_cluster_settings(redact_profile="pci_dss"))
    patterns = [{"name": "ticket", "pattern": r"TCK-\d{4}|\{{2}x}}"}]
    org.configure(redact_profile="none", redact_patterns=patterns)
    assert assert_success(org.create_admin().get(f"{MEMORY_PATH}/org/settings"))["redact_patterns"] == patterns
    for user, expected in [(org.create_user(), "<TICKET> <CREDIT_CARD>"), (ann, "TCK-1234 <CREDIT_CARD>")]:
        user.create_conversation("c")
        assert user.get_message(user.append("c", input=f"TCK-1234 {CARD}"))["input"] == expected
    for pattern in ("(", "a*", r"(a)\1"):
        assert_error(
            org.create_admin().put(
                f"{MEMORY_PATH}/org/settings", json={"redact_patterns": [{"name": "n", "pattern": pattern}]}
            ),
            400,
        )


def test_the_dry_run_reports_spans_in_code_points(api, ann):
    body = {"profile": "pii_basic", "texts": [f"🧵 {EMAIL}", "nothing"]}
    span = {"start": 2, "end": 2 + len(EMAIL), "entity": "EMAIL_ADDRESS"}
    expected = {"results": [{"text": "🧵 <EMAIL_ADDRESS>", "spans": [span]}, {"text": "nothing", "spans": []}]}
    assert (
        assert_success(ann.post(f"{MEMORY_PATH}/_redact", json=body))
        == assert_success(api.operator.post(f"{MEMORY_PATH}/_redact", json=body))
        == expected
    )
    assert assert_success(ann.post(f"{MEMORY_PATH}/_redact", json={"texts": [EMAIL]}))["results"][0]["text"] == EMAIL


@pytest.fixture
def redeploy(monkeypatch):
    """Starts new function instances with other deployment parameters."""

    def redeploy(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        get_application.cache_clear()

    yield redeploy
    get_application.cache_clear()


def test_a_deployment_starts_with_its_profile_and_an_update_never_resets_a_change(
    ann, update_cluster_settings, redeploy
):
    ann.create_conversation("c")
    redeploy(THREADKEEP_REDACT_PROFILE="pci_dss")
    assert ann.get_message(ann.append("c", input=f"{CARD} {EMAIL}"))["input"] == f"<CREDIT_CARD> {EMAIL}"
    assert_success(update_cluster_settings(redact_profile="pii_basic"))
    redeploy(THREADKEEP_REDACT_PROFILE="none")
    assert ann.get_message(ann.append("c", input=EMAIL))["input"] == "<EMAIL_ADDRESS>"


def test_a_warm_cache_needs_no_parameter_store_and_an_expired_one_fails_closed(shared_org, ann, redeploy):
    from threadkeep.local.ssm import serve_ssm

    shared_org.api.delete_settings_version()
    with serve_ssm() as url:
        redeploy(AWS_ENDPOINT_URL_SSM=url, THREADKEEP_CACHE_SECONDS="4")
        ann.create_conversation("c")
        expiry = time.monotonic() + 4
    ann.append("c", input="while warm")
    time.sleep(max(0, expiry - time.monotonic()))
    assert "settings" in assert_error(ann.post(f"{conversation_path('c')}/messages", json={"input": EMAIL}), 503)
    assert_error(ann.get(f"{MEMORY_PATH}/conversations"), 503)
    assert EMAIL not in json.dumps(shared_org.read_documents({"term": {"user": ann.name}}))
