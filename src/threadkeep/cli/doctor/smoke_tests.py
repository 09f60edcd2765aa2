"""End-to-end requests in a temporary org."""

import gzip
import json
import time
from collections.abc import Callable, Iterator
from typing import Any

from threadkeep.cli.doctor.results import CheckResult, NamedResult, require, run_check
from threadkeep.client import ApiError, Threadkeep
from threadkeep.client.operations.base import Operation
from threadkeep.models.base import MEMORY_PATH
from threadkeep.models.migration import LEGACY_MEMORY_PATH

_CONVERSATIONS_PATH = f"{MEMORY_PATH}/conversations"
_CONVERSATION_ID = "smoke-test"
# A second decoding would turn %41 into A, and a missing one would leave the rest encoded.
_SPECIAL_CHARACTER_IDS = ("a b+c", "50%41", "what?#1;x=y", "a|{b}\\c", "café-会話-हिन्दी-🙂")
_SLOW_START_SECONDS = 3

_PROXY_REMEDY = "Use the stack's ApiUrl output, to rule out a CDN, proxy or firewall in front of the API."
_LOG_REMEDY = "Read the log group /aws/lambda/<stack>-{}."


class ProbeClient(Threadkeep):
    def post_gzip(self, path: str, value: object) -> Any:
        body = gzip.compress(json.dumps(value).encode())
        return self.execute(Operation("POST", path, content=body, headers={"Content-Encoding": "gzip"}))


class SmokeTests:
    """No redaction profile changes the texts that these tests store."""

    def __init__(self, client: ProbeClient) -> None:
        self._client = client

    def run(self) -> Iterator[NamedResult]:
        yield (
            "cold start",
            run_check(self._check_cold_start, "Read that function's log group, /aws/lambda/<stack>-<function>."),
        )
        created = run_check(
            self._check_indices,
            "Check the shard limit, and that the domain's access policy and fine-grained roles let the RoleArns output "
            "create indices. If the domain rejects names that start with a dot, deploy with IndexPrefix=threadkeep "
            f"before you store anything, and bootstrap again. {_LOG_REMEDY.format('conversations')}",
        )
        yield "indices", created
        query_string_remedy = "Until then, give a list's options in the query string, and search with POST."
        checks: list[tuple[str, Callable[[], str], str]] = [
            ("round trip", self._check_round_trip, _LOG_REMEDY.format("messages, and those of search and legacy")),
            (
                "GET bodies",
                self._check_get_bodies,
                f"{_PROXY_REMEDY} The endpoint must be Regional. {query_string_remedy}",
            ),
            ("gzip bodies", self._check_gzip_bodies, f"{_PROXY_REMEDY} Until then, turn compression off in clients."),
            (
                "large bodies",
                self._check_large_bodies,
                f"{_PROXY_REMEDY} A firewall's rule on body size must allow 2.5 MiB.",
            ),
            (
                "ids in paths",
                self._check_ids,
                f"{_PROXY_REMEDY} Until then, keep ids to ASCII letters, digits, - and _.",
            ),
            (
                "errors",
                self._check_errors,
                f"{_PROXY_REMEDY} Deploy again if the API's gateway responses were changed.",
            ),
            (
                "settings",
                self._check_settings,
                f"The functions must reach Parameter Store. {_LOG_REMEDY.format('admin')}",
            ),
        ]
        for name, check, remedy in checks:
            yield (
                name,
                run_check(check, remedy) if created.status == "ok" else CheckResult("skipped", "it needs indices"),
            )

    def _check_cold_start(self) -> CheckResult:
        """A client can neither force nor detect a cold start, so this times a first and a second request."""
        client = self._client
        reads: dict[str, Callable[[], object]] = {
            "conversations": lambda: client.get_conversation(_CONVERSATION_ID),
            "messages": lambda: client.get_message("none"),
            "search": lambda: client.search_conversations().total,
            "legacy": lambda: client.request("GET", LEGACY_MEMORY_PATH),
        }
        seconds = {}
        for function, read in reads.items():
            try:
                seconds[function] = _measure_seconds(read), _measure_seconds(read)
            except ApiError as error:
                remedy = (
                    f"In a VPC, the subnets must reach the domain and Parameter Store. {_LOG_REMEDY.format(function)}"
                )
                return CheckResult("failed", f"{function}: {error}", remedy)
        times = ", ".join(f"{name} {first * 1000:.0f}/{second * 1000:.0f}" for name, (first, second) in seconds.items())
        detail = f"first/second request in ms, the first being cold if the function was idle: {times}"
        if max(first for first, _ in seconds.values()) < _SLOW_START_SECONDS:
            return CheckResult("ok", detail)
        return CheckResult(
            "warning", detail, "Raise MemoryMB to 1769, a whole core. Deploy only the output of `sam build`."
        )

    def _check_indices(self) -> str:
        self._client.create_conversation(_CONVERSATION_ID)
        return "a new org's indices were created, with their settings and aliases"

    def _check_round_trip(self) -> str:
        client, texts = self._client, ["where is my parcel", "it ships soon", "thank you 谢谢"]
        ids = [client.append(_CONVERSATION_ID, {"input": texts[0]})]
        ids += client.append_batch(_CONVERSATION_ID, [{"input": text} for text in texts[1:]])
        trace = client.append(_CONVERSATION_ID, {"input": "look it up", "parent_interaction_id": ids[0]})
        require(
            [message.get("input") for message in client.messages(_CONVERSATION_ID)] == texts,
            "the messages were returned modified",
        )
        require([item["id"] for item in client.traces(ids[0])] == [trace], "the trace was not returned")
        hits = client.search_messages({"match": {"input": "parcel"}})
        require([hit["id"] for hit in hits] == ids[:1], "a search did not find the message")
        # Some legacy clients end a path with a slash.
        legacy = client.request("GET", f"{LEGACY_MEMORY_PATH}/{_CONVERSATION_ID}/messages/")["messages"]
        require([message["message_id"] for message in legacy] == ids, "the legacy routes show other messages")
        require(client.request("GET", "/")["version"], "GET / reports no version")
        client.delete_conversation(_CONVERSATION_ID)
        require(client.get_message(ids[0]) is None, "a deleted message can still be read")
        return "create, append, batch, trace, list, search, legacy list and delete"

    def _check_get_bodies(self) -> str:
        conversation_id = self._client.create_conversation()
        self._client.append_batch(conversation_id, [{"input": "one"}, {"input": "two"}])
        page = self._client.request("GET", f"{_CONVERSATIONS_PATH}/{conversation_id}/messages", json={"size": 1})
        require(page["count"] == 1, "the body of a GET was dropped, so its options and query are ignored")
        return "they reach the functions"

    def _check_gzip_bodies(self) -> str:
        conversation_id = self._client.post_gzip(_CONVERSATIONS_PATH, {"name": "compressed"})["conversation_id"]
        stored = self._client.get_conversation(conversation_id)
        require(stored and stored.get("name") == "compressed", "a compressed body was dropped or changed")
        return "they are decompressed"

    def _check_large_bodies(self) -> str:
        conversation_id, texts = self._client.create_conversation(), ["so it goes " * 90_000] * 2
        self._client.append_batch(conversation_id, [{"input": text} for text in texts])
        require(
            [message.get("input") for message in self._client.messages(conversation_id)] == texts,
            "large messages were returned modified",
        )
        return "2 MB was written and read back"

    def _check_ids(self) -> str:
        for conversation_id in _SPECIAL_CHARACTER_IDS:
            self._client.create_conversation(conversation_id)
            item = self._client.get_conversation(conversation_id)
            require(
                item and item["conversation_id"] == conversation_id,
                f"the id {conversation_id} was modified in the request path",
            )
        return "percent-encoded and non-ASCII ones arrive intact"

    def _check_errors(self) -> str:
        for path, status in (("/_threadkeep/doctor", 404), (f"{_CONVERSATIONS_PATH}/_search", 405)):
            try:
                self._client.request("DELETE", path)
            except ApiError as error:
                require(error.type != "unexpected_reply", f"the {error.status} for {path} is not in the error envelope")
                require(error.status == status, f"{path} gave {error.status}, not {status}")
            else:
                require(False, f"{path} succeeded, but must give {status}")
        return "the gateway's and the functions' use one envelope"

    def _check_settings(self) -> str:
        client = self._client
        client.update_org_settings(redact_patterns=[{"name": "smoke", "pattern": "hush+"}])
        stored = client.get_message(client.append(client.create_conversation(), {"input": "say hushh"}))
        require(stored and stored.get("input") == "say <SMOKE>", "a new redaction pattern was not applied")
        return "one was written to Parameter Store, and redacted the next message"


def _measure_seconds(request: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    request()
    return time.perf_counter() - start_time
