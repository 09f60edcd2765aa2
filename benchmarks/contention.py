"""Many writers appending to one conversation, beside the same writers on separate conversations."""

import multiprocessing
import statistics
import time
from multiprocessing.synchronize import Barrier

from benchmarks.stack import Stack, User
from benchmarks.timing import print_result

_WRITER_COUNT = 16
_DURATION_SECONDS = 15


def _run_writer(
    user: User, shared_path: str, barrier: Barrier, results: multiprocessing.Queue[list[list[float]]]
) -> None:
    own_path = user.create_conversation()
    user.send_request("POST", f"{own_path}/messages", {"input": "warm-up"})
    latencies: list[list[float]] = []
    for path in (own_path, shared_path):
        latencies.append([])
        barrier.wait(120)
        end = time.monotonic() + _DURATION_SECONDS
        while (started := time.monotonic()) < end:
            user.send_request("POST", f"{path}/messages", {"input": "Where is my refund for order 5591?"})
            latencies[-1].append(time.monotonic() - started)
    results.put(latencies)


def measure_contention(stack: Stack) -> None:
    user, processes = stack.create_user(), multiprocessing.get_context("spawn")
    results = processes.Queue()
    arguments = (user, user.create_conversation(), processes.Barrier(_WRITER_COUNT), results)
    writers = [processes.Process(target=_run_writer, args=arguments) for _ in range(_WRITER_COUNT)]
    for writer in writers:
        writer.start()
    by_writer = [results.get(timeout=300) for _ in writers]
    for writer in writers:
        writer.join()
    for description, samples in zip(
        ("separate conversations", "one conversation"), zip(*by_writer, strict=True), strict=True
    ):
        latencies = [1000 * latency for writer_samples in samples for latency in writer_samples]
        percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
        rate = len(latencies) / _DURATION_SECONDS
        spread = f"median {percentiles[49]:.0f} ms, p99 {percentiles[98]:.0f} ms, slowest {max(latencies):.0f} ms"
        timings = f"{rate:.0f} a second; {spread}"
        print_result(f"Appends by {_WRITER_COUNT} writers to {description}", timings)
