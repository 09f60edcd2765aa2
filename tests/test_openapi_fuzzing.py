"""Requests generated from the OpenAPI document, valid and not, get no 5xx and only the responses that it describes."""

from collections import Counter

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.support.api import MEMORY_PATH, assert_success
from threadkeep.client import Threadkeep
from threadkeep.server.domain.roles import Role

# Generated values for these are nearly always rejected, which would leave the routes themselves untested.
SCOPE_PARAMETERS = {"tenant", "user", "namespace", "agent", "cursor", "X-Memory-User"}


def seed_conversation(client):
    conversation_id = client.create_conversation(name="Trip", additional_info={"n": 1})
    message_id = client.append(conversation_id, {"role": "user", "content": "Hello", "input": "Hello"})
    client.append(conversation_id, {"origin": "tool", "parent_interaction_id": message_id})
    return {"conversation_id": conversation_id, "memory_id": conversation_id, "message_id": message_id}


def fuzz_operation(operation, examples, session, url, ids):
    statuses = Counter()

    @seed(1)
    @settings(
        max_examples=examples,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(*map(operation.as_strategy, GenerationMode)), st.integers(0, 3))
    def send_case(case, variant):
        if variant < 3:
            case.path_parameters = {name: ids.get(name, value) for name, value in case.path_parameters.items()}
            for values in (case.query, case.headers):
                for name in SCOPE_PARAMETERS & set(values or ()):
                    del values[name]
        response = case.call(url, session)
        statuses[response.status_code] += 1
        case.validate_response(
            response, [checks.not_a_server_error, checks.content_type_conformance, checks.response_schema_conformance]
        )

    send_case()
    return statuses


@pytest.mark.parametrize("examples", [6, pytest.param(150, marks=pytest.mark.slow)])
def test_generated_requests_get_the_described_responses(start_runner, examples):
    # A deployment of its own, whose migration never runs: the requests change settings and erase orgs.
    runner = start_runner(schedule_seconds=86400, env={"THREADKEEP_CACHE_SECONDS": "0.02"})
    with Threadkeep(runner.url, runner.operator_key) as operator:
        api_key = operator.create_key("fuzz", user="fuzz-user", org="fuzz-org", roles=list(Role))["api_key"]
        spare_key = operator.create_key("spare", user="spare", org="fuzz-org", roles=[Role.READ])["id"]
    with runner.client() as http:
        schema = schemathesis.openapi.from_dict(
            assert_success(http.get(f"{MEMORY_PATH}/openapi.json")) | {"security": []}
        )
    schema.config.update(base_url=runner.url)

    statuses = Counter()
    with Threadkeep(runner.url, api_key) as client, requests.Session() as session:
        session.trust_env = False
        session.headers["Authorization"] = f"ApiKey {api_key}"
        ids = seed_conversation(client) | {"key_id": spare_key, "erasure_id": client.erase_user("nobody")["erasure_id"]}
        for operation in schema.get_all_operations():
            statuses += fuzz_operation(operation.ok(), examples, session, runner.url, ids)
            if operation.ok().method == "delete" or operation.ok().path.endswith("_retract"):
                ids |= seed_conversation(client)
    print(f"{statuses.total()} requests: {dict(statuses)}")
    assert statuses[200] > statuses.total() / 5 and statuses[400] and not statuses[401], statuses
