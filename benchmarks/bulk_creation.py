"""Creates 100 chats of 20 messages in one request, beside a bare `_bulk` of the same documents and mappings."""

import itertools
import secrets
from typing import Any

import orjson

from benchmarks.stack import MEMORY_PATH, Stack
from benchmarks.timing import print_slowdowns, sample_interleaved

_CHAT_COUNT = 100
_CHAT_LENGTH = 20


def _build_bare_body(stack: Stack, org: str, bare_org: str) -> bytes:
    """The heads and messages that `org` has stored, as one request to the indices of `bare_org`."""
    lines = []
    for index_kind, document_kind in [("conversations", "conversation"), ("messages", "message")]:
        index = stack.get_index_name(index_kind, org)
        stack.opensearch.post(f"/{index}/_refresh").raise_for_status()
        search = {"size": _CHAT_COUNT * _CHAT_LENGTH, "query": {"term": {"kind": document_kind}}}
        for hit in stack.opensearch.post(f"/{index}/_search", json=search).raise_for_status().json()["hits"]["hits"]:
            lines += [{"index": {"_index": stack.get_index_name(index_kind, bare_org)}}, hit["_source"]]
    return b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)


def measure_bulk_creation(stack: Stack) -> None:
    org, bare_org = (f"bulk-{secrets.token_hex(3)}" for _ in range(2))
    user, texts = stack.create_user(org), itertools.cycle(stack.transcripts)
    roles = itertools.cycle(["user", "assistant"])
    messages = ({"role": role, "content": text} for role, text in zip(roles, texts, strict=False))
    chats = [
        {
            "name": f"Chat {number}",
            "messages": list(itertools.islice(messages, _CHAT_LENGTH)),
        }
        for number in range(_CHAT_COUNT)
    ]

    def create_chats() -> None:
        _check_response(user.request_json("POST", f"{MEMORY_PATH}/conversations/_bulk", {"conversations": chats}))

    create_chats()
    # Creates the indices, with the store's own settings and mappings.
    stack.create_user(bare_org).create_conversation()
    bare_body = _build_bare_body(stack, org, bare_org)

    def send_bare_bulk() -> None:
        response = stack.opensearch.post("/_bulk", content=bare_body, headers={"content-type": "application/x-ndjson"})
        _check_response(orjson.loads(response.raise_for_status().content))

    samples = sample_interleaved({"route": create_chats, "bare": send_bare_bulk}, rounds=12, warm_up=2)
    print_slowdowns(f"Create {_CHAT_COUNT} chats of {_CHAT_LENGTH}, against a bare _bulk", *samples.values())


def _check_response(response: dict[str, Any]) -> None:
    if response["errors"]:
        raise RuntimeError("a document or conversation was rejected")
