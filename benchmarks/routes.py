"""Every other route, on small and large inputs. These have no baseline: they show which routes are slowest."""

import itertools
import secrets
from typing import Any

from benchmarks.stack import Stack, User
from benchmarks.timing import print_result, time_call
from tests.support.configuration import override_environment
from tests.support.issuer import Issuer
from threadkeep.models.base import API_KEYS_PATH, MEMORY_PATH
from threadkeep.models.migration import LEGACY_MEMORY_PATH


def measure_routes(stack: Stack) -> None:
    user, texts = stack.create_user("routes", name="ann"), stack.generate_texts()

    def measure_route(
        description: str, method: str, target: str, body: Any = None, rounds: int = 40, caller: User = user
    ) -> None:
        print_result(description, f"{time_call(lambda: caller.send_request(method, target, body), rounds):8.1f} ms")

    path = user.create_conversation(texts, 200)
    memory = path.replace(f"{MEMORY_PATH}/conversations", LEGACY_MEMORY_PATH)
    message = user.request_json("POST", f"{path}/messages", {"input": next(texts)})["interaction_id"]
    measure_route("Fetch a conversation", "GET", path)
    measure_route("Rename a conversation", "PUT", path, {"name": "Trip"})
    measure_route("Append 1 KB", "POST", f"{path}/messages", {"input": next(texts)})
    idempotent_ms = time_call(
        lambda: user.send_request(
            "POST", f"{path}/messages", {"input": next(texts)}, idempotency_key=secrets.token_hex()
        ),
        40,
    )
    print_result("Append 1 KB with an Idempotency-Key", f"{idempotent_ms:8.1f} ms")
    measure_route(
        "Append a trace", "POST", f"{path}/messages", {"input": next(texts), "parent_interaction_id": message}
    )
    measure_route("Read the last 20", "GET", f"{path}/messages?order=desc&size=20")
    with Issuer() as issuer, override_environment(issuer.variables):
        jwt_user = User(f"Bearer {issuer.create_token(org='routes', sub='ann')}")
        measure_route("Read the last 20 with a JWT", "GET", f"{path}/messages?order=desc&size=20", caller=jwt_user)
    measure_route("Fetch a message", "GET", f"{MEMORY_PATH}/messages/{message}")
    measure_route("List 40 traces", "GET", f"{MEMORY_PATH}/messages/{message}/traces")
    measure_route("Legacy: append", "POST", f"{memory}/messages", {"input": next(texts)})
    measure_route("Legacy: list 10 messages", "GET", f"{memory}/messages")
    measure_route("Legacy: edit a message", "PUT", f"{LEGACY_MEMORY_PATH}/message/{message}", {"response": "done"})
    measure_route("Legacy: search", "POST", f"{memory}/_search", {"query": {"match": {"input": "flight"}}})
    measure_route("Create a key", "PUT", API_KEYS_PATH, {"name": "k", "user": "u", "roles": ["memory_read"]})
    measure_route(
        "Read the audit trail", "GET", f"{MEMORY_PATH}/audit", caller=stack.create_user("routes", "memory_auditor")
    )
    measure_route("Usage", "GET", f"{MEMORY_PATH}/usage")
    to_delete = iter([user.create_conversation(texts, 20) for _ in range(20)])
    print_result(
        "Delete a conversation of 20", f"{time_call(lambda: user.send_request('DELETE', next(to_delete)), 20):8.1f} ms"
    )

    large_messages_path = user.create_conversation()
    many_keys = {f"field_{number}": word for number, word in zip(range(5000), itertools.cycle(next(texts).split()))}
    measure_route(
        "Append 1 MB of text",
        "POST",
        f"{large_messages_path}/messages",
        {"input": next(stack.generate_texts(1_000_000))},
        7,
    )
    measure_route("Read a page of 1 MB messages", "GET", f"{large_messages_path}/messages", rounds=7)
    measure_route(
        "Append with 5,000 metadata keys", "POST", f"{large_messages_path}/messages", {"additional_info": many_keys}, 7
    )
    _measure_full_histories(stack)


def _measure_full_histories(stack: Stack) -> None:
    user, texts = stack.create_user("routes", name="prolific"), stack.generate_texts()

    def export_user() -> None:
        page = {"next_cursor": ""}
        while "next_cursor" in page:
            page = user.request_json("GET", f"{MEMORY_PATH}/users/prolific/_export?cursor={page['next_cursor']}")

    long_path = user.create_conversation(texts, 10_000)
    print_result(
        "Delete a conversation of 10,000", f"{time_call(lambda: user.send_request('DELETE', long_path)):8.1f} ms"
    )
    for _ in range(200):
        user.create_conversation(texts, 100)
    print_result("Export 20,000 messages in 200 conversations", f"{time_call(export_user):8.1f} ms")
    receipt: dict[str, Any] = {}
    erase_ms = time_call(lambda: receipt.update(user.request_json("DELETE", f"{MEMORY_PATH}/users/prolific")))
    print_result("Erase them", f"{erase_ms:8.1f} ms, then {receipt['state']}")
