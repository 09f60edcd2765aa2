"""Callers of the real handlers, and direct access to the documents in OpenSearch."""

import json
import secrets
from urllib.parse import quote

import httpx

MEMORY_PATH = "/_plugins/_memory"
KEYS_PATH = "/_plugins/_security/api/apikey"


def assert_success(response):
    assert response.status_code == 200, response.text
    return response.json()


def assert_error(response, status):
    """Checks the error envelope, and returns its reason."""
    assert response.status_code == status, response.text
    body = response.json()
    cause = {"type": body["error"]["type"], "reason": body["error"]["reason"]}
    assert body == {"error": {"root_cause": [cause], **cause}, "status": status}
    return cause["reason"]


def conversation_path(conversation_id):
    return f"{MEMORY_PATH}/conversations/{quote(conversation_id, safe='')}"


class Caller(httpx.Client):
    """Plain httpx, with short forms that expect success."""

    def __init__(self, transport, authorization, *, name=None, key_id=None):
        super().__init__(transport=transport, base_url="http://gateway", headers={"Authorization": authorization})
        self.name, self.key_id = name, key_id

    def create_conversation(self, conversation_id=None, **fields):
        scope = {"scope": {"session": conversation_id}} if conversation_id else {}
        return assert_success(self.post(f"{MEMORY_PATH}/conversations", json=scope | fields))["conversation_id"]

    def get_conversation(self, conversation_id, **params):
        return assert_success(self.get(conversation_path(conversation_id), params=params))

    def list_conversations(self, **params):
        return assert_success(self.get(f"{MEMORY_PATH}/conversations", params=params))

    def append(self, conversation_id, **fields):
        return assert_success(self.post(f"{conversation_path(conversation_id)}/messages", json=fields))[
            "interaction_id"
        ]

    def append_batch(self, conversation_id, messages):
        path = f"{conversation_path(conversation_id)}/messages/_bulk"
        return assert_success(self.post(path, json={"messages": messages}))["interaction_ids"]

    def retract(self, conversation_id, **body):
        return assert_success(self.post(f"{conversation_path(conversation_id)}/messages/_retract", json=body))

    def get_message_page(self, conversation_id, **params):
        return assert_success(self.get(f"{conversation_path(conversation_id)}/messages", params=params))

    def get_message(self, message_id, **params):
        return assert_success(self.get(f"{MEMORY_PATH}/messages/{message_id}", params=params))

    def list_traces(self, message_id, **params):
        return assert_success(self.get(f"{MEMORY_PATH}/messages/{message_id}/traces", params=params))["messages"]

    def fetch_all_pages(self, path, key, body=None, **params):
        """Every item of a list, or with `body` of a search."""
        items = []
        while True:
            page = assert_success(self.request("GET" if body is None else "POST", path, params=params, json=body))
            items += page[key]
            if "next_cursor" not in page:
                return items
            params["cursor"] = page["next_cursor"]

    def list_messages(self, conversation_id, **params):
        return self.fetch_all_pages(
            f"{conversation_path(conversation_id)}/messages", "messages", **{"size": 1000} | params
        )

    def search(self, query=None, *, within=None, params=None, **body):
        path = f"{conversation_path(within) if within else MEMORY_PATH}/messages/_search"
        return assert_success(self.post(path, params=params, json=body | ({"query": query} if query else {})))

    def search_conversations(self, query=None, *, params=None, **body):
        return assert_success(
            self.post(
                f"{MEMORY_PATH}/conversations/_search", params=params, json=body | ({"query": query} if query else {})
            )
        )


class Org:
    def __init__(self, api, name):
        self.api, self.name = api, name

    def create_user(self, name=None, *roles, **key):
        """A new key, by default for a new user who can read and write."""
        name = name or f"user-{secrets.token_hex(4)}"
        body = {"name": "test", "user": name, "org": self.name, "roles": list(roles or ["memory_read_write"]), **key}
        created = assert_success(self.api.operator.put(KEYS_PATH, json=body))
        return Caller(self.api.transport, f"ApiKey {created['api_key']}", name=name, key_id=created["id"])

    def create_admin(self):
        return self.create_user("admin", "memory_full_access")

    def create_auditor(self):
        return self.create_user("auditor", "memory_auditor")

    def configure(self, **settings):
        return assert_success(self.create_admin().put(f"{MEMORY_PATH}/org/settings", json=settings))

    def read_audit_log(self, **filters):
        return self.create_auditor().fetch_all_pages(f"{MEMORY_PATH}/audit", "records", **filters)

    def read_documents(self, query=None):
        """Every document in this org's two indices."""
        prefix = self.api.prefix
        return self.api.read_documents(f"{prefix}-conversations-{self.name},{prefix}-messages-{self.name}", query)


class Api:
    def __init__(self, gateway, environment):
        self.transport, self.environment = gateway, environment
        self.prefix = environment["THREADKEEP_INDEX_PREFIX"]
        self.opensearch = httpx.Client(base_url=environment["THREADKEEP_OPENSEARCH_URL"], timeout=60, trust_env=False)
        created = gateway.invoke("admin", {"mint_operator_key": {"user": "operator", "name": "test"}})
        self.operator = Caller(gateway, f"ApiKey {created['api_key']}", name="operator", key_id=created["id"])

    def create_org(self, name=None):
        return Org(self, name or f"org-{secrets.token_hex(4)}")

    def run_maintenance(self):
        return self.transport.invoke("maintenance", {})

    def delete_settings_version(self):
        """Until `maintenance` runs or a setting changes, cached settings expire after `CacheSeconds`."""
        assert self.opensearch.delete(f"/{self.prefix}-keys/_doc/settings-version").status_code in (200, 404)

    def list_indices(self):
        return set(
            assert_success(self.opensearch.get(f"/{self.prefix}*/_settings", params={"expand_wildcards": "all"}))
        )

    def read_documents(self, indices=None, query=None):
        """The stored documents of some indices, by default of all of them."""
        indices, params = indices or f"{self.prefix}*", {"ignore_unavailable": "true", "expand_wildcards": "all"}
        assert_success(self.opensearch.post(f"/{indices}/_refresh", params=params))
        body, documents = {"size": 5000, "query": query or {"match_all": {}}, "sort": ["_index", "key"]}, []
        while hits := assert_success(
            self.opensearch.post(f"/{indices}/_search", params=params | {"preference": "_primary"}, json=body)
        )["hits"]["hits"]:
            documents += [hit["_source"] for hit in hits]
            body["search_after"] = hits[-1]["sort"]
        return documents

    def dump_documents(self):
        return json.dumps(self.read_documents(), ensure_ascii=False)
