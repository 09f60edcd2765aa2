"""The faults that can be injected into one OpenSearch call."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tests.support.proxy import ProxyResponse

_REJECTION = {"type": "rejected_execution_exception", "reason": "queue is full"}


def disconnect(call):
    return None


def drop_response(call):
    call.forward()


def return_429(call):
    return ProxyResponse.from_json(429, {"error": _REJECTION, "status": 429})


def return_503(call):
    return ProxyResponse(503, b"<html>Service Unavailable</html>", "text/html")


def _split_bulk_items(body):
    lines = iter(body.splitlines(keepends=True))
    return [line + (b"" if "delete" in json.loads(line) else next(lines)) for line in lines]


def _forward_partial_bulk(call, select_failures):
    items = _split_bulk_items(call.body)
    failed = select_failures(range(len(items)))
    forwarded_body = b"".join(item for position, item in enumerate(items) if position not in failed)
    results = iter(call.forward(forwarded_body).json()["items"] if forwarded_body else ())
    rejection = {"index": {"status": 429, "error": _REJECTION}}
    return ProxyResponse.from_json(
        200, {"errors": True, "items": [rejection if n in failed else next(results) for n in range(len(items))]}
    )


def build_partial_failure(select_failures):
    """A rule that returns 200 with partial failures. `select_failures` picks positions of bulk items or mget docs."""

    def respond(call):
        if call.path.endswith("/_bulk"):
            return _forward_partial_bulk(call, select_failures)
        failure = {"type": "no_shard_available_action_exception", "reason": "no shard"}
        shards = {"total": 1, "successful": 0, "failed": 1, "failures": [{"shard": 0, "reason": failure}]}
        if call.path.endswith("/_refresh"):
            return ProxyResponse.from_json(200, {"_shards": shards})
        if call.path.endswith("/_delete_by_query"):
            return ProxyResponse.from_json(200, {"timed_out": False, "total": 0, "failures": shards["failures"]})
        if call.path.endswith("/_search"):
            return ProxyResponse.from_json(
                200, {"timed_out": False, "_shards": shards, "hits": {"total": {"value": 0}, "hits": []}}
            )
        if call.path.endswith("/_mget"):
            documents = call.forward().json()["docs"]
            for position in select_failures(range(len(documents))):
                documents[position] = {"_id": documents[position]["_id"], "error": failure}
            return ProxyResponse.from_json(200, {"docs": documents})
        return return_503(call)

    return respond


def return_search_timeout(call):
    """Returns a search response that timed out with no hits."""
    if not call.path.endswith("/_search"):
        return return_503(call)
    return ProxyResponse.from_json(
        200, {"timed_out": True, "_shards": {"failed": 0}, "hits": {"total": {"value": 0}, "hits": []}}
    )


fail_middle_item = build_partial_failure(lambda positions: [len(positions) // 2])
fail_last_item = build_partial_failure(lambda positions: positions[-1:])
fail_second_half = build_partial_failure(lambda positions: positions[len(positions) // 2 :])


@dataclass(frozen=True)
class Fault:
    respond: Callable
    follow_up: Literal["recovers", "same call fails", "all calls fail", "is killed", "arrives late"] = "recovers"

    @property
    def is_transient(self):
        """Whether the function must succeed despite this fault."""
        return self.follow_up in ("recovers", "arrives late")

    def build_rule(self, instance, number):
        def respond(call):
            if call.number == number:
                response = self.respond(call)
                if self.follow_up == "is killed":
                    instance.kill()
                return response
            if call.number > number:
                if self.follow_up == "all calls fail":
                    return return_503(call) if self.respond is drop_response else self.respond(call)
                if self.follow_up == "same call fails" and call.target == instance.proxy.calls[number].target:
                    return self.respond(call)
            return call.forward()

        return respond

    def deliver_delayed_call(self, instance, number):
        if self.follow_up == "arrives late":
            instance.proxy.calls[number].forward()


FAULTS = {
    "request lost": Fault(disconnect),
    "response lost": Fault(drop_response),
    "429 once": Fault(return_429),
    "503 once": Fault(return_503),
    "a part fails once": Fault(fail_middle_item),
    "request arrives after its retry": Fault(disconnect, "arrives late"),
    "429 from here on": Fault(return_429, "all calls fail"),
    "503 for this call only": Fault(return_503, "same call fails"),
    "response lost, then 503": Fault(drop_response, "all calls fail"),
    "a part always fails": Fault(fail_middle_item, "same call fails"),
    "the last part always fails": Fault(fail_last_item, "same call fails"),
    "killed after the call": Fault(drop_response, "is killed"),
    "killed within the call": Fault(fail_second_half, "is killed"),
}
_WRITE_ONLY_FAULTS = ("response lost", "request arrives after", "the last part", "killed within")


def is_read_only(path):
    return path.endswith(("/_mget", "/_search", "/_refresh", "/_mapping"))


def is_applicable(fault, call):
    """False for write-only faults on a read, where it makes no difference whether the call was applied."""
    return not (is_read_only(call.path) and fault.startswith(_WRITE_ONLY_FAULTS))
