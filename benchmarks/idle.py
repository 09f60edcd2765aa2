"""A request on an instance that has been idle for longer than `CacheSeconds`, against one on a warm instance."""

import random
import time
from collections.abc import Callable
from unittest.mock import patch

from benchmarks.stack import Stack
from benchmarks.timing import print_result, print_slowdowns
from tests.support.configuration import override_environment
from threadkeep.local.gateway import Gateway
from threadkeep.server.infrastructure.ssm import ParameterStoreClient

_IDLE_SECONDS = 10
_ROUNDS = 400
_WARM_UP_ROUNDS = 50
# How long functions keep reading Parameter Store after the settings version is created.
_CHANGE_WINDOW_SECONDS = 61


def _compare_idle_with_warm(description: str, send_request: Callable[[], object]) -> None:
    """The clock is advanced instead of sleeping, so a CPU or a connection that has gone idle is not measured."""
    offset, monotonic = 0, time.monotonic
    samples: dict[int, list[float]] = {_IDLE_SECONDS: [], 0: []}
    original = ParameterStoreClient.get_parameters
    with (
        patch("time.monotonic", lambda: monotonic() + offset),
        patch.object(ParameterStoreClient, "get_parameters", autospec=True, side_effect=original) as get_parameters,
        # Discards, on exit, the entries that were cached under the advanced clock.
        override_environment({}),
    ):
        for round_number in range(_WARM_UP_ROUNDS + _ROUNDS):
            # The order is random, so that periodic work falls on both alike.
            for idle_seconds in random.sample(list(samples), len(samples)):
                offset += idle_seconds
                started = time.perf_counter()
                send_request()
                if round_number >= _WARM_UP_ROUNDS:
                    samples[idle_seconds].append(1000 * (time.perf_counter() - started))
    print_slowdowns(f"{description} after {_IDLE_SECONDS} idle seconds, against warm", *samples.values())
    print_result(f"  Parameter Store calls in {offset // 60} simulated minutes", f"{get_parameters.call_count:8}")


def measure_idle(stack: Stack) -> None:
    user, texts = stack.create_user(), stack.generate_texts()
    conversation = user.create_conversation(texts, 20)
    Gateway().invoke("maintenance", {})
    time.sleep(_CHANGE_WINDOW_SECONDS)
    path = f"{conversation}/messages"
    for description, send_request in {
        "Turn": lambda: user.run_turn(conversation, next(texts)),
        "Append": lambda: user.send_request("POST", path, {"input": next(texts)}),
        "Read of 20": lambda: user.send_request("GET", f"{path}?order=desc&size=20"),
    }.items():
        # Renews the settings version, as the schedule would.
        Gateway().invoke("maintenance", {})
        _compare_idle_with_warm(description, send_request)
