"""The baseline: the obvious design on the same libraries, with no authentication or redaction."""

import os
import time
import uuid
from typing import Any

from opensearchpy import OpenSearch, RequestsHttpConnection
from requests_aws4auth import AWS4Auth

MAPPINGS = {
    "properties": {
        **{field: {"type": "keyword"} for field in ("user", "conversation_id")},
        **{field: {"type": "date"} for field in ("created_time", "updated_time")},
        "input": {"type": "text"},
    }
}


class PlainStore:
    def __init__(self, *, signed: bool = True) -> None:
        credentials = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        auth = AWS4Auth(*credentials, os.environ["AWS_REGION"], "es") if signed else None
        url, prefix = os.environ["THREADKEEP_OPENSEARCH_URL"], os.environ["THREADKEEP_INDEX_PREFIX"]
        self.client = OpenSearch(url, http_auth=auth, connection_class=RequestsHttpConnection, timeout=60)
        self.conversations, self.messages = f"{prefix}-plain-conversations", f"{prefix}-plain-messages"

    def create_conversation(self) -> str:
        for index in (self.conversations, self.messages):
            settings = {"number_of_shards": 1, "number_of_replicas": 0, "hidden": True}
            self.client.indices.create(index=index, body={"settings": settings, "mappings": MAPPINGS}, ignore=400)
        conversation_id = uuid.uuid4().hex
        self.client.index(index=self.conversations, id=conversation_id, body={"user": "bench"}, refresh=True)
        return conversation_id

    def append_message(self, conversation_id: str, text: str) -> str:
        self.client.get(index=self.conversations, id=conversation_id)
        message_id, now = uuid.uuid4().hex, time.time_ns() // 1_000_000
        message = {"user": "bench", "conversation_id": conversation_id, "input": text, "created_time": now}
        self.client.index(index=self.messages, id=message_id, body=message, refresh=True)
        self.client.update(
            index=self.conversations, id=conversation_id, body={"doc": {"updated_time": now}}, refresh=True
        )
        return message_id

    def list_latest_messages(self, conversation_id: str, count: int) -> list[dict[str, Any]]:
        self.client.get(index=self.conversations, id=conversation_id)
        filters = [{"term": {"user": "bench"}}, {"term": {"conversation_id": conversation_id}}]
        body = {"query": {"bool": {"filter": filters}}, "sort": [{"created_time": "desc"}], "size": count}
        return [hit["_source"] for hit in self.client.search(index=self.messages, body=body)["hits"]["hits"]]
