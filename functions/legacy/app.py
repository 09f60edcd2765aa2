"""ML Commons' memory API, as another view of the same conversations."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadkeep.models.base import JsonObject
from threadkeep.models.migration import LEGACY_MEMORY_INDEX, LEGACY_MEMORY_PATH, LEGACY_MESSAGE_INDEX
from threadkeep.server.api.request import Request
from threadkeep.server.api.response import Response
from threadkeep.server.api.router import Router
from threadkeep.server.bootstrap import create_api_handler
from threadkeep.server.domain.roles import Action
from threadkeep.server.errors import ConversationNotFoundError, MessageNotFoundError, NotFoundError
from threadkeep.server.query.fields import LEGACY_MEMORY_FIELDS, LEGACY_MESSAGE_FIELDS
from threadkeep.server.services import appends, conversations, message_updates, messages, search
from threadkeep.server.services.context import RequestContext

from . import requests, responses
from .formatting import LegacyResponseFormatter

MEMORY_PATH = f"{LEGACY_MEMORY_PATH}/{{memory_id}}"
MESSAGE_PATH = f"{LEGACY_MEMORY_PATH}/message/{{message_id}}"

router = Router(
    {"Warning": f'299 Threadkeep "{LEGACY_MEMORY_PATH} is deprecated: use /_plugins/_memory/conversations"'}
)
handler = create_api_handler(router)
_root_router = Router()


@contextmanager
def _translate_not_found(resource_type: str, resource_id: str) -> Iterator[None]:
    try:
        yield
    except ConversationNotFoundError, MessageNotFoundError:
        raise NotFoundError(f"{resource_type} [{resource_id}] not found") from None


@_root_router.get("/", Action.INFO_GET)
def get_version(request: Request) -> JsonObject:
    """The OpenSearch version whose memory API these routes follow. Clients ask for it when they connect."""
    version = {"distribution": "opensearch", "number": "2.19.0"}
    return {"name": "threadkeep", "cluster_name": "threadkeep", "version": version, "tagline": "Threadkeep"}


router.include_router(_root_router)


@router.post(LEGACY_MEMORY_PATH, Action.CONVERSATION_CREATE)
def create_memory(request: Request, context: RequestContext, idempotency_key: str | None) -> Response:
    """Create a memory."""
    formatter = LegacyResponseFormatter.from_request(request)
    memory_id = conversations.create_conversation(context, None, requests.parse_new_memory(request), idempotency_key)
    return formatter.build_response({"memory_id": memory_id})


@router.get(LEGACY_MEMORY_PATH, Action.CONVERSATION_LIST)
def list_memories(request: Request, context: RequestContext) -> Response:
    """List memories, most recently updated first."""
    formatter = LegacyResponseFormatter.from_request(request, *requests.PAGE_PARAMETERS)
    page_request = requests.parse_page(request, "conversations")
    page = search.list_conversations(context, page_request)
    return responses.build_list(formatter, "memories", page, responses.serialize_memory, page_request)


@router.get(f"{LEGACY_MEMORY_PATH}/_search", Action.CONVERSATION_SEARCH)
@router.post(f"{LEGACY_MEMORY_PATH}/_search", Action.CONVERSATION_SEARCH)
def search_memories(request: Request, context: RequestContext) -> Response:
    """Search memories."""
    formatter = LegacyResponseFormatter.from_request(request)
    parsed, search_request = requests.parse_search(request, context, LEGACY_MEMORY_FIELDS)
    page = search.search_conversations(context, search_request)
    return responses.build_search_result(formatter, page, search_request.page.size, parsed)


@router.get(MESSAGE_PATH, Action.INTERACTION_GET)
def get_message(request: Request, context: RequestContext, message_id: str) -> Response:
    """Fetch a message or trace."""
    formatter = LegacyResponseFormatter.from_request(request)
    with _translate_not_found("Message", message_id):
        if (message := messages.get_message(context, message_id)) is None:
            raise MessageNotFoundError
    return formatter.build_response(responses.serialize_message(message))


@router.put(MESSAGE_PATH, Action.INTERACTION_UPDATE)
def update_message(request: Request, context: RequestContext, message_id: str) -> Response:
    """Replace a message's response, and merge into its `additional_info`."""
    formatter = LegacyResponseFormatter.from_request(request)
    changes = requests.parse_changes(request, "interaction", "response")
    with _translate_not_found("message", message_id):
        edit_count = message_updates.edit_message(context, message_id, changes)
    return formatter.build_response(responses.build_update_result(LEGACY_MESSAGE_INDEX, message_id, edit_count + 1))


@router.get(f"{MESSAGE_PATH}/traces", Action.INTERACTION_TRACES)
def list_traces(request: Request, context: RequestContext, message_id: str) -> Response:
    """List a message's traces."""
    formatter = LegacyResponseFormatter.from_request(request, *requests.PAGE_PARAMETERS)
    page_request = requests.parse_page(request, "traces")
    with _translate_not_found("Message", message_id):
        page = search.list_traces(context, message_id, page_request)
    return responses.build_list(formatter, "traces", page, responses.serialize_message, page_request)


@router.get(MEMORY_PATH, Action.CONVERSATION_GET)
def get_memory(request: Request, context: RequestContext, memory_id: str) -> Response:
    """Fetch a memory."""
    formatter = LegacyResponseFormatter.from_request(request)
    with _translate_not_found("Memory", memory_id):
        if (head := conversations.get_conversation(context, memory_id)) is None:
            raise ConversationNotFoundError
    return formatter.build_response(responses.serialize_memory(head))


@router.put(MEMORY_PATH, Action.CONVERSATION_UPDATE)
def update_memory(request: Request, context: RequestContext, memory_id: str) -> Response:
    """Rename a memory, and merge into its `additional_info`."""
    formatter = LegacyResponseFormatter.from_request(request)
    changes = requests.parse_changes(request, "conversation", "name")
    with _translate_not_found("Memory", memory_id):
        commit_count = conversations.update_conversation(context, memory_id, changes, merge_metadata=True)
    return formatter.build_response(responses.build_update_result(LEGACY_MEMORY_INDEX, memory_id, commit_count))


@router.delete(MEMORY_PATH, Action.CONVERSATION_DELETE)
def delete_memory(request: Request, context: RequestContext, memory_id: str) -> Response:
    """Delete a memory, with its messages and traces."""
    formatter = LegacyResponseFormatter.from_request(request)
    with _translate_not_found("Memory", memory_id):
        conversations.delete_conversation(context, memory_id)
    return formatter.build_response({"success": True})


@router.post(f"{MEMORY_PATH}/messages", Action.INTERACTION_CREATE)
def create_message(request: Request, context: RequestContext, memory_id: str, idempotency_key: str | None) -> Response:
    """Append a message or trace."""
    formatter, fields = LegacyResponseFormatter.from_request(request), requests.parse_new_message(request)
    with _translate_not_found("Memory", memory_id):
        outcome = appends.append_messages(context, memory_id, [fields], idempotency_key, require_parents=False)
    return formatter.build_response({"message_id": outcome.message_ids[0]})


@router.get(f"{MEMORY_PATH}/messages", Action.INTERACTION_LIST)
def list_messages(request: Request, context: RequestContext, memory_id: str) -> Response:
    """List a memory's messages, oldest first."""
    formatter = LegacyResponseFormatter.from_request(request, *requests.PAGE_PARAMETERS)
    page_request = requests.parse_page(request, "interactions")
    with _translate_not_found("Memory", memory_id):
        page = messages.list_messages(context, memory_id, page_request)
    return responses.build_list(formatter, "messages", page, responses.serialize_message, page_request)


@router.get(f"{MEMORY_PATH}/_search", Action.INTERACTION_SEARCH)
@router.post(f"{MEMORY_PATH}/_search", Action.INTERACTION_SEARCH)
def search_messages(request: Request, context: RequestContext, memory_id: str) -> Response:
    """Search a memory's messages and traces."""
    formatter = LegacyResponseFormatter.from_request(request)
    parsed, search_request = requests.parse_search(request, context, LEGACY_MESSAGE_FIELDS)
    with _translate_not_found("Memory", memory_id):
        page = search.search_messages(context, search_request, memory_id)
    return responses.build_search_result(formatter, page, search_request.page.size, parsed)
