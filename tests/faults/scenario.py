"""One user's conversation, and every way to read it. Ids and times are omitted, so that users can be compared."""

import json
import secrets
from functools import partial

from tests.support.api import KEYS_PATH, MEMORY_PATH, Caller, assert_success, conversation_path
from tests.support.documents import assert_reconciled, convert_heads_to_format_1

CONVERSATION_PATH = conversation_path("c")
EMAIL_ADDRESS = "ann.lee@example.com"

OUTBOX_STATES = ("deferred", "full outbox", "format 1", "no deferral")

_CONTENT_FIELDS = ("name", "preview", "message_count", "seq", "input", "response", "trace_number")
_PRESENCE_FIELDS = ("retracted_time", "destroyed_time", "original")


def normalize_record(record):
    fields = {field: record[field] for field in _CONTENT_FIELDS if field in record}
    return json.dumps(fields | {field: True for field in _PRESENCE_FIELDS if field in record})


def normalize_records(records):
    # A search omits the traces of a destroyed message until the deferred update is applied.
    return sorted(
        normalize_record(record) for record in records if not {"destroyed_time", "trace_number"} <= record.keys()
    )


def expire_leases(api):
    """Expires every job lease, so that a test need not wait for that of a killed function."""
    jobs, script = f"/{api.prefix}-jobs", {"source": "ctx._source.leased_until = 1"}
    assert_success(api.opensearch.post(f"{jobs}/_refresh", params={"ignore_unavailable": "true"}))
    body = {"query": {"range": {"leased_until": {"gt": 1}}}, "script": script}
    assert_success(
        api.opensearch.post(
            f"{jobs}/_update_by_query", params={"ignore_unavailable": "true", "preference": "_primary"}, json=body
        )
    )


def run_recovery(api):
    expire_leases(api)
    # One run's time may not be enough for many jobs.
    assert any(api.run_maintenance() == {"running_jobs": 0} for _ in range(5))


class Tenant:
    def __init__(self, api):
        self.api, self.org = api, api.create_org()
        self.backend = self.org.create_user("backend", "memory_full_access", "memory_delegate")

    def create_user(self):
        name = f"user-{secrets.token_hex(4)}"
        user = Caller(self.api.transport, self.backend.headers["Authorization"], name=name)
        user.headers["X-Memory-User"] = name
        return user

    def create_scenario(self, *, empty=False, state="flushed"):
        return Scenario(self, empty, state)

    def delete_indices(self):
        assert_success(
            self.api.opensearch.delete(f"/{self.api.prefix}-*-{self.org.name}", params={"expand_wildcards": "all"})
        )


class Scenario:
    """Three messages, the last with two traces. A `state` of `OUTBOX_STATES` adds deferred messages, or an old head."""

    def __init__(self, tenant, empty, state):
        self.tenant, self.api, self.user = tenant, tenant.api, tenant.create_user()
        self.ids = []
        if not empty:
            self.user.create_conversation("c", name="first name")
            self.ids = self.user.append_batch(
                "c", [{"input": text} for text in ("one", "two", f"three {EMAIL_ADDRESS}")]
            )
            self.last_message_id = self.ids[-1]
            self.ids += self.user.append_batch(
                "c", [{"input": f"step {n}", "parent_interaction_id": self.last_message_id} for n in "ab"]
            )
            self.newest_message_id = self.last_message_id
            for size in {"deferred": [2, 1], "full outbox": [2, 1, 7]}.get(state, []):
                texts = [f"deferred {number} of {size}" for number in range(size)]
                self.newest_message_id = self.user.append_batch("c", [{"input": text} for text in texts])[-1]
            if state == "format 1":
                convert_heads_to_format_1(tenant.org, {"term": {"user": self.user.name}})

    def get_readers(self, user=None):
        read = partial(self._read_normalized, user or self.user)
        match_all_body = {"query": {"match_all": {}}, "size": 100}
        readers = {
            "conversation": lambda: read(CONVERSATION_PATH),
            "conversations": lambda: read(f"{MEMORY_PATH}/conversations", "conversations"),
            "search anywhere": lambda: read(f"{MEMORY_PATH}/messages/_search", "messages", match_all_body),
            "search within": lambda: read(f"{CONVERSATION_PATH}/messages/_search", "messages", match_all_body),
            "list": lambda: read(f"{CONVERSATION_PATH}/messages", "messages"),
        }
        if self.ids:
            readers["get"] = lambda: read(f"{MEMORY_PATH}/messages/{self.last_message_id}")
            readers["get newest"] = lambda: read(f"{MEMORY_PATH}/messages/{self.newest_message_id}")
            readers["get trace"] = lambda: read(f"{MEMORY_PATH}/messages/{self.ids[-1]}")
            readers["traces"] = lambda: read(f"{MEMORY_PATH}/messages/{self.last_message_id}/traces", "messages")
        return readers

    @staticmethod
    def _read_normalized(user, path, key=None, body=None):
        response = user.request("POST" if body else "GET", path, json=body)
        # The key of an erased org is rejected.
        if response.status_code in (401, 404):
            return [] if key else normalize_record({})
        if response.status_code in (429, 503):
            return RetryableResponse(response)
        payload = assert_success(response)
        if key is None:
            return normalize_record(payload)
        assert payload["total"] == payload["count"] == len(payload[key])
        return normalize_records(payload[key])

    def count_keys(self):
        return len(self.api.read_documents(f"{self.api.prefix}-keys", {"term": {"user": self.user.name}}))

    def read_raw_documents(self):
        return self.tenant.org.read_documents({"term": {"user": self.user.name}})

    def read_normalized_documents(self):
        """Call after maintenance. Omits idempotency records, which have no content and can outlive a failed request."""
        documents = self.read_raw_documents()
        assert_reconciled(documents)
        return sorted(f"{d['kind']} {normalize_record(d)}" for d in documents if d["kind"] != "receipt")

    def has_audit_record(self, action):
        owner = {"org": self.tenant.org.name} if action.startswith("org_") else {"user": self.user.name}
        query = {"bool": {"filter": [{"term": term} for term in ({"action": action}, {"outcome": "allowed"}, owner)]}}
        return bool(self.api.read_documents(f"{self.api.prefix}-audit", query))

    def create_key(self, operator):
        body = {"name": "new", "user": self.user.name, "org": self.tenant.org.name, "roles": ["memory_read"]}
        return operator.put(KEYS_PATH, json=body)


class RetryableResponse:
    """A read that returned a retryable error."""

    def __init__(self, response):
        assert response.headers["Retry-After"]
        self.text = response.text

    def __repr__(self):
        return self.text
