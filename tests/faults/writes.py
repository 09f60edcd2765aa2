"""Every write request of the API."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tests.faults.scenario import CONVERSATION_PATH, OUTBOX_STATES, Tenant
from tests.support.api import MEMORY_PATH

IDEMPOTENCY_HEADERS = {"Idempotency-Key": "once"}


@dataclass(frozen=True)
class Write:
    send: Callable
    """Given the scenario and its caller, returns the response."""
    audit_action: str | None = None
    idempotent: bool = False
    """Whether sending it again must give the same final state."""
    empty: bool = False
    isolated_org: bool = False
    by_operator: bool = False
    profile: str | None = None
    erases: bool = False
    state: str = "flushed"

    def create_scenario(self, tenant):
        scenario = (Tenant(tenant.api) if self.isolated_org else tenant).create_scenario(
            empty=self.empty, state=self.state
        )
        if self.profile:
            scenario.tenant.org.configure(redact_profile=self.profile)
        return scenario

    def start_instance(self, new_instance, **options):
        variables = {"THREADKEEP_DEFERRALS_PER_MINUTE": "0"} if self.state == "no deferral" else {}
        return new_instance(**options, **variables)

    def run(self, scenario, instance=None):
        caller = scenario.api.operator if self.by_operator else scenario.user
        return self.send(scenario, instance.route_caller(caller) if instance else caller)


def build_create(headers=None, **body):
    return lambda _, user: user.post(f"{MEMORY_PATH}/conversations", json={"name": "new", **body}, headers=headers)


def build_bulk_create(headers=None, **fields):
    conversation = {"name": "new", "messages": [{"input": "one"}, {"input": "two"}, {"input": "three"}], **fields}
    body = {"conversations": [conversation]}
    return lambda _, user: user.post(f"{MEMORY_PATH}/conversations/_bulk", json=body, headers=headers)


def build_append(headers=None, text="four"):
    return lambda _, user: user.post(f"{CONVERSATION_PATH}/messages", json={"input": text}, headers=headers)


def build_batch(headers=None):
    def send(scenario, user):
        trace = {"input": "step c", "parent_interaction_id": scenario.last_message_id}
        messages = [{"input": "four"}, {"input": "five"}, trace, {"input": "six"}]
        return user.post(f"{CONVERSATION_PATH}/messages/_bulk", json={"messages": messages}, headers=headers)

    return send


def run_turn(_, user):
    messages = [{"input": "four"}, {"input": "five"}]
    return user.post(
        f"{CONVERSATION_PATH}/messages/_bulk?return_last=20", json={"messages": messages}, headers=IDEMPOTENCY_HEADERS
    )


def append_trace(scenario, user):
    return user.post(
        f"{CONVERSATION_PATH}/messages", json={"input": "step c", "parent_interaction_id": scenario.last_message_id}
    )


def build_retract(headers=None, **body):
    return lambda _, user: user.post(f"{CONVERSATION_PATH}/messages/_retract", json=body, headers=headers)


def build_edit(text):
    return lambda scenario, user: user.put(
        f"/_plugins/_ml/memory/message/{scenario.newest_message_id}", json={"response": text}
    )


def build_update(name):
    return lambda _, user: user.put(CONVERSATION_PATH, json={"name": name})


WRITES = {
    "create": Write(build_create(), empty=True),
    "create with a key": Write(build_create(IDEMPOTENCY_HEADERS), idempotent=True, empty=True),
    "create an org's first": Write(
        build_create(scope={"session": "c"}), idempotent=True, empty=True, isolated_org=True
    ),
    "bulk create": Write(build_bulk_create(), empty=True),
    "bulk create with an id": Write(build_bulk_create(scope={"session": "c"}), idempotent=True, empty=True),
    "bulk create with a key": Write(build_bulk_create(IDEMPOTENCY_HEADERS), idempotent=True, empty=True),
    "append": Write(build_append()),
    "append with a key": Write(build_append(IDEMPOTENCY_HEADERS), idempotent=True),
    "turn": Write(run_turn, idempotent=True),
    "trace": Write(append_trace),
    "batch": Write(build_batch()),
    "batch with a key": Write(build_batch(IDEMPOTENCY_HEADERS), idempotent=True),
    "retract": Write(build_retract(last=1), "interaction_retract"),
    "retract with a key": Write(build_retract(IDEMPOTENCY_HEADERS, last=2), "interaction_retract", idempotent=True),
    "edit": Write(build_edit("edited"), "interaction_update", idempotent=True),
    "destroy": Write(
        lambda scenario, user: user.delete(f"{MEMORY_PATH}/messages/{scenario.newest_message_id}"),
        "interaction_destroy",
        idempotent=True,
    ),
    "update": Write(build_update("second name"), "conversation_update", idempotent=True),
    "delete": Write(
        lambda _, user: user.delete(CONVERSATION_PATH), "conversation_delete", idempotent=True, erases=True
    ),
    "erase a user": Write(
        lambda _, user: user.delete(f"{MEMORY_PATH}/users/{user.name}"), "user_erase", idempotent=True, erases=True
    ),
    "erase an org": Write(
        lambda scenario, operator: operator.delete(f"{MEMORY_PATH}/org/{scenario.tenant.org.name}"),
        "org_erase",
        idempotent=True,
        isolated_org=True,
        by_operator=True,
        erases=True,
    ),
    "rewrite": Write(
        lambda _, user: user.post(f"{MEMORY_PATH}/org/_redact_stored"),
        "org_redact_stored",
        idempotent=True,
        isolated_org=True,
        profile="pii_basic",
    ),
    "create a key": Write(lambda scenario, operator: scenario.create_key(operator), "apikey_create", by_operator=True),
}

STATEFUL_WRITES = {
    f"{name}, {state}": replace(WRITES[name], state=state)
    for name in ("append", "turn", "trace", "retract with a key", "edit", "destroy", "delete", "erase a user")
    for state in OUTBOX_STATES
    # The other writes never defer their flush.
    if state != "no deferral" or name in ("append", "turn", "retract with a key")
}
WRITES |= STATEFUL_WRITES
