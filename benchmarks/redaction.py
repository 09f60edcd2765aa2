"""Accuracy and speed of redaction, compared with Presidio and datafog where they are installed.

    python -m benchmarks.redaction DATA [--held-out] [--transcripts FILE]

DATA is a directory of JSON Lines files whose rows are {"text", "spans": [{"start", "end", "label"}]}.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import redaction_samples
from threadkeep.server.redaction.redactor import Redactor

Row = dict[str, Any]
MESSAGE_LENGTH = 1024
TIMED_MESSAGES = 60
COLD_START = """
import json, sys, time, typing
text, started = sys.stdin.read(), time.process_time()
from threadkeep.server.redaction.redactor import Redactor
Redactor(frozenset({"gdpr"})).redact_text(text)
print(time.process_time() - started)
"""


class Candidate(NamedTuple):
    find: Callable[[str], Iterable[Sequence[Any]]]
    # What is timed. Presidio only finds; the others also replace.
    run: Callable[[str], object]


def load_candidates() -> dict[str, Candidate]:
    candidates = {}
    for profile in ("soc2", "gdpr", "hipaa"):
        redactor = Redactor(frozenset({profile}))
        candidates[profile] = Candidate(redactor.find_spans, redactor.redact_text)
    if find_spec("datafog"):
        os.environ["DATAFOG_NO_TELEMETRY"] = "1"
        import datafog

        candidates["datafog"] = Candidate(
            lambda text: [(e.start, e.end) for e in datafog.scan(text).entities], datafog.redact
        )
    if find_spec("presidio_analyzer") and find_spec("en_core_web_lg"):
        from presidio_analyzer import AnalyzerEngine

        # Presidio's e-mail recogniser would download a list of suffixes. Its bundled copy is sufficient.
        suffixes: Any = importlib.import_module("tldextract.tldextract")
        suffixes.TLD_EXTRACTOR = suffixes.TLDExtract(suffix_list_urls=(), cache_dir=None)
        analyzer = AnalyzerEngine()

        def find_presidio_spans(text: str) -> list[tuple[int, int]]:
            return [(result.start, result.end) for result in analyzer.analyze(text, language="en")]

        candidates["presidio"] = Candidate(find_presidio_spans, find_presidio_spans)
    return candidates


class Score:
    """A labelled value is recalled when detections of any kind cover all its letters and digits."""

    def __init__(self, rows: list[Row], candidate: Candidate) -> None:
        self.hits: Counter[str] = Counter()
        self.totals: Counter[str] = Counter()
        for row in rows:
            text = row["text"]
            detections = [set(range(span[0], span[1])) for span in candidate.find(text)]
            covered: set[int] = set().union(*detections)
            labelled: set[int] = set()
            for span in row["spans"]:
                letters = {index for index in range(span["start"], span["end"]) if text[index].isalnum()}
                labelled |= letters
                self._record_result(span["label"], letters <= covered)
            if not row["spans"]:
                self._record_result("clean rows changed", bool(detections))
            for detection in detections if row["spans"] else ():
                self._record_result("precision", not labelled.isdisjoint(detection))

    def _record_result(self, metric: str, is_hit: bool) -> None:
        self.totals[metric] += 1
        self.hits[metric] += is_hit


def print_row(title: str, cells: Iterable[str]) -> None:
    print(f"{title:<44}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def print_scores(title: str, scores: dict[str, list[Score]]) -> None:
    print_row(f"\n{title}".ljust(45), scores)
    totals = {
        name: sum((score.totals for score in candidate_scores), Counter[str]())
        for name, candidate_scores in scores.items()
    }
    hits = {
        name: sum((score.hits for score in candidate_scores), Counter[str]())
        for name, candidate_scores in scores.items()
    }
    for metric, count in sorted(totals["hipaa"].items()):
        scale, unit = (1000, "per 1,000") if metric == "clean rows changed" else (100, "%")
        cells = (f"{scale * hits[name][metric] / max(totals[name][metric], 1):.1f}" for name in scores)
        print_row(f"  {metric}, {unit} (n={count})", cells)


def measure_accuracy(sets: dict[str, list[Row]], candidates: dict[str, Candidate]) -> None:
    labelled: dict[str, list[Score]] = {name: [] for name in candidates}
    for title, rows in sets.items():
        scores = {name: [Score(rows, candidate)] for name, candidate in candidates.items()}
        print_scores(title, scores)
        if title != "generated" and any(row["spans"] for row in rows):
            for name in candidates:
                labelled[name] += scores[name]
    print_scores("labelled sets of DATA, pooled", labelled)


def load_messages(texts: Iterable[str]) -> list[str]:
    joined = "\n".join(texts)
    return [joined[start : start + MESSAGE_LENGTH] for start in range(0, len(joined) - MESSAGE_LENGTH, MESSAGE_LENGTH)]


def measure_speed(corpora: dict[str, list[str]], candidates: dict[str, Candidate]) -> None:
    """Candidates run in sequence on each corpus. Each message is timed once, after a warm-up on other messages."""
    print_row("\nmedian CPU time of a 1 KB message, µs".ljust(45), candidates)
    for title, texts in corpora.items():
        count = min(TIMED_MESSAGES, len(texts) // 2)
        medians = []
        for candidate in candidates.values():
            times = []
            for text in texts[: 2 * count]:
                started = time.thread_time()
                candidate.run(text)
                times.append(time.thread_time() - started)
            medians.append(statistics.median(times[count:]) * 1e6)
        print_row(f"  {title}", (f"{median:.0f}" for median in medians))


def measure_scaling(candidate: Candidate) -> None:
    """Texts that are nothing but candidates. Linear time shows as a ratio near 4."""
    print_row("\nhipaa on one fragment repeated".ljust(45), ("32 KiB, ms", "128 KiB, ms", "ratio"))
    for fragment in ("1111 ", "Dr. ", "password: a ", "John Smith ", "a@", "密码", "-----BEGIN PRIVATE KEY----- a "):
        times = []
        for size in (32 << 10, 128 << 10):
            started = time.thread_time()
            candidate.run(fragment * (size // len(fragment.encode())))
            times.append((time.thread_time() - started) * 1000)
        print_row(f"  {fragment!r}", (f"{times[0]:.0f}", f"{times[1]:.0f}", f"{times[1] / times[0]:.1f}"))


def measure_cold_start(text: str) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", COLD_START]
    times = [float(subprocess.check_output(command, input=text, text=True, env=environment)) for _ in range(9)]
    print(f"\nimport, construction and a first message under gdpr: {statistics.median(times) * 1000:.0f} ms of CPU")


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--held-out", action="store_true", help="score every second row; the rules were tuned on the others"
    )
    parser.add_argument("--transcripts", type=Path, help='chats to time, one {"messages": […]} a line')
    parser.add_argument("--speed-only", action="store_true")
    arguments = parser.parse_args()

    sets = {path.stem: read_rows(path) for path in sorted(arguments.data.glob("*.jsonl"))}
    if not sets:
        parser.error(f"no .jsonl files in {arguments.data}")
    corpora = {title: load_messages(row["text"] for row in rows) for title, rows in sets.items()}
    if arguments.transcripts:
        turns = [turn for chat in read_rows(arguments.transcripts) for turn in chat["messages"] if turn["content"]]
        corpora["transcripts"] = load_messages(turn["content"] for turn in turns if turn["role"] != "tool")
    if arguments.held_out:
        sets = {title: rows[1::2] for title, rows in sets.items()}
    if find_spec("faker"):
        sets["generated"] = list(redaction_samples.generate_samples(660, seed=2027))

    candidates = load_candidates()
    measure_speed(corpora, candidates)
    measure_scaling(candidates["hipaa"])
    measure_cold_start(list(corpora.values())[-1][0])
    if not arguments.speed_only:
        measure_accuracy(sets, candidates)


if __name__ == "__main__":
    main()
