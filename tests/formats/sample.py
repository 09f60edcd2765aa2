"""Stores sample data, unfinished work included, and records what callers then read."""

from tests.formats import dumps
from tests.migration.legacy import LegacySource, MigrationDriver
from tests.support.api import MEMORY_PATH, Api, assert_success, conversation_path
from tests.support.configuration import override_environment
from tests.support.proxy import Call, Proxy, ProxyResponse

DELETED_TEXT = "deleted, and not yet purged"

_MATCH_ALL = {"query": {"match_all": {}}, "size": 100}
_BLOCKS = {"role": "assistant", "content": [{"type": "text", "text": "Três voos"}]}


def store_and_record(gateway, variables):
    api = Api(gateway, variables)
    org = api.create_org("acme")
    roles = {"ann": "memory_read_write", "admin": "memory_full_access", "auditor": "memory_auditor"}
    callers = {name: org.create_user(name, role, expires_in_days=36500) for name, role in roles.items()}
    callers["exempt"] = org.create_user("ann", "memory_read", backend_roles=["legal"], expires_in_days=36500)
    ann, admin = callers["ann"], callers["admin"]

    legacy = LegacySource(api)
    memory = legacy.add_memory("ann", name="From ML Commons")
    migrated = legacy.add_message(memory, input="hello", additional_info={"tool.output": ["a"]})
    legacy.add_trace(memory, migrated, 1, response="step")
    MigrationDriver(api, legacy, org).start()
    assert_success(api.operator.put(f"{MEMORY_PATH}/migration", json={"enabled": False}))

    info = {"n": 2**70, "deep": {"list": [1.5, None, "x"]}}
    ann.create_conversation(
        scope={"session": "trip", "namespace": "travel"}, name="For kim@example.com", additional_info=info
    )
    first, to_destroy, _ = ann.append_batch(
        "trip", [{"input": "Mail kim@example.com", "additional_info": info}, {"input": "b"}, {"input": "c"}]
    )
    ann.append_batch("trip", [{"response": "step", "parent_interaction_id": first}] * 2)
    ann.retract("trip", last=1)
    assert_success(admin.delete(f"{MEMORY_PATH}/messages/{to_destroy}?user=ann"))
    assert_success(ann.put(f"/_plugins/_ml/memory/message/{first}", json={"response": "edited"}))
    idempotent_request = ("ann", "POST", f"{conversation_path('trip')}/messages", _BLOCKS, {"Idempotency-Key": "turn"})
    assert_success(ann.post(idempotent_request[2], json=idempotent_request[3], headers=idempotent_request[4]))
    ann.create_conversation("gone")
    ann.append("gone", input=DELETED_TEXT)
    erasure = assert_success(admin.delete(f"{MEMORY_PATH}/users/nobody"))["erasure_id"]
    org.configure(redact_profile="pii_basic")
    exemption_settings = {"persistent": {"plugins.memory.conversation.redact_exempt_backend_roles": ["legal"]}}
    assert_success(api.operator.put("/_cluster/settings", json=exemption_settings))
    ann.search(within="trip")

    # With the messages index unavailable, the delete stays unpurged and the batch stays in the outbox.
    with (
        Proxy(variables["THREADKEEP_OPENSEARCH_URL"]) as proxy,
        override_environment({"THREADKEEP_OPENSEARCH_URL": proxy.url}),
    ):
        proxy.rule = _build_rejecting_rule(lambda call: "_delete_by_query" in call.path)
        assert_success(ann.delete(conversation_path("gone")))
        proxy.rule = _build_rejecting_rule(
            lambda call: "-messages-" in call.path and b"uncopied" in call.body, status=400
        )
        ann.post(f"{conversation_path('trip')}/messages/_bulk", json={"messages": [{"input": "uncopied"}] * 2})
    dump = dumps.take_dump(variables)

    requests = [
        ("ann", "GET", f"{MEMORY_PATH}/conversations", None, {}),
        ("ann", "POST", f"{MEMORY_PATH}/messages/_search", _MATCH_ALL, {}),
        ("ann", "POST", f"{MEMORY_PATH}/messages/_search", {"query": {"range": {"additional_info.n": {"gt": 9}}}}, {}),
        ("ann", "GET", f"{conversation_path('trip')}/messages", None, {}),
        ("ann", "GET", f"{MEMORY_PATH}/messages/{first}/traces", None, {}),
        ("ann", "GET", f"/_plugins/_ml/memory/message/{migrated}", None, {}),
        idempotent_request,
        ("exempt", "POST", f"{MEMORY_PATH}/messages/_search", {"query": {"match": {"input": "kim"}}}, {}),
        ("admin", "GET", f"{MEMORY_PATH}/users/ann/_export", None, {}),
        ("admin", "GET", f"{MEMORY_PATH}/erasures/{erasure}", None, {}),
        ("admin", "GET", f"{MEMORY_PATH}/org/settings", None, {}),
        ("auditor", "GET", f"{MEMORY_PATH}/audit?actor=ann&action=interaction_retract", None, {}),
    ]
    reads = [dict(zip(("caller", "method", "path", "body", "headers"), request, strict=True)) for request in requests]
    for read in reads:
        response = callers[read["caller"]].request(
            read["method"], read["path"], json=read["body"], headers=read["headers"]
        )
        read["reply"] = assert_success(response)
    return dump | {"keys": {name: caller.headers["Authorization"] for name, caller in callers.items()}, "reads": reads}


def _build_rejecting_rule(matches, status=503):
    return lambda call: ProxyResponse.from_json(status, {}) if matches(call) else Call.forward(call)
