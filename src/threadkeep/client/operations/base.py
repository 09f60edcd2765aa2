"""The two kinds of call: one request, and a paginated sequence of requests."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from threadkeep.client.encoding import encode_json


@dataclass(frozen=True)
class Operation[Result]:
    """One request, and the conversion of its JSON response to a `Result`."""

    method: str
    path: str
    """Already percent-encoded."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """A parameter whose value is `None` is omitted."""
    content: bytes | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = False
    """Whether it may be retried after an attempt that may have been applied."""
    is_deletion: bool = False
    """Whether a 404 after such an attempt means success."""
    parse: Callable[[Any], Result] = field(default=lambda response: response, repr=False)


@dataclass(frozen=True)
class PagedOperation[Item]:
    """A list or search, to which a `Paginator` adds `size` and `cursor`."""

    operation: Operation[Any]
    items_key: str
    limit: int | None = None
    stable_operation: Operation[Any] | None = None
    """The same items in an immutable order, if a write can move an item across the cursor of `operation`."""
    get_identity: Callable[[Item], Hashable] | None = None
    """Identifies an item for deduplication. Required with `stable_operation`."""


def build_operation(
    method: str,
    path: str,
    *,
    params: Mapping[str, Any] | None = None,
    json: object = None,
    idempotency_key: str | None = None,
    repeatable: bool | None = None,
    parse: Callable[[Any], Any] = lambda response: response,
) -> Operation[Any]:
    """Call any route and return its JSON. `path` is already percent-encoded; a parameter of `None` is omitted.

    A request that may have been applied is retried only if it is `repeatable`: by default, a GET or one with an
    `idempotency_key`.
    """
    if repeatable is None:
        repeatable = method.upper() == "GET" or idempotency_key is not None
    content = None if json is None else encode_json(json)
    headers = {} if idempotency_key is None else {"Idempotency-Key": idempotency_key}
    return Operation(method, path, params or {}, content, headers, repeatable, parse=parse)


def discard_response(_: object) -> None:
    """The `parse` function of an operation that has no result."""
