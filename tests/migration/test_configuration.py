import json

import pytest

from tests.migration.legacy import MIGRATION_PATH, build_amount
from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path
from threadkeep.server.migration.job_details import MigrationDetails


def update_settings(deployment, **settings):
    return assert_success(deployment.operator.put(MIGRATION_PATH, json=settings))


def test_only_the_fields_that_were_sent_change(deployment, migration):
    owner = {"org": "acme", "user": "ann"}
    expected = migration.configure(users={"a": owner}, ownerless=owner, dry_run=True)["configuration"]
    changes = {"enabled": False, "mirror_deletes": True, "default_org": "b", "users": {"b": owner}, "dry_run": False}
    changes |= {"meta_index": "c", "message_index": "d", "ownerless": owner | {"user": "e"}}
    for field, value in changes.items():
        expected[field] = value
        status = update_settings(deployment, **{field: value})
        assert (status["state"], status["configuration"]) == ("finished", expected)
    del expected["users"]
    assert update_settings(deployment, users=None)["configuration"] == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"default_org": " acme "}, "default_org"),
        ({"default_org": "\ufeffacme"}, "default_org"),
        ({"ownerless": {"org": "acme", "user": "ann\xa0"}}, "ownerless.user"),
        ({"users": {"ann": {"org": " acme ", "user": "ann"}}}, "users['ann'].org"),
        ({"users": {"ann ": {"org": "acme", "user": "ann"}}}, "users['ann ']"),
        ({"users": {"": {"org": "acme", "user": "ann"}}}, "users['']"),
        ({"users": {"ann": {"org": "", "user": "ann"}}}, "ann.org"),
        ({"default_org": "acme", "users": {"ann": {"org": "Acme", "user": "ann"}}}, "users['ann'].org"),
    ],
)
def test_a_mistyped_name_is_rejected_with_its_entry(deployment, migration, settings, expected):
    before = migration.configure()
    assert expected in assert_error(deployment.operator.put(MIGRATION_PATH, json=settings), 400)
    assert migration.get_status() == before


def test_an_owner_listed_in_another_letter_case_does_not_get_the_default_org(legacy, migration, shared_org):
    legacy.add_chat("zoe", 1)
    status = migration.start(users={"Zoe": {"org": shared_org.name, "user": "z"}})
    assert (status["skipped"]["conversations"], status["incomplete"]) == ({"unmapped": 1}, True)
    assert "letter case" in status["problems"][0]["detail"]


def test_an_allowed_erased_org_is_copied_until_it_is_erased_again(deployment, legacy, migration, isolated_org):
    org = isolated_org.name
    deleted_id, _, _ = (legacy.add_chat(user, 1)[0] for user in ("ann", "ann", "bob"))
    assert org in assert_error(deployment.operator.put(MIGRATION_PATH, json={"allow_erased_orgs": [org]}), 400)
    assert_success(deployment.operator.delete(f"{MEMORY_PATH}/org/{org}"))
    status = migration.start(default_org=org)
    assert (status["copied"], status["incomplete"]) == (build_amount(0, 0), True)
    assert "3 erased_here" in status["notices"][0] and "allow_erased_orgs" in status["notices"][0]

    update_settings(deployment, allow_erased_orgs=[org])
    status = migration.catch_up()
    assert (status["copied"], status["incomplete"], status["notices"]) == (build_amount(3, 3), False, [])

    assert_success(isolated_org.create_user("ann").delete(conversation_path(deleted_id)))
    assert_success(isolated_org.create_admin().delete(f"{MEMORY_PATH}/users/bob"))
    status = migration.start(default_org=org)
    assert (status["copied"], status["skipped"]["conversations"]) == (
        build_amount(1, 1),
        {"deleted_here": 1, "erased_here": 1},
    )

    assert_success(deployment.operator.delete(f"{MEMORY_PATH}/org/{org}"))
    update_settings(deployment, **status["configuration"])
    assert migration.catch_up()["skipped"]["conversations"] == {"erased_here": 3}
    assert not [index for index in deployment.list_indices() if org in index]


def test_skipped_data_is_flagged_unless_its_user_deleted_it(deployment, legacy, migration, ann):
    deleted_id, kept_id = (legacy.add_chat(ann.name, 1)[0] for _ in range(2))
    legacy.add_message("deleted-in-the-source")
    migration.start()
    assert_success(ann.delete(conversation_path(deleted_id)))
    assert migration.catch_up()["incomplete"] is False
    legacy.add_message(kept_id, create_time=None)
    assert migration.catch_up()["incomplete"] is True
    status = update_settings(deployment, enabled=False)
    assert status["incomplete"] and "1 invalid" in status["notices"][0]


def test_ending_before_a_complete_pass_is_flagged(deployment, legacy, migration, ann):
    legacy.add_chat(ann.name, 1)
    migration.start(dry_run=True)
    assert update_settings(deployment, enabled=False)["incomplete"] is True
    assert update_settings(deployment, dry_run=False)["incomplete"] is True


def test_numbers_in_additional_info_are_stored_exactly(deployment, legacy, migration, shared_org, ann):
    memory_id = legacy.add_memory(ann.name)
    legacy.flush()
    metadata_json = '{"amount":12345678901234567.89,"rate":1.10}'
    body = f'{{"memory_id":"{memory_id}","create_time":1700000000123,"additional_info":{metadata_json}}}'
    path = f"/{legacy.messages}/_doc?refresh=true"
    assert legacy.opensearch.post(path, content=body, headers={"content-type": "application/json"}).status_code == 201
    migration.start()
    assert json.dumps(metadata_json) in json.dumps(shared_org.read_documents({"term": {"user": ann.name}}))


def test_job_details_keep_their_stored_keys():
    source = {"kind": "indices", "name": "n", "memories": 2, "messages": 3}
    source |= {"generation": "g", "signature": "s", "notice": None}
    checkpoint = {"survey": source, "started_time": 1, "finished_time": None, "phase": 1, "cursor": {"after": "a"}}
    checkpoint |= {"tally": {"counts": {"messages.held": 1}, "problems": []}, "notices": ["notice"]}
    settings = {"default_org": " acme ", "dry_run": False, "mirror_deletes": True, "enabled": True}
    document = {"settings": settings, "state": "running", "current": checkpoint, "error": "e", "hiccups": 1}
    document["last"] = checkpoint | {"finished_time": 2}
    assert MigrationDetails.from_document(document).to_document() == document
