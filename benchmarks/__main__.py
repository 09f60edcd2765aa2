"""`make bench`. Redaction and migration have commands of their own: see docs/performance.md."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import bulk_creation, cold_start, commands, contention, idle, reads, routes, turns, writes
from benchmarks.stack import run_stack


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        help="turn, http, throughput, contention, writes, bulk, reads, fresh, idle, cold, routes, commands, "
        "growth; default: all",
    )
    parser.add_argument(
        "--transcripts", type=Path, help="JSON Lines chats to take text from, instead of synthetic text"
    )
    parser.add_argument(
        "--opensearch-url", help="an OpenSearch server that is already warm, instead of a new one with a 1 GiB heap"
    )
    parser.add_argument("--layer-python", default="python3.14", help="for the cold start, which needs Linux")
    options = parser.parse_args()
    parts = {
        "turn": turns.measure_turn,
        "http": turns.measure_turn_over_http,
        "throughput": turns.measure_throughput,
        "contention": contention.measure_contention,
        "writes": writes.measure_writes,
        "bulk": bulk_creation.measure_bulk_creation,
        "reads": reads.measure_reads,
        "fresh": reads.measure_reads_after_writes,
        "idle": idle.measure_idle,
        "cold": partial(cold_start.measure_cold_start, python=options.layer_python),
        "routes": routes.measure_routes,
        "commands": commands.measure_commands,
        "growth": turns.measure_growth,
    }
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    with (
        tempfile.TemporaryDirectory() as directory,
        run_stack(Path(directory), options.opensearch_url, options.transcripts) as stack,
    ):
        if not options.opensearch_url:
            turns.warm_up(stack)
        for name in options.parts or parts:
            parts[name](stack)


if __name__ == "__main__":
    main()
