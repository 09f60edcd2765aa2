"""A deployment to measure: the real handlers on a real OpenSearch, with an API key and the gdpr profile."""

import itertools
import json
import os
import random
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import orjson

from threadkeep.local import runtime
from threadkeep.local.environment import build_function_environment
from threadkeep.local.gateway import Gateway
from threadkeep.local.opensearch_server import OpenSearchServer
from threadkeep.local.proxy_events import Request, build_proxy_event
from threadkeep.local.server import create_listener, serve_http
from threadkeep.local.ssm import serve_ssm
from threadkeep.local.template import Template
from threadkeep.local.workers import WorkerPool
from threadkeep.models.base import API_KEYS_PATH, MEMORY_PATH

_TEMPLATE = Template()
_SENTENCES = (
    "I would like to change the flight on reservation {code} to the morning of the {day}th.",
    "Your order {number} left the warehouse yesterday and should arrive within {day} days.",
    "The difference in fare is ${day}0, which can go on the card ending in {day}{day}.",
    "Could you check whether the basic economy fare allows one more checked bag?",
    "Please send the receipt to traveller{number}@example.com when that is done.",
    "Thanks for waiting while I looked into the policy for cancellations and refunds.",
    "Here is a summary of what will change, so that you can confirm before I go ahead.",
    "The lookup returned {day} options with a stop, and none that flies there directly.",
)


def build_event(key: str, method: str, target: str, body: Any = None, **headers: str) -> dict[str, Any]:
    path, _, query = target.partition("?")
    route, parameters = _TEMPLATE.match_route(path)
    header_pairs = [("Authorization", key), *((name.replace("_", "-"), value) for name, value in headers.items())]
    request = Request(method, path, query, header_pairs, b"" if body is None else orjson.dumps(body))
    return build_proxy_event(request, route.resource, parameters) | {"function": route.function.name}


@dataclass(frozen=True)
class User:
    authorization: str

    def send_request(self, method: str, target: str, body: Any = None, **headers: str) -> str:
        """Calls the route's handler in this process, as Lambda would."""
        event = build_event(self.authorization, method, target, body, **headers)
        function = _TEMPLATE.functions[event["function"]]
        result = runtime.load_handler(str(function.code), function.handler)(event, None)
        if result["statusCode"] != 200:
            raise RuntimeError(f"{method} {target}: {result['body']}")
        return result["body"]

    def request_json(self, method: str, target: str, body: Any = None) -> Any:
        return json.loads(self.send_request(method, target, body))

    def create_conversation(self, texts: Iterator[str] | None = None, length: int = 0, **fields: Any) -> str:
        """The path of a new conversation."""
        conversation_id = self.request_json("POST", f"{MEMORY_PATH}/conversations", fields)["conversation_id"]
        path = f"{MEMORY_PATH}/conversations/{conversation_id}"
        for first in range(0, length, 100):
            batch = [{"input": text} for text in itertools.islice(texts, min(100, length - first))]
            self.send_request("POST", f"{path}/messages/_bulk", {"messages": batch})
        return path

    def run_turn(self, conversation: str, text: str) -> None:
        self.send_request("POST", f"{conversation}/messages?return_last=20", {"input": text})

    def run_two_request_turn(self, conversation: str, text: str) -> None:
        self.send_request("POST", f"{conversation}/messages", {"input": text})
        self.send_request("GET", f"{conversation}/messages?order=desc&size=20")


@dataclass(frozen=True)
class Stack:
    environment: dict[str, str]
    operator: User
    opensearch: httpx.Client
    directory: Path
    transcripts: list[str]
    """Real messages, or synthetic ones if no file was given."""

    def create_user(self, org: str = "bench", role: str = "memory_full_access", name: str | None = None) -> User:
        key_request = {"name": "bench", "user": name or secrets.token_hex(4), "org": org, "roles": [role]}
        return User(f"ApiKey {self.operator.request_json('PUT', API_KEYS_PATH, key_request)['api_key']}")

    def get_index_name(self, kind: str, org: str = "bench") -> str:
        return f"{self.environment['THREADKEEP_INDEX_PREFIX']}-{kind}-{org}"

    @contextmanager
    def serve_http(self) -> Iterator[str]:
        """The address of the local runner's gateway, with each function in a process of its own."""
        with (
            WorkerPool(self.environment, self.directory / "logs") as workers,
            serve_http(Gateway(invoker=workers), create_listener(0)) as url,
        ):
            yield url

    def generate_texts(self, length: int = 1024) -> Iterator[str]:
        """An infinite iterator of distinct texts of one length."""
        corpus = " ".join(self.transcripts)
        corpus *= 2 + length // len(corpus)
        generator = random.Random(length)
        return (corpus[start : start + length] for start in iter(lambda: generator.randrange(len(corpus) - length), -1))


def _load_messages(transcripts: Path | None) -> list[str]:
    if transcripts:
        chats = [json.loads(line) for line in transcripts.read_text(encoding="utf-8").splitlines() if line.strip()]
        return [message["content"] for chat in chats for message in chat["messages"] if message["content"]]
    generator = random.Random(0)

    def generate_sentence() -> str:
        values = {
            "code": f"{generator.getrandbits(24):06X}",
            "day": generator.randint(10, 20),
            "number": generator.getrandbits(14),
        }
        return generator.choice(_SENTENCES).format(**values)

    return [" ".join(generate_sentence() for _ in range(generator.randint(1, 8))) for _ in range(2000)]


@contextmanager
def run_stack(directory: Path, opensearch_url: str | None, transcripts: Path | None) -> Iterator[Stack]:
    with ExitStack() as cleanup:
        url = opensearch_url or cleanup.enter_context(OpenSearchServer(directory / "opensearch")).url
        overrides = {"THREADKEEP_INDEX_PREFIX": f".bench-{secrets.token_hex(3)}", "THREADKEEP_REDACT_PROFILE": "gdpr"}
        environment = build_function_environment(url, cleanup.enter_context(serve_ssm())) | overrides
        os.environ.update(environment)
        opensearch = cleanup.enter_context(httpx.Client(base_url=url, timeout=600, trust_env=False))
        cleanup.callback(opensearch.delete, f"/{overrides['THREADKEEP_INDEX_PREFIX']}*?expand_wildcards=all")
        created_key = Gateway().invoke("admin", {"mint_operator_key": {"user": "operator", "name": "bench"}})
        yield Stack(
            environment, User(f"ApiKey {created_key['api_key']}"), opensearch, directory, _load_messages(transcripts)
        )
