"""Searches, lists, long pages and creates, compared with the one OpenSearch call that does the same work."""

import statistics
from functools import partial
from typing import Any

from benchmarks.plain.design import PlainStore
from benchmarks.stack import Stack
from benchmarks.timing import print_result, print_slowdowns, sample_interleaved, time_call
from tests.support.configuration import override_environment
from threadkeep.models.base import MEMORY_PATH
from threadkeep.server.domain.message import build_message_id

_ACTIVE_CONVERSATION_COUNT = 2000


def measure_reads(stack: Stack) -> None:
    user, texts, client = stack.create_user("reads", name="reader"), stack.generate_texts(), PlainStore().client
    for number in range(200):
        user.create_conversation(
            texts, 20, name=f"Booking {number}: {next(texts)[:60]}", additional_info={"priority": number % 5}
        )
    long_path = user.create_conversation(texts, 1000)
    incarnation = user.request_json("GET", f"{long_path}/messages?size=1")["messages"][0]["id"][:23]
    conversations, messages = stack.get_index_name("conversations", "reads"), stack.get_index_name("messages", "reads")
    match_query = {"match": {"input": "flight"}}

    def search_directly(index: str, query: dict[str, Any], *filters: dict[str, Any], **body: Any) -> object:
        scoped_query = {"bool": {"must": query, "filter": [{"term": {"user": "reader"}}, *filters]}}
        return client.search(index=index, body={"query": scoped_query, "track_total_hits": True, **body})

    # Like the route, the bare call leaves out the copies of messages that a head holds.
    search_heads = partial(search_directly, conversations, _source={"excludes": ["pending", "outbox", "info"]})
    pairs = {
        "List 50 conversations": (
            lambda: user.send_request("GET", f"{MEMORY_PATH}/conversations"),
            lambda: search_heads({"match_all": {}}, size=50, sort=[{"updated_time": "desc"}]),
        ),
        "Search conversations": (
            lambda: user.send_request(
                "POST", f"{MEMORY_PATH}/conversations/_search", {"query": {"match": {"name": "booking"}}}
            ),
            lambda: search_heads({"match": {"name": "booking"}}),
        ),
        "Search one conversation's messages": (
            lambda: user.send_request("POST", f"{long_path}/messages/_search", {"query": match_query}),
            lambda: search_directly(messages, match_query, {"term": {"incarnation": incarnation}}),
        ),
        "Search all of a user's messages": (
            lambda: user.send_request("POST", f"{MEMORY_PATH}/messages/_search", {"query": match_query}),
            lambda: search_directly(messages, match_query),
        ),
        "Page of 1,000 messages": (
            lambda: user.send_request("GET", f"{long_path}/messages?size=1000"),
            lambda: client.mget(
                index=messages, body={"ids": [build_message_id(incarnation, n) for n in range(1, 1001)]}
            ),
        ),
    }
    for description, (threadkeep_request, baseline_request) in pairs.items():
        rounds = 60 if "1,000" in description else 400
        candidates = {"threadkeep": threadkeep_request, "direct": baseline_request}
        print_slowdowns(description, *sample_interleaved(candidates, rounds, warm_up=3 * rounds).values())
    document = {"user": "creator", "kind": "conversation", "name": "Trip"}
    creator = stack.create_user("reads", name="creator")
    candidates = {
        "threadkeep": lambda: creator.send_request("POST", f"{MEMORY_PATH}/conversations", {"name": "Trip"}),
        "direct": lambda: client.index(index=conversations, body=document),
    }
    print_slowdowns("Create a conversation", *sample_interleaved(candidates, 400, warm_up=400).values())


def measure_reads_after_writes(stack: Stack) -> None:
    """Each read follows an append, so it must refresh, and a search of messages must flush."""
    user, texts = stack.create_user("fresh"), stack.generate_texts()
    auditor = stack.create_user("fresh", "memory_auditor")
    paths = [user.create_conversation() for _ in range(_ACTIVE_CONVERSATION_COUNT)]
    body = {"query": {"match": {"input": "flight"}}}
    candidates = {
        "An auditor's search": lambda: auditor.send_request("POST", f"{MEMORY_PATH}/messages/_search", body),
        "A list": lambda: user.send_request("GET", f"{MEMORY_PATH}/conversations"),
        "A search of conversations": lambda: user.send_request("POST", f"{MEMORY_PATH}/conversations/_search", {}),
        "A search of one conversation": lambda: user.send_request("POST", f"{paths[0]}/messages/_search", body),
        "A search of a user's messages": lambda: user.send_request("POST", f"{MEMORY_PATH}/messages/_search", body),
    }
    worst_cases = []
    for _ in range(3):
        # A new instance has its whole allowance of deferrals.
        with override_environment({}):
            for path in paths:
                user.run_turn(path, next(texts))
            worst_cases.append(time_call(candidates["An auditor's search"]))
    print_result(
        f"An auditor's search after a turn in each of {len(paths):,} conversations; slowest of 3",
        f"{max(worst_cases):8.2f} ms",
    )
    with override_environment({"THREADKEEP_DEFERRALS_PER_MINUTE": "1000"}):
        samples = sample_interleaved(candidates, 100, warm_up=20, prepare=lambda: user.run_turn(paths[0], next(texts)))
    for description, times in samples.items():
        print_result(
            f"{description} after one turn; median, mean",
            f"{statistics.median(times):8.2f} ms, {statistics.mean(times):.2f} ms",
        )
