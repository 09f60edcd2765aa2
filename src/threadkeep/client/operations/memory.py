"""Conversations, messages and search.

A write that takes an `idempotency_key` generates one by default, and uses it for all its retries.
"""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any, Literal, TypedDict, Unpack

from threadkeep.client.encoding import encode_path_segment, omit_none
from threadkeep.client.operations.base import Operation, PagedOperation, build_operation, discard_response
from threadkeep.models.base import MEMORY_PATH, JsonObject
from threadkeep.models.replies import (
    Conversation,
    ConversationWithMessagesCreated,
    Error,
    Message,
    MessagesCreated,
    Retracted,
)
from threadkeep.models.requests import NewConversationWithMessages, NewMessage, Order

_CONVERSATIONS_PATH = f"{MEMORY_PATH}/conversations"
_IMMUTABLE_SORT_FIELDS = frozenset({"created_time", "seq", "trace_number"})


class ScopeFilters(TypedDict, total=False):
    user: str | None
    """The user whose data an auditor reads. A backend uses `acting_for` instead."""
    namespace: str | None
    agent: str | None


class SearchOptions(ScopeFilters, total=False):
    sort: list[Any] | None
    highlight: JsonObject | None


class ConversationFields(TypedDict, total=False):
    name: str | None
    additional_info: JsonObject | None


def create_conversation(
    conversation_id: str | None = None,
    *,
    application_type: str | None = None,
    namespace: str | None = None,
    agent: str | None = None,
    idempotency_key: str | None = None,
    **fields: Unpack[ConversationFields],
) -> Operation[str]:
    """Return its id. Creating an existing id succeeds if the fields are equal, and raises `Conflict` otherwise."""
    scope = omit_none(session=conversation_id, namespace=namespace, agent=agent)
    body = omit_none(scope=scope or None, application_type=application_type, **fields)
    return _build_write(_CONVERSATIONS_PATH, body, idempotency_key, itemgetter("conversation_id"))


def create_conversations(
    conversations: Iterable[NewConversationWithMessages | JsonObject], *, idempotency_key: str | None = None
) -> Operation[list[ConversationWithMessagesCreated | Error]]:
    """Create up to 100 conversations with their messages, in 2.5 MiB. Return their outcomes, in order.

    Each is all or nothing. One that is rejected raises no exception: its outcome has `error` and `status`.
    """
    body = {"conversations": list(conversations)}
    return _build_write(f"{_CONVERSATIONS_PATH}/_bulk", body, idempotency_key, itemgetter("conversations"))


def get_conversation(conversation_id: str, **filters: Unpack[ScopeFilters]) -> Operation[Conversation | None]:
    return build_operation("GET", _build_conversation_path(conversation_id), params=filters, parse=_parse_optional)


def update_conversation(conversation_id: str, **changes: Unpack[ConversationFields]) -> Operation[None]:
    """Replace each field in `changes`; `None` removes it."""
    path = _build_conversation_path(conversation_id)
    return build_operation("PUT", path, json=changes, repeatable=True, parse=discard_response)


def delete_conversation(conversation_id: str) -> Operation[None]:
    path = _build_conversation_path(conversation_id)
    return Operation("DELETE", path, repeatable=True, is_deletion=True, parse=discard_response)


def list_conversations(
    *,
    sort: Literal["updated_time", "created_time"] = "updated_time",
    order: Order = "desc",
    limit: int | None = None,
    **filters: Unpack[ScopeFilters],
) -> PagedOperation[Conversation]:
    """Yield each conversation once. One that an update moves behind the cursor comes last."""
    operation = build_operation("GET", _CONVERSATIONS_PATH, params={"order": order, **filters})
    stable_operation = replace(operation, params={**operation.params, "sort": "created_time"})
    if sort == "updated_time":
        return PagedOperation(operation, "conversations", limit, stable_operation, _get_identity)
    return PagedOperation(replace(operation, params={**operation.params, "sort": sort}), "conversations", limit)


def append_message(
    conversation_id: str, message: NewMessage | JsonObject, *, idempotency_key: str | None = None
) -> Operation[str]:
    """Return the id of the message, or with `parent_interaction_id`, of the trace."""
    path = f"{_build_conversation_path(conversation_id)}/messages"
    return _build_write(path, message, idempotency_key, itemgetter("interaction_id"))


def append_batch(
    conversation_id: str, messages: Iterable[NewMessage | JsonObject], *, idempotency_key: str | None = None
) -> Operation[list[str]]:
    """Append up to 100 messages and 2.5 MiB, atomically and contiguously. Return their ids."""
    path = f"{_build_conversation_path(conversation_id)}/messages/_bulk"
    return _build_write(path, {"messages": list(messages)}, idempotency_key, itemgetter("interaction_ids"))


def append_turn(
    conversation_id: str,
    messages: Iterable[NewMessage | JsonObject],
    *,
    return_last: int = 20,
    idempotency_key: str | None = None,
) -> Operation[MessagesCreated]:
    """Append a batch, and get the conversation's last `return_last` messages from the same request."""
    path = f"{_build_conversation_path(conversation_id)}/messages/_bulk"
    return _build_write(path, {"messages": list(messages)}, idempotency_key, dict, return_last=return_last)


def retract_messages(
    conversation_id: str, last: int = 1, *, idempotency_key: str | None = None
) -> Operation[Retracted]:
    """Hide the `last` messages, at most 100, and return them. Auditors can still read them."""
    path = f"{_build_conversation_path(conversation_id)}/messages/_retract"
    return _build_write(path, {"last": last}, idempotency_key, dict)


def retract_all(conversation_id: str, *, idempotency_key: str | None = None) -> Operation[int]:
    """Hide every message, and return their count."""
    path = f"{_build_conversation_path(conversation_id)}/messages/_retract"
    return _build_write(path, {"all": True}, idempotency_key, itemgetter("count"))


def list_messages(
    conversation_id: str, *, order: Order = "asc", limit: int | None = None, **filters: Unpack[ScopeFilters]
) -> PagedOperation[Message]:
    """Yield the messages, without their traces."""
    path = f"{_build_conversation_path(conversation_id)}/messages"
    return PagedOperation(build_operation("GET", path, params={"order": order, **filters}), "messages", limit)


def list_last_messages(conversation_id: str, count: int, **filters: Unpack[ScopeFilters]) -> PagedOperation[Message]:
    """Select the newest `count` messages, which the client returns as a list, oldest first."""
    return list_messages(conversation_id, order="desc", limit=count, **filters)


def get_message(message_id: str, **filters: Unpack[ScopeFilters]) -> Operation[Message | None]:
    return build_operation("GET", _build_message_path(message_id), params=filters, parse=_parse_optional)


def list_traces(
    message_id: str, *, order: Order = "asc", limit: int | None = None, **filters: Unpack[ScopeFilters]
) -> PagedOperation[Message]:
    path = f"{_build_message_path(message_id)}/traces"
    return PagedOperation(build_operation("GET", path, params={"order": order, **filters}), "messages", limit)


def destroy_message(message_id: str, *, user: str | None = None) -> Operation[None]:
    """Permanently destroy the content of a message and its traces. `user` is its owner, if not the caller."""
    path = _build_message_path(message_id)
    return build_operation("DELETE", path, params={"user": user}, repeatable=True, parse=discard_response)


def search_conversations(
    query: JsonObject | None = None, *, limit: int | None = None, **options: Unpack[SearchOptions]
) -> PagedOperation[Conversation]:
    """`query`, `sort` and `highlight` use OpenSearch's syntax."""
    return _build_search(f"{_CONVERSATIONS_PATH}/_search", "conversations", query, limit, options)


def search_messages(
    query: JsonObject | None = None,
    *,
    conversation_id: str | None = None,
    limit: int | None = None,
    **options: Unpack[SearchOptions],
) -> PagedOperation[Message]:
    """Search the messages and traces of one conversation, or of all."""
    base_path = MEMORY_PATH if conversation_id is None else _build_conversation_path(conversation_id)
    return _build_search(f"{base_path}/messages/_search", "messages", query, limit, options)


def _build_conversation_path(conversation_id: str) -> str:
    return f"{_CONVERSATIONS_PATH}/{encode_path_segment(conversation_id)}"


def _build_message_path(message_id: str) -> str:
    return f"{MEMORY_PATH}/messages/{encode_path_segment(message_id)}"


def _build_write(
    path: str, body: object, idempotency_key: str | None, parse: Callable[[Any], Any], **params: int
) -> Operation[Any]:
    key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
    return build_operation("POST", path, params=params, json=body, idempotency_key=key, parse=parse)


def _build_search(
    path: str, items_key: str, query: JsonObject | None, limit: int | None, options: Mapping[str, Any]
) -> PagedOperation[Any]:
    params = dict(options)
    body = omit_none(query=query, sort=params.pop("sort", None), highlight=params.pop("highlight", None))
    operation = build_operation("POST", path, params=params, json=body, repeatable=True)
    if _is_immutable_sort(body.get("sort")):
        return PagedOperation(operation, items_key, limit)
    stable_body = body | {"sort": ["created_time"]}
    stable_operation = build_operation("POST", path, params=params, json=stable_body, repeatable=True)
    return PagedOperation(operation, items_key, limit, stable_operation, _get_identity)


def _is_immutable_sort(sort: object) -> bool:
    """The default sort is by score, which changes when an item is edited."""
    if not sort or not isinstance(sort, list):
        return False
    fields = (field for clause in sort for field in (clause if isinstance(clause, dict) else [str(clause)]))
    return _IMMUTABLE_SORT_FIELDS.issuperset(fields)


def _get_identity(item: Mapping[str, Any]) -> tuple[str | None, ...]:
    # An auditor's results span users, whose conversation ids can be equal.
    return item.get("user"), item["conversation_id"], item.get("id")


def _parse_optional(response: JsonObject) -> JsonObject | None:
    return None if response.get("found") is False else response
