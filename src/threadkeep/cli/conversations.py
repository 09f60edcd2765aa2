"""`threadkeep list`, `show` and `search`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from threadkeep.cli import transcript
from threadkeep.cli.connection import ActingFor, ApiKey, Url, open_client
from threadkeep.cli.name_checks import report_near_match
from threadkeep.cli.terminal import (
    AsJson,
    Limit,
    exit_with_error,
    format_timestamp,
    print_json,
    print_stdout,
    print_table,
    report_truncation,
    truncate_line,
)
from threadkeep.models.strict_json import load_json

if TYPE_CHECKING:
    from threadkeep.client import Results
    from threadkeep.models.replies import Conversation, Message

User = Annotated[str | None, typer.Option(help="The user whose data to read, for an auditor.")]
Namespace = Annotated[str | None, typer.Option(help="Only this namespace.")]
Agent = Annotated[str | None, typer.Option(help="Only this agent.")]

_TEXT_FIELDS = ["content", "input", "response"]


def list_conversations(
    limit: Limit = 50,
    namespace: Namespace = None,
    agent: Agent = None,
    user: User = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
    acting_for: ActingFor = None,
) -> None:
    """List conversations, most recently updated first."""
    with open_client(url, api_key, acting_for=acting_for) as client:
        results = client.conversations(limit=limit or None, namespace=namespace, agent=agent, user=user)
        _print_conversations(results, as_json)
        report_truncation(limit, results.total)
        if not results.total:
            report_near_match(client, user=user)


def show_conversation(
    conversation_id: Annotated[str, typer.Argument(help="The id that `list` shows.")],
    last: Annotated[int | None, typer.Option(min=1, help="Only the last few messages.")] = None,
    user: User = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
    acting_for: ActingFor = None,
) -> None:
    """Print a conversation, with each message's traces beneath it."""
    with open_client(url, api_key, acting_for=acting_for) as client:
        conversation = client.get_conversation(conversation_id, user=user)
        if conversation is None:
            report_near_match(client, user=user)
            exit_with_error(f"no such conversation: {conversation_id}")
        traces: dict[str, list[Message]] = defaultdict(list)
        # One search, because the traces route needs a request for each message.
        is_trace = {"exists": {"field": "parent_interaction_id"}}
        for trace in client.search_messages(
            is_trace, conversation_id=conversation_id, sort=["trace_number"], user=user
        ):
            trace.pop("sort", None)
            traces[trace["parent_interaction_id"]].append(trace)
        messages: Iterable[Message] = (
            client.last_messages(conversation_id, last, user=user)
            if last
            else client.messages(conversation_id, user=user)
        )
        if as_json:
            with_traces = [
                message | {"traces": [trace for _, trace in transcript.walk_traces(message, traces)]}
                for message in messages
            ]
            print_json({**conversation, "messages": with_traces})
        else:
            for line in transcript.format_lines(conversation, messages, traces):
                print_stdout(line)


def run_search(
    words: Annotated[list[str] | None, typer.Argument(help="Words that must all be in one field.")] = None,
    query: Annotated[str | None, typer.Option(help="An OpenSearch query, as JSON.")] = None,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="Only in this conversation.")] = None,
    names: Annotated[bool, typer.Option("--names", help="Search conversations' names and metadata instead.")] = False,
    limit: Limit = 20,
    namespace: Namespace = None,
    agent: Agent = None,
    user: User = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
    acting_for: ActingFor = None,
) -> None:
    """Search messages and traces, best match first."""
    if names and conversation is not None:
        exit_with_error("--names searches all conversations, so it takes no --conversation")
    search_query = _build_query(words, query, ["name"] if names else _TEXT_FIELDS)
    options: dict[str, Any] = {"limit": limit or None, "namespace": namespace, "agent": agent, "user": user}
    results: Results[Any]
    with open_client(url, api_key, acting_for=acting_for) as client:
        if names:
            results = client.search_conversations(search_query, **options)
            _print_conversations(results, as_json)
        else:
            results = client.search_messages(search_query, conversation_id=conversation, **options)
            _print_messages(results, " ".join(words or ()), as_json)
        report_truncation(limit, results.total)
        if not results.total:
            report_near_match(client, user=user)


def _build_query(words: list[str] | None, query: str | None, fields: list[str]) -> dict[str, Any]:
    clauses = []
    if words:
        match = {"query": " ".join(words), "fields": [*fields, "additional_info.*"], "operator": "and"}
        clauses.append({"multi_match": match})
    if query is not None:
        try:
            clauses.append(load_json(query))
        except ValueError as error:
            exit_with_error(f"--query is not valid JSON: {error}")
    if not clauses:
        exit_with_error("give some words to search for, or --query")
    return {"bool": {"must": clauses}}


def _print_messages(results: Results[Message], words: str, as_json: bool) -> None:
    word_pattern = re.compile("|".join(rf"\b{word}\b" for word in re.findall(r"\w+", words)), re.IGNORECASE)

    def build_row(hit: Message) -> list[object]:
        text = " ".join(text for _, text in transcript.extract_parts(hit))
        start = max(0, match.start() - 30) if (match := word_pattern.search(text)) else 0
        excerpt = truncate_line(("…" if start else "") + text[start : start + 1000], 100)
        return [hit["conversation_id"], hit.get("seq", "trace"), transcript.get_speaker(hit), excerpt]

    if as_json:
        print_json(results)
    else:
        _print_hits(["CONVERSATION", "SEQ", "FROM", "TEXT"], [(hit, build_row(hit)) for hit in results])


def _print_conversations(results: Results[Conversation], as_json: bool) -> None:
    def build_row(conversation: Conversation) -> list[object]:
        name, preview = (
            truncate_line(conversation.get("name", ""), 40),
            truncate_line(conversation.get("preview", ""), 60),
        )
        return [
            conversation["conversation_id"],
            format_timestamp(conversation["updated_time"]),
            conversation["message_count"],
            name,
            preview,
        ]

    if as_json:
        print_json(results)
    else:
        _print_hits(
            ["ID", "UPDATED", "MESSAGES", "NAME", "LAST MESSAGE"],
            [(conversation, build_row(conversation)) for conversation in results],
        )


def _print_hits(headings: list[str], rows: list[tuple[Any, list[object]]]) -> None:
    """An auditor's results also have a column for their owner."""
    if rows and "user" in rows[0][0]:
        print_table(["USER", *headings], ([hit["user"], *row] for hit, row in rows))
    else:
        print_table(headings, (row for _, row in rows))
