"""Responses of the conversation and message routes. Times are epoch milliseconds; a field with no value is omitted."""

from typing import Any, Literal, NotRequired, TypedDict


class Hit(TypedDict, total=False):
    user: str
    """For auditors and in exports."""
    highlight: dict[str, list[str]]
    """In a search that requests it."""
    sort: list[Any]
    """In a sorted search: the values to send as `search_after`."""


class Conversation(Hit):
    conversation_id: str
    name: NotRequired[str]
    application_type: NotRequired[str]
    additional_info: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    agent: NotRequired[str]
    message_count: int
    preview: NotRequired[str]
    created_time: int
    updated_time: int


class Message(Hit):
    id: str
    conversation_id: str
    seq: NotRequired[int]
    role: NotRequired[str]
    content: NotRequired[Any]
    input: NotRequired[str]
    prompt_template: NotRequired[str]
    response: NotRequired[str]
    origin: NotRequired[str]
    additional_info: NotRequired[dict[str, Any]]
    parent_interaction_id: NotRequired[str]
    trace_number: NotRequired[int]
    created_time: int
    retracted_time: NotRequired[int]
    destroyed_time: NotRequired[int]


class Page(TypedDict):
    count: int
    total: int
    next_cursor: NotRequired[str]


class ConversationPage(Page):
    conversations: list[Conversation]


class MessagePage(Page):
    messages: list[Message]


class Missing(TypedDict):
    found: Literal[False]


class Acknowledged(TypedDict):
    acknowledged: bool


class ConversationCreated(TypedDict):
    conversation_id: str


class Appended(TypedDict):
    revision: int
    """The conversation's, after this append. It rises with every change to the conversation or its messages."""
    messages: NotRequired[list[Message]]
    """For `return_last`, oldest first. The oldest are omitted if they would not fit the response."""


class MessageCreated(Appended):
    interaction_id: str
    seq: NotRequired[int]
    """A trace has none."""


class MessagesCreated(Appended):
    interaction_ids: list[str]


class Retracted(TypedDict):
    count: int
    messages: NotRequired[list[Message]]
    """For `last`, oldest first. Fewer than `count` only if they would exceed the response size limit."""


class Cause(TypedDict):
    type: str
    reason: str


class ErrorDetail(Cause):
    root_cause: list[Cause]


class Error(TypedDict):
    error: ErrorDetail
    status: int


class ConversationWithMessagesCreated(ConversationCreated):
    interaction_ids: list[str]
    revision: int


class ConversationsCreated(TypedDict):
    errors: bool
    """Whether any outcome is an error."""
    conversations: list[ConversationWithMessagesCreated | Error]
    """The outcomes, in the order of the request."""
