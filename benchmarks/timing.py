"""Interleaved timing of candidates, so that background load affects all of them equally."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence


def sample_interleaved(
    candidates: Mapping[str, Callable[[], object]],
    rounds: int,
    *,
    warm_up: int = 0,
    prepare: Callable[[], object] = lambda: None,
) -> dict[str, list[float]]:
    """Each candidate's times, in milliseconds. `prepare` runs before every call, and is not timed."""
    samples: dict[str, list[float]] = {name: [] for name in candidates}
    order = list(candidates)
    for round in range(warm_up + rounds):
        # Rotated, since one candidate's background merges slow the next candidate.
        order.append(order.pop(0))
        for name in order:
            prepare()
            started = time.perf_counter()
            candidates[name]()
            if round >= warm_up:
                samples[name].append(1000 * (time.perf_counter() - started))
    return samples


def time_interleaved(
    candidates: Mapping[str, Callable[[], object]], rounds: int, *, warm_up: int = 0
) -> dict[str, float]:
    """Each candidate's median, in milliseconds."""
    samples = sample_interleaved(candidates, rounds, warm_up=warm_up)
    return {name: statistics.median(times) for name, times in samples.items()}


def time_call(function: Callable[[], object], rounds: int = 1) -> float:
    return time_interleaved({"only": function}, rounds)["only"]


def print_result(description: str, timings: str) -> None:
    print(f"{description:<76}{timings}", flush=True)


def print_speedup(description: str, measured_time: float, baseline_time: float, unit: str = "ms") -> None:
    speedup = baseline_time / measured_time
    print_result(
        description,
        f"{measured_time:8.2f} {unit} against {baseline_time:8.2f} {unit}: {speedup:.1f} times as fast",
    )


def print_speedups(description: str, measured: Sequence[float], baseline: Sequence[float]) -> None:
    """Prints means too, since periodic work hides from a median."""
    for statistic in (statistics.median, statistics.mean):
        print_speedup(f"{description}; {statistic.__name__}", statistic(measured), statistic(baseline))


def print_slowdowns(description: str, measured: Sequence[float], baseline: Sequence[float]) -> None:
    for statistic in (statistics.median, statistics.mean):
        measured_ms, baseline_ms = statistic(measured), statistic(baseline)
        print_result(
            f"{description}; {statistic.__name__}",
            f"{measured_ms:8.2f} ms against {baseline_ms:8.2f} ms: {measured_ms / baseline_ms:.2f} times as long",
        )
