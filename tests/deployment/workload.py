"""Every event, and the rarer paths on which a function calls something that no event makes it call."""

import json
from contextlib import contextmanager

import boto3

from tests.migration.legacy import MIGRATION_PATH, LegacySource, MigrationDriver, build_amount
from tests.support.api import KEYS_PATH, MEMORY_PATH, assert_success, conversation_path
from tests.support.events import EVENT_PATHS, get_event_name, prepare_org, render_event
from tests.support.proxy import Call, ProxyResponse
from threadkeep.local.environment import REGION
from threadkeep.models.migration import LEGACY_MEMORY_PATH
from threadkeep.server.domain.hashing import get_org_token


def replay_events(deployment):
    """Each event's result, by its name."""
    org = deployment.api.create_org()
    shared = prepare_org(org)
    return {
        get_event_name(path): deployment.gateway.invoke(path.parent.name, render_event(path, org, shared))
        for path in EVENT_PATHS
    }


def exercise_rare_paths(deployment):
    # Its name is hashed in index and parameter names.
    org = deployment.api.create_org("Ünusual, org*")
    _mask_stale_records(org)
    _change_cluster_settings(deployment.api)
    _restore_aliases(deployment, org)
    _upgrade_indices(deployment, org)
    _search_on_full_disk(deployment, org)
    _revoke_key_on_full_disk(deployment, org)
    _leave_work_to_maintenance(deployment, org)
    _migrate(deployment)


def _mask_stale_records(org):
    ann, bob = org.create_user(), org.create_user()
    # This time it is the legacy function that creates the indices.
    memory = assert_success(bob.post(LEGACY_MEMORY_PATH, json={"name": "bob@example.com"}))["memory_id"]
    bob.append(memory, input="bob@example.com")
    ann.append(ann.create_conversation(name="ann@example.com"), input="ann@example.com")
    org.configure(redact_profile="gdpr", audit_reads=True)
    assert ann.search({"match": {"input": "ann"}})["total"] == 0
    assert ann.search_conversations({"match": {"name": "ann"}})["total"] == 0
    assert ann.list_conversations()["total"] == len(bob.list_messages(memory)) == 1
    for path, field in ((LEGACY_MEMORY_PATH, "name"), (f"{LEGACY_MEMORY_PATH}/{memory}", "input")):
        assert not assert_success(bob.post(f"{path}/_search", json={"query": {"match": {field: "bob"}}}))["hits"][
            "hits"
        ]
    assert_success(org.create_admin().post(f"{MEMORY_PATH}/org/_redact_stored"))


def _change_cluster_settings(api):
    for value in (["memory_auditor"], None):
        changes = {"persistent": {"plugins.memory.conversation.redact_exempt_roles": value}}
        assert_success(api.operator.put("/_cluster/settings", json=changes))


def _restore_aliases(deployment, org):
    """A snapshot can be restored without them."""
    indices = [f"{deployment.prefix}-{suffix}" for suffix in ("keys", "audit", "jobs", f"*-{get_org_token(org.name)}")]
    removal = {"remove": {"indices": indices, "alias": f"{deployment.prefix}-write-*"}}
    assert_success(deployment.api.opensearch.post("/_aliases", json={"actions": [removal]}))
    admin = org.create_admin()
    admin.append(admin.create_conversation(), input="hello")
    assert_success(admin.delete(f"{MEMORY_PATH}/users/nobody"))


def _upgrade_indices(deployment, org):
    older_format = {"_meta": {"format": 1}}
    assert_success(
        deployment.api.opensearch.put(f"/{deployment.prefix}-*/_mapping?expand_wildcards=all", json=older_format)
    )
    deployment.restart_functions()
    admin = org.create_admin()
    admin.append(admin.create_conversation(), input="hello")
    assert_success(admin.delete(f"{MEMORY_PATH}/users/nobody"))


def _search_on_full_disk(deployment, org):
    ann, block = org.create_user(), {"index.blocks.read_only_allow_delete": True}
    conversation_id = ann.create_conversation()
    for text in ("flushed", "deferred"):
        ann.append(conversation_id, input=text)
    assert_success(
        deployment.api.opensearch.put(f"/{deployment.prefix}-messages-{get_org_token(org.name)}/_settings", json=block)
    )
    assert ann.search()["total"] == 2


def _revoke_key_on_full_disk(deployment, org):
    key_id, block = org.create_user().key_id, {"index.blocks.read_only_allow_delete": True}
    assert_success(deployment.api.opensearch.put(f"/{deployment.prefix}-keys/_settings", json=block))
    assert_success(deployment.api.operator.delete(f"{KEYS_PATH}/{key_id}"))


@contextmanager
def _fail_purges(deployment):
    unavailable = ProxyResponse.from_json(503, {"error": {"type": "unavailable"}})
    deployment.opensearch.rule = lambda call: unavailable if call.path.endswith("/_delete_by_query") else call.forward()
    yield
    deployment.opensearch.rule = Call.forward


def _leave_work_to_maintenance(deployment, org):
    api, ann, bob = deployment.api, org.create_user(), org.create_user()
    for user in (ann, bob):
        user.append(user.create_conversation("deleted"), input="hello")
    admin = org.create_admin()
    for erase in (
        lambda: (
            assert_success(ann.delete(conversation_path("deleted"))) and admin.delete(f"{MEMORY_PATH}/users/{bob.name}")
        ),
        lambda: api.operator.delete(f"{MEMORY_PATH}/org/{org.name}"),
    ):
        with _fail_purges(deployment):
            receipt = assert_success(erase())
        assert receipt["state"] == "running"
        api.run_maintenance()
        assert assert_success(api.operator.get(f"{MEMORY_PATH}/erasures/{receipt['erasure_id']}"))["state"] == "done"


def _migrate(deployment):
    api, legacy = deployment.api, LegacySource(deployment.api)
    migration = MigrationDriver(api, legacy, api.create_org())
    (deleted, _), _ = legacy.add_chat("ann", 2), legacy.add_chat("bob", 2)
    assert migration.start(mirror_deletes=True)["copied"] == build_amount(2, 4)
    legacy.delete_documents(legacy.meta, deleted)
    assert migration.catch_up()["deleted"]["conversations"] == 1

    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    ssm = boto3.Session(region_name=REGION, **keys).client("ssm", endpoint_url=deployment.ssm_url)
    ssm.put_parameter(Name=deployment.password_parameter, Value="ann:password", Type="SecureString")
    with deployment.use_password_migration():
        migration.start()

    # With no indices under the default names, it falls back to the legacy REST API.
    default_names = {"meta_index": None, "message_index": None}
    assert_success(api.operator.put(MIGRATION_PATH, json=default_names))
    assert "legacy REST API" in json.dumps(migration.run())
