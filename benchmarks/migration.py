"""Migrates a synthetic legacy source, compared with raw `_bulk` indexing of the same documents."""

import argparse
import json
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from typing import Any

import orjson

from benchmarks.stack import Stack, run_stack
from benchmarks.timing import print_result
from tests.migration.legacy import MESSAGES, META
from threadkeep.models.base import MEMORY_PATH
from threadkeep.server.query.fields import INDEX_SETTINGS, MESSAGE_FIELDS

Document = tuple[str, dict[str, Any]]

# A process of its own, so that its peak memory is the function's alone.
_FUNCTION_SCRIPT = """
import json, sys, time
from pathlib import Path
from threadkeep.local import runtime
handler = runtime.load_handler("functions", "migration.app.handler")
started = time.perf_counter()
while handler({}, runtime.Context("migration", 900))["state"] == "running":
    pass
status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
print(json.dumps([time.perf_counter() - started, time.process_time(), int(status["VmHWM"].split()[0]) / 1024]))
"""


def _generate_source(texts: list[str], size: int, length: int) -> tuple[list[Document], list[Document]]:
    """Memories of `length` documents on average, a third of them traces."""
    generator, microseconds = random.Random(size), count(1_772_323_200_000_000, 1_501)
    memories: list[Document] = []
    messages: list[Document] = []

    def build_timestamps() -> dict[str, str]:
        timestamp = f"{datetime.fromtimestamp(next(microseconds) / 1e6, UTC):%Y-%m-%dT%H:%M:%S.%f}123Z"
        return {"create_time": timestamp, "updated_time": timestamp}

    while len(messages) < size:
        memory_id, parent = secrets.token_urlsafe(15), None
        memories.append(
            (
                memory_id,
                build_timestamps() | {"name": generator.choice(texts)[:70], "user": f"user-{len(memories) % 50}"},
            )
        )
        for number in range(min(generator.randint(length // 2 + 1, length * 3 // 2), size - len(messages))):
            id, is_trace = secrets.token_urlsafe(15), number % 3 == 2
            fields = {"memory_id": memory_id, "input": generator.choice(texts), "response": generator.choice(texts)}
            trace_fields = {"parent_message_id": parent if is_trace else None, "trace_number": 1 if is_trace else None}
            messages.append((id, build_timestamps() | fields | trace_fields | {"origin": "agent"}))
            parent = id
    return memories, messages


def _encode_bulk_bodies(documents: Iterable[Document]) -> Iterator[bytes]:
    lines = (b"%b\n%b\n" % (orjson.dumps({"index": {"_id": id}}), orjson.dumps(source)) for id, source in documents)
    while body := b"".join(islice(lines, 1000)):
        yield body


def _time_bulk(stack: Stack, index: str, fields: dict[str, Any], documents: list[Document], **settings: Any) -> float:
    """Seconds, for requests of 1,000 documents that were encoded beforehand."""
    definition = {"settings": {"number_of_replicas": 0, "hidden": True, **settings}, "mappings": {"properties": fields}}
    stack.opensearch.put(f"/{index}", json=definition).raise_for_status()
    bodies = list(_encode_bulk_bodies(documents))
    started = time.perf_counter()
    for body in bodies:
        response = stack.opensearch.post(
            f"/{index}/_bulk", content=body, headers={"content-type": "application/x-ndjson"}
        )
        if orjson.loads(response.raise_for_status().content)["errors"]:
            raise RuntimeError("OpenSearch rejected a document")
    seconds = time.perf_counter() - started
    stack.opensearch.post(f"/{index}/_refresh").raise_for_status()
    return seconds


def _time_searchable_bulk(stack: Stack, index: str, fields: dict[str, Any], documents: list[Document]) -> float:
    """The same, with text indexed as the store indexes it."""
    text = MESSAGE_FIELDS.build_mappings()["input"]
    fields = {name: text if mapping.get("type") == "text" else mapping for name, mapping in fields.items()}
    return _time_bulk(stack, index, fields, documents, analysis=INDEX_SETTINGS["analysis"])


def _run_function() -> list[float]:
    output = subprocess.run([sys.executable, "-c", _FUNCTION_SCRIPT], check=True, stdout=subprocess.PIPE).stdout
    return json.loads(output.splitlines()[-1])


def measure_migration(stack: Stack, size: int, length: int, profile: str) -> None:
    org = f"bench-{secrets.token_hex(3)}"
    meta, message, second_run = (stack.get_index_name(f"legacy-{kind}", org) for kind in ("meta", "message", "again"))
    memories, messages = _generate_source(stack.transcripts, size, length)
    stack.operator.request_json(
        "PUT", "/_cluster/settings", {"persistent": {"plugins.memory.conversation.redact_profile": profile}}
    )
    bulk_seconds_before = _time_bulk(stack, meta, META, memories) + _time_bulk(stack, message, MESSAGES, messages)
    settings = {"meta_index": meta, "message_index": message, "default_org": org}
    stack.operator.request_json("PUT", f"{MEMORY_PATH}/migration", settings)
    seconds, cpu_seconds, megabytes = _run_function()
    status = stack.operator.request_json("GET", f"{MEMORY_PATH}/migration")
    if status["copied"] != {"conversations": len(memories), "messages": size}:
        raise RuntimeError(f"the migration did not copy everything: {status}")
    bulk_seconds_after = _time_bulk(stack, f"{second_run}-meta", META, memories) + _time_bulk(
        stack, second_run, MESSAGES, messages
    )
    stack.operator.request_json("PUT", f"{MEMORY_PATH}/migration", settings)
    unchanged_seconds, _, _ = _run_function()
    searchable_seconds = _time_searchable_bulk(stack, f"{second_run}-alike-meta", META, memories)
    searchable_seconds += _time_searchable_bulk(stack, f"{second_run}-alike", MESSAGES, messages)
    print_result(
        f"{size:,} messages in {len(memories):,} memories, profile {profile}",
        f"{size / seconds:,.0f} a second; {cpu_seconds:.1f} s of the function's CPU, {megabytes:.0f} MB; "
        f"a pass with no change takes {unchanged_seconds:.1f} s",
    )
    for description, bulk_seconds in [
        ("ML Commons' mapping", (bulk_seconds_before + bulk_seconds_after) / 2),
        ("the store's text mapping", searchable_seconds),
    ]:
        print_result(
            f"  raw _bulk, {description}",
            f"{size / bulk_seconds:,.0f} a second: the migration makes {bulk_seconds / seconds:.2f} of that",
        )
    stack.opensearch.delete(f"/{stack.get_index_name('*', org)}*?expand_wildcards=all").raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.migration", description=__doc__)
    parser.add_argument("--messages", type=int, nargs="+", default=[20_000, 100_000], help="sizes of source")
    parser.add_argument("--length", type=int, default=20, help="messages in an average memory")
    parser.add_argument("--profile", default="none", help="the redaction profile")
    parser.add_argument(
        "--transcripts", type=Path, help="JSON Lines chats to take text from, instead of synthetic text"
    )
    parser.add_argument("--opensearch-url", help="an OpenSearch server that is already warm, instead of a new one")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        run_stack(Path(directory), options.opensearch_url, options.transcripts) as stack,
    ):
        for size in options.messages:
            measure_migration(stack, size, options.length, options.profile)


if __name__ == "__main__":
    main()
