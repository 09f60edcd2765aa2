"""Real indices that hold documents shaped as ML Commons writes them, and an operator who migrates them."""

import json
import secrets
from datetime import UTC, datetime

from tests.support.api import MEMORY_PATH, assert_success

MIGRATION_PATH = f"{MEMORY_PATH}/migration"

_DATE = {"type": "date", "format": "strict_date_time||epoch_millis"}
_KEYWORD, _TEXT = {"type": "keyword"}, {"type": "text"}
_SHARED = {"create_time": _DATE, "updated_time": _DATE, "additional_info": {"type": "flat_object"}}
META = _SHARED | {"name": _TEXT, "user": _KEYWORD, "application_type": _KEYWORD}
MESSAGES = (
    _SHARED
    | dict.fromkeys(("input", "prompt_template", "response"), _TEXT)
    | dict.fromkeys(("memory_id", "origin", "parent_message_id"), _KEYWORD)
    | {"trace_number": {"type": "long"}}
)


def format_timestamp(nanoseconds):
    """The time `nanoseconds` after the start of March 2026, with three to nine digits of fraction."""
    seconds, fraction = divmod(nanoseconds, 10**9)
    digits = f"{fraction:09}".rstrip("0").ljust(3, "0")
    return f"{datetime.fromtimestamp(1_772_323_200 + seconds, UTC):%Y-%m-%dT%H:%M:%S}.{digits}Z"


class LegacySource:
    """Writes are buffered until `flush`, which `MigrationDriver.run` calls."""

    def __init__(self, api):
        self.opensearch = api.opensearch
        name = f"{api.prefix}legacy-{secrets.token_hex(3)}"
        self.meta, self.messages = f"{name}-meta", f"{name}-message"
        self._lines, self._clock, self._is_created = [], 0, False

    def create_indices(self, meta=META, messages=MESSAGES, shards=1):
        settings = {"number_of_shards": shards, "number_of_replicas": 0, "hidden": True}
        for index, fields in ((self.meta, meta), (self.messages, messages)):
            assert_success(
                self.opensearch.put(f"/{index}", json={"settings": settings, "mappings": {"properties": fields}})
            )
        self._is_created = True

    def delete_indices(self):
        assert_success(self.opensearch.delete(f"/{self.meta},{self.messages}?ignore_unavailable=true"))

    def put_document(self, index, document, id=None):
        id = id or secrets.token_urlsafe(15)
        self._lines += [{"index": {"_index": index, "_id": id}}, document]
        return id

    def _generate_timestamps(self):
        self._clock += 1_234_567
        return dict.fromkeys(("create_time", "updated_time"), format_timestamp(self._clock))

    def add_memory(self, user, id=None, **fields):
        return self.put_document(self.meta, self._generate_timestamps() | {"user": user} | fields, id)

    def add_message(self, memory_id, id=None, **fields):
        plain = {"memory_id": memory_id, "parent_message_id": None, "trace_number": None}
        return self.put_document(self.messages, self._generate_timestamps() | plain | fields, id)

    def add_trace(self, memory_id, parent_id, number, **fields):
        return self.add_message(memory_id, parent_message_id=parent_id, trace_number=number, **fields)

    def add_chat(self, user, length):
        memory_id = self.add_memory(user, name="chat")
        return memory_id, [self.add_message(memory_id, input=f"turn {number}") for number in range(length)]

    def edit_document(self, index, id, **fields):
        """Changes no timestamp, as before 3.3."""
        self._lines += [{"update": {"_index": index, "_id": id}}, {"doc": fields}]

    def delete_documents(self, index, *document_ids):
        self._lines += [{"delete": {"_index": index, "_id": id}} for id in document_ids]

    def flush(self):
        if not self._is_created:
            self.create_indices()
        if self._lines:
            body = "".join(json.dumps(line) + "\n" for line in self._lines)
            response = assert_success(
                self.opensearch.post("/_bulk?refresh=true", content=body, headers={"content-type": "application/json"})
            )
            assert not response["errors"], [item for item in response["items"] if "error" in next(iter(item.values()))][
                :3
            ]
            self._lines = []


class MigrationDriver:
    def __init__(self, api, legacy, org):
        self.api, self.legacy, self.org = api, legacy, org

    def configure(self, **settings):
        defaults = {"meta_index": self.legacy.meta, "message_index": self.legacy.messages, "default_org": self.org.name}
        defaults |= {"users": None, "ownerless": None, "dry_run": False, "mirror_deletes": False, "enabled": True}
        return assert_success(self.api.operator.put(MIGRATION_PATH, json=defaults | settings))

    def get_status(self):
        return assert_success(self.api.operator.get(MIGRATION_PATH))

    def run(self, **options):
        """Invoke the function once, as the schedule does."""
        self.legacy.flush()
        self.api.transport.invoke("migration", {}, **options)
        return self.get_status()

    def catch_up(self):
        status = self.run()
        assert status["state"] == "caught_up", status
        return status

    def start(self, **settings):
        self.configure(**settings)
        return self.catch_up()


def build_amount(conversations, messages):
    return {"conversations": conversations, "messages": messages}


def get_ids(items):
    return [item["id"] for item in items]
