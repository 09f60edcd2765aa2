"""Batches, retractions and appends to a conversation with much metadata, each compared with an ordinary append."""

import itertools
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

from benchmarks.stack import Stack
from benchmarks.timing import print_slowdowns, print_speedup, sample_interleaved, time_interleaved
from threadkeep.client import Threadkeep
from threadkeep.local.gateway import Gateway
from threadkeep.server import bootstrap


def measure_writes(stack: Stack) -> None:
    for description, texts in [("of 1 KB", stack.generate_texts()), ("from chats", itertools.cycle(stack.transcripts))]:
        _measure_large_batch(stack, description, texts)
        _measure_keyed_batch(stack, description, texts)
    # An org of its own, since the batches have used their org's allowance of deferrals.
    user, texts = stack.create_user("updates"), stack.generate_texts()

    def append(path: str) -> None:
        user.send_request("POST", f"{path}/messages", {"input": next(texts)})

    metadata = {f"field_{number}": word for number, word in zip(range(5000), itertools.cycle(next(texts).split()))}
    append_ordinary = partial(append, user.create_conversation(texts, 20))
    candidates = {
        "metadata": partial(append, user.create_conversation(texts, 20, additional_info=metadata)),
        "ordinary": append_ordinary,
    }
    print_slowdowns(
        "Append to a conversation with 5,000 metadata keys", *sample_interleaved(candidates, 300, warm_up=50).values()
    )
    path = user.create_conversation(texts, 20)
    candidates = {
        "retract": lambda: user.send_request("POST", f"{path}/messages/_retract", {"last": 1}),
        "ordinary": append_ordinary,
    }
    samples = sample_interleaved(candidates, 300, warm_up=50, prepare=partial(append, path))
    print_slowdowns("Retract one message", *samples.values())


def _measure_large_batch(stack: Stack, description: str, texts: Iterator[str]) -> None:
    user = stack.create_user("writes")
    path = f"{user.create_conversation()}/messages"
    candidates = {
        "batch": lambda: user.send_request(
            "POST", f"{path}/_bulk", {"messages": [{"input": text} for text in itertools.islice(texts, 50)]}
        ),
        "single": lambda: user.send_request("POST", path, {"input": next(texts)}),
    }
    medians = time_interleaved(candidates, 150, warm_up=50)
    print_speedup(f"Batch of 50 {description}, each; against one append", medians["batch"] / 50, medians["single"])


def _measure_keyed_batch(stack: Stack, description: str, texts: Iterator[str]) -> None:
    """Two instances take the batches in turn, so neither has made the last write. The client sends a key."""
    api_key = stack.create_user("keyed").authorization.removeprefix("ApiKey ")
    first, second = (bootstrap.get_application.__wrapped__() for _ in range(2))
    instances, current = itertools.cycle([first, second]), first
    with (
        Threadkeep("http://localhost", api_key, transport=Gateway()) as client,
        patch.object(bootstrap, "get_application", lambda: current),
    ):
        batch_id, single_id = client.create_conversation(), client.create_conversation()

        def append_batch() -> None:
            nonlocal current
            current = next(instances)
            client.append_batch(batch_id, [{"input": next(texts)}, {"input": next(texts)}])

        def append_message() -> None:
            nonlocal current
            current = first
            client.append(single_id, {"input": next(texts)})

        candidates = {"batch": append_batch, "single": append_message}
        print_slowdowns(
            f"Keyed batch of two {description}, through the client",
            *sample_interleaved(candidates, 400, warm_up=50).values(),
        )
