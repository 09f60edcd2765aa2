"""The agent's turn: append a message, read the last 20."""

import itertools
import multiprocessing
import statistics
import time
from functools import partial
from multiprocessing.synchronize import Barrier

import httpx

from benchmarks.plain.design import PlainStore
from benchmarks.stack import Stack, User
from benchmarks.timing import print_result, print_speedup, print_speedups, sample_interleaved, time_interleaved
from tests.support.configuration import override_environment

_CLIENT_COUNT = 8
_BUSY_CONVERSATION_COUNT = 200
_ORG_COUNT = 200
_INTERVAL_SECONDS = 3


def _run_baseline_turn(store: PlainStore, conversation: str, text: str) -> None:
    store.append_message(conversation, text)
    store.list_latest_messages(conversation, 20)


def warm_up(stack: Stack) -> None:
    """OpenSearch's JIT compiler needs thousands of calls on each path."""
    user, plain, texts = stack.create_user(), PlainStore(), stack.generate_texts()
    threadkeep_path, baseline_id = user.create_conversation(), plain.create_conversation()
    for _ in range(1500):
        _run_baseline_turn(plain, baseline_id, next(texts))
        for _ in range(3):
            user.run_turn(threadkeep_path, next(texts))


def measure_turn(stack: Stack) -> None:
    user, plain, texts = stack.create_user(), PlainStore(), stack.generate_texts()
    # An org can defer flushes in only so many conversations at once; the turns of the rest flush at once.
    busy_user = stack.create_user("busy")
    for description, run_turn, caller, paths in [
        ("Turn of 1 KB in one request", User.run_turn, user, [user.create_conversation()]),
        ("Turn of 1 KB in two requests", User.run_two_request_turn, user, [user.create_conversation()]),
        (
            f"Turn in one request, across {_BUSY_CONVERSATION_COUNT} conversations",
            User.run_turn,
            busy_user,
            [busy_user.create_conversation(texts, 20) for _ in range(_BUSY_CONVERSATION_COUNT)],
        ),
    ]:
        turns = map(partial(run_turn, caller), itertools.cycle(paths), texts)
        baseline_turns = map(partial(_run_baseline_turn, plain, plain.create_conversation()), texts)
        candidates = {"threadkeep": partial(next, turns), "plain": partial(next, baseline_turns)}
        print_speedups(description, *sample_interleaved(candidates, 400, warm_up=50).values())


def measure_turn_over_http(stack: Stack) -> None:
    user, plain = stack.create_user(), PlainStore(signed=False)
    threadkeep_path, baseline_id = user.create_conversation(), plain.create_conversation()
    threadkeep_texts, baseline_texts = itertools.cycle(stack.transcripts), itertools.cycle(stack.transcripts)
    with (
        stack.serve_http() as url,
        httpx.Client(base_url=url, headers={"Authorization": user.authorization}, trust_env=False) as http,
    ):

        def run_http_turn() -> None:
            body = {"input": next(threadkeep_texts)}
            http.post(f"{threadkeep_path}/messages?return_last=20", json=body).raise_for_status().json()

        candidates = {
            "threadkeep": run_http_turn,
            "plain": lambda: _run_baseline_turn(plain, baseline_id, next(baseline_texts)),
        }
        print_speedups(
            "Turn through the HTTP runner; baseline unsigned", *sample_interleaved(candidates, 400, warm_up=50).values()
        )


def _run_client(user: User, texts: list[str], barrier: Barrier, counts: multiprocessing.Queue[list[int]]) -> None:
    plain, text_cycle = PlainStore(), itertools.cycle(texts)
    threadkeep_path, baseline_id = user.create_conversation(), plain.create_conversation()
    intervals = []
    for run_turn in [
        lambda: user.run_turn(threadkeep_path, next(text_cycle)),
        lambda: _run_baseline_turn(plain, baseline_id, next(text_cycle)),
    ] * 4:
        barrier.wait(120)
        end, count = time.monotonic() + _INTERVAL_SECONDS, 0
        while time.monotonic() < end:
            run_turn()
            count += 1
        intervals.append(count)
    counts.put(intervals)


def measure_throughput(stack: Stack) -> None:
    processes = multiprocessing.get_context("spawn")
    barrier, counts = processes.Barrier(_CLIENT_COUNT), processes.Queue()
    texts = list(itertools.islice(stack.generate_texts(), 500))
    clients = [
        processes.Process(target=_run_client, args=(stack.create_user(), texts, barrier, counts))
        for _ in range(_CLIENT_COUNT)
    ]
    for client in clients:
        client.start()
    # The first interval of each is a warm-up.
    rates = [
        sum(interval) / _INTERVAL_SECONDS for interval in zip(*(counts.get(timeout=300) for _ in clients), strict=True)
    ][2:]
    for client in clients:
        client.join()
    threadkeep_rate, baseline_rate = statistics.median(rates[0::2]), statistics.median(rates[1::2])
    print_result(
        f"Turns a second, {_CLIENT_COUNT} clients",
        f"{threadkeep_rate:8.0f}    against {baseline_rate:8.0f}   : "
        f"{threadkeep_rate / baseline_rate:.1f} times as many",
    )


def _print_growth(description: str, small_ms: float, large_ms: float) -> None:
    print_result(description, f"{large_ms:8.2f} ms against {small_ms:8.2f} ms: {large_ms / small_ms:.2f} times as long")


def measure_growth(stack: Stack) -> None:
    texts = stack.generate_texts()
    small_user, large_user = stack.create_user("short"), stack.create_user("long")
    # Several short conversations, so that none grows far past 100 while it is measured.
    short_paths = itertools.cycle([small_user.create_conversation(texts, 100) for _ in range(20)])
    long_path = large_user.create_conversation(texts, 50_000)

    def run_short_turn() -> None:
        small_user.run_turn(next(short_paths), next(texts))

    candidates = {"short": run_short_turn, "long": lambda: large_user.run_turn(long_path, next(texts))}
    _print_growth("Turn at 50,000 messages, against 100", *time_interleaved(candidates, 300, warm_up=100).values())

    # OpenSearch cannot hold few and many orgs at once, so the baseline is the reference between the two intervals.
    plain = PlainStore()
    baseline_id = plain.create_conversation()
    candidates = {"one": run_short_turn, "plain": lambda: _run_baseline_turn(plain, baseline_id, next(texts))}
    print_speedup("Turn before 200 orgs are added", *time_interleaved(candidates, 300).values())
    users = [stack.create_user(f"org{number}") for number in range(_ORG_COUNT)]
    orgs = itertools.cycle([(user, user.create_conversation(texts, 20)) for user in users])
    print_speedup("  and after", *time_interleaved(candidates, 300, warm_up=100).values())

    # Left at its default, whether the cache outlasts one pass over the orgs would depend on the machine's speed.
    candidates = {"one": run_short_turn, "many": lambda: User.run_turn(*next(orgs), next(texts))}
    for description, seconds in [("cached", "3600"), ("expired", "1")]:
        with override_environment({"THREADKEEP_CACHE_SECONDS": seconds}):
            medians = time_interleaved(candidates, 2 * _ORG_COUNT, warm_up=_ORG_COUNT)
        _print_growth(f"Turn across 200 orgs, against 1; key and settings {description}", *medians.values())
