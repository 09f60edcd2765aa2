"""The synchronous client: executes operations, and contains all of the package's I/O."""

import functools
import inspect
import time
from collections.abc import Callable
from typing import Any, Concatenate, Self

import httpx

from threadkeep.client.operations import administration, memory
from threadkeep.client.operations.base import Operation, PagedOperation, build_operation
from threadkeep.client.pagination import Results
from threadkeep.client.retries import Execution, Retry
from threadkeep.client.transport import BaseClient

type _Method[**Parameters, Result] = Callable[Concatenate[Threadkeep, Parameters], Result]


def _create_method(build: Callable[..., Any], run: Callable[[Threadkeep, Any], Any]) -> Any:
    @functools.wraps(build)
    def method(self: Threadkeep, /, *args: Any, **kwargs: Any) -> Any:
        return run(self, build(*args, **kwargs))

    # Without `self` in the signature, `help` would omit the first parameter of the bound method.
    self_parameter = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    vars(method)["__signature__"] = inspect.Signature([self_parameter, *inspect.signature(build).parameters.values()])
    return method


def _bind[**Parameters, Result](build: Callable[Parameters, Operation[Result]]) -> _Method[Parameters, Result]:
    method: _Method[Parameters, Result] = _create_method(build, lambda client, operation: client.execute(operation))
    return method


def _bind_paged[**Parameters, Item](
    build: Callable[Parameters, PagedOperation[Item]],
) -> _Method[Parameters, Results[Item]]:
    method: _Method[Parameters, Results[Item]] = _create_method(
        build, lambda client, paged: Results(paged, client.execute)
    )
    return method


def _bind_reversed[**Parameters, Item](
    build: Callable[Parameters, PagedOperation[Item]],
) -> _Method[Parameters, list[Item]]:
    method: _Method[Parameters, list[Item]] = _create_method(
        build, lambda client, paged: list(Results(paged, client.execute))[::-1]
    )
    return method


class Threadkeep(BaseClient[httpx.Client, httpx.BaseTransport]):
    """`Threadkeep(url, api_key)`. Thread-safe."""

    _http_class = httpx.Client

    def execute[Result](self, operation: Operation[Result]) -> Result:
        execution = Execution(operation, self._retry_policy, self.url)
        outcome: Result | Retry
        while True:
            request = self._build_request(operation)
            try:
                outcome = execution.handle_response(self._http.send(request))
            except httpx.RequestError as error:
                outcome = execution.handle_error(error)
            if not isinstance(outcome, Retry):
                return outcome
            time.sleep(outcome.delay_seconds)

    def close(self) -> None:
        if self._owns_connections:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    request = _bind(build_operation)

    create_conversation = _bind(memory.create_conversation)
    create_conversations = _bind(memory.create_conversations)
    get_conversation = _bind(memory.get_conversation)
    update_conversation = _bind(memory.update_conversation)
    delete_conversation = _bind(memory.delete_conversation)
    append = _bind(memory.append_message)
    append_batch = _bind(memory.append_batch)
    append_turn = _bind(memory.append_turn)
    retract = _bind(memory.retract_messages)
    retract_all = _bind(memory.retract_all)
    messages = _bind_paged(memory.list_messages)
    last_messages = _bind_reversed(memory.list_last_messages)
    get_message = _bind(memory.get_message)
    traces = _bind_paged(memory.list_traces)
    destroy_message = _bind(memory.destroy_message)
    search_conversations = _bind_paged(memory.search_conversations)
    search_messages = _bind_paged(memory.search_messages)
    conversations = _bind_paged(memory.list_conversations)

    create_key = _bind(administration.create_key)
    keys = _bind_paged(administration.list_keys)
    get_key = _bind(administration.get_key)
    revoke_key = _bind(administration.revoke_key)
    cluster_settings = _bind(administration.get_cluster_settings)
    update_cluster_settings = _bind(administration.update_cluster_settings)
    org_settings = _bind(administration.get_org_settings)
    update_org_settings = _bind(administration.update_org_settings)
    redact = _bind(administration.redact_texts)
    redact_stored = _bind(administration.redact_stored)
    redact_stored_progress = _bind(administration.get_redact_stored_progress)
    get_masking_progress = _bind(administration.get_masking_progress)
    get_user = _bind(administration.get_user)
    get_org = _bind(administration.get_org)
    export = _bind_paged(administration.export_user)
    erase_user = _bind(administration.erase_user)
    erase_org = _bind(administration.erase_org)
    get_erasure = _bind(administration.get_erasure)
    audit = _bind_paged(administration.list_audit_records)
    usage = _bind(administration.get_usage)
    migration = _bind(administration.get_migration)
    configure_migration = _bind(administration.configure_migration)
    health = _bind(administration.get_health)
    openapi = _bind(administration.get_openapi)
