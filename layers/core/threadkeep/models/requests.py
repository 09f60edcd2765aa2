"""Requests of the conversation and message routes."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SkipValidation, model_validator

from threadkeep.models.base import (
    MAX_BATCH_MESSAGES,
    MAX_BULK_CONVERSATIONS,
    ConversationId,
    JsonObject,
    Name,
    NonNegativeInt,
    RequestModel,
)

Order = Literal["asc", "desc"]


class OwnerParameters(RequestModel):
    """Naming your own org or user changes nothing; naming another is rejected unless your role allows it."""

    tenant: Name | None = None
    user: Name | None = None


class ScopeFilters(OwnerParameters):
    namespace: Name | None = None
    agent: Name | None = None


class BodyScope(ScopeFilters):
    session: ConversationId | None = Field(None, description="The conversation's id.")


class ScopedRequest(RequestModel):
    scope: BodyScope | None = None


class PageParameters(RequestModel):
    size: NonNegativeInt | None = Field(None, description="Capped at 1000.")
    cursor: str | None = Field(None, description="The `next_cursor` of the previous page.")


class ExportParameters(OwnerParameters, PageParameters):
    pass


class ListParameters(ScopeFilters, PageParameters, ScopedRequest):
    start: NonNegativeInt = Field(0, alias="from")
    order: Order | None = None


class ConversationListParameters(ListParameters):
    sort: Literal["updated_time", "created_time"] = Field(
        "updated_time", description="A conversation never moves in `created_time` order, so no page skips one."
    )


class AppendParameters(ScopeFilters):
    return_last: NonNegativeInt | None = Field(
        None, description="Also return this many of the last messages, the new ones included. Capped at 1000."
    )


class SearchParameters(ScopeFilters, PageParameters):
    start: NonNegativeInt | None = Field(None, alias="from")


class ConversationChanges(ScopedRequest):
    """Replaces each field that is sent; `null` removes it."""

    name: str | None = None
    additional_info: JsonObject | None = None


class NewConversation(ConversationChanges):
    application_type: str | None = None


class NewMessage(ScopedRequest):
    input: str | None = None
    prompt_template: str | None = None
    response: str | None = None
    origin: str | None = None
    additional_info: JsonObject | None = None
    role: Name | None = None
    content: Any = Field(None, description="Any JSON: text, blocks, tool calls.")
    parent_interaction_id: Name | None = Field(None, description="Makes this message a trace of that one.")
    trace_number: Annotated[int, Field(ge=-(2**31), lt=2**31)] | None = Field(None, description="Default: the next.")

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if self.trace_number is not None and self.parent_interaction_id is None:
            raise ValueError("trace_number needs a parent_interaction_id")
        # A tool can return nothing, and a chat must still record that it did.
        is_chat_message = self.role is not None and "content" in self.model_fields_set
        fields = (self.input, self.prompt_template, self.response, self.origin, self.additional_info)
        if not (is_chat_message or any(fields) or self.content not in (None, "", [], {})):
            raise ValueError(
                "a message needs some content: input, prompt_template, response, origin, additional_info or content"
            )
        return self


class NewMessages(ScopedRequest):
    messages: Annotated[list[NewMessage], Field(min_length=1, max_length=MAX_BATCH_MESSAGES)]


class NewConversationWithMessages(NewConversation):
    messages: list[NewMessage] = Field(default_factory=list, max_length=MAX_BATCH_MESSAGES)
    idempotency_key: Name | None = Field(
        None, description="Records `messages` as a batch that was appended with this Idempotency-Key."
    )


class NewConversations(ScopedRequest):
    # Each is validated separately, so that an invalid one does not fail the others.
    conversations: Annotated[
        list[SkipValidation[NewConversationWithMessages]], Field(min_length=1, max_length=MAX_BULK_CONVERSATIONS)
    ]


class Retraction(ScopedRequest):
    last: Annotated[int, Field(ge=1, le=MAX_BATCH_MESSAGES)] | None = None
    all: Literal[True] | None = None

    @model_validator(mode="after")
    def _validate_exclusive_fields(self) -> Self:
        if (self.last is None) == (self.all is None):
            raise ValueError("send either last or all")
        return self
