"""Errors and rules that only AWS has, replayed in front of the real OpenSearch and moto."""

import logging

import botocore.session
import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success, conversation_path
from tests.support.configuration import intercept_opensearch, intercept_ssm, override_environment
from tests.support.proxy import ProxyResponse
from threadkeep.server.config import Config
from threadkeep.server.infrastructure.telemetry import get_logger

LIST_PATH = f"{MEMORY_PATH}/conversations"
SETTINGS_PATH = f"{MEMORY_PATH}/org/settings"
SESSION_TOKEN = "IQoJb3JpZ2luX2VjEXAMPLE"


@pytest.fixture
def logged_failures():
    records, handler = [], logging.Handler()
    handler.emit = lambda record: records.append(vars(record))
    get_logger().addHandler(handler)
    yield records
    get_logger().removeHandler(handler)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            {"Message": "User: arn:aws:sts::1:assumed-role/r is not authorized to perform: es:ESHttpPost"},
            "es:ESHttpPost",
        ),
        (
            {"message": f"The request signature we calculated does not match.\n\nx-amz-security-token:{SESSION_TOKEN}"},
            "signature",
        ),
        (
            {"error": {"type": "security_exception", "reason": "no permissions for [indices:data/read/mget]"}},
            "read/mget",
        ),
    ],
    ids=["IAM", "signature", "fine-grained access control"],
)
def test_a_denial_by_the_domain_is_logged_with_its_cause_and_not_retried(api, ann, logged_failures, body, expected):
    with intercept_opensearch(api) as proxy:
        proxy.rule = lambda call: ProxyResponse.from_json(403, body)
        reason = assert_error(ann.get(LIST_PATH), 503)
    assert len(proxy.calls) == 1
    assert "denied" in reason and expected not in reason
    (failure,) = logged_failures
    assert expected in failure["detail"] and SESSION_TOKEN not in failure["detail"]


@pytest.mark.parametrize(("error_type", "call_count"), [("AccessDeniedException", 1), ("ThrottlingException", 4)])
def test_a_parameter_store_error_is_logged_with_its_type(api, ann, logged_failures, error_type, call_count):
    with intercept_ssm(api) as proxy:
        proxy.rule = lambda call: ProxyResponse.from_json(400, {"__type": error_type, "message": "as AWS words it"})
        assert error_type in assert_error(ann.get(LIST_PATH), 503)
    assert len(proxy.calls) == call_count
    assert [failure["detail"] for failure in logged_failures] == [f"{error_type}: as AWS words it"]


@pytest.mark.parametrize("variable", ["THREADKEEP_OPENSEARCH_URL", "AWS_ENDPOINT_URL_SSM"])
def test_a_tls_failure_and_a_refused_connection_are_logged_differently(api, ann, logged_failures, variable):
    with intercept_ssm(api) as proxy, override_environment({variable: proxy.url.replace("http:", "https:")}):
        assert_error(ann.get(LIST_PATH), 503)
    with override_environment({variable: proxy.url}):
        assert_error(ann.get(LIST_PATH), 503)
    assert [failure["detail"].partition(":")[0] for failure in logged_failures] == [
        "SSLError",
        "ConnectionRefusedError",
    ]


def test_an_unexpected_exception_in_an_audited_action_is_recorded_as_an_error(api, org):
    ann = org.create_user()
    ann.create_conversation("c")
    with intercept_opensearch(api) as proxy:
        proxy.rule = lambda call: ProxyResponse(200, b"{}") if "-write-conversations-" in call.path else call.forward()
        assert_error(ann.delete(conversation_path("c")), 500)
    assert [record["outcome"] for record in org.read_audit_log(action="conversation_delete")] == ["allowed", "error"]


def reject_index_creation(should_reject, reason):
    error = {"error": {"type": "validation_exception", "reason": f"Validation Failed: 1: {reason};"}, "status": 400}
    return lambda call: (
        ProxyResponse.from_json(400, error) if call.method == "PUT" and should_reject(call) else call.forward()
    )


def test_indices_are_created_on_a_domain_that_needs_a_copy_in_each_of_three_zones(api, org):
    ann = org.create_user()
    with intercept_opensearch(api) as proxy:
        reason = "expected max cap on auto expand to be a multiple of total awareness attributes [3]"
        proxy.rule = reject_index_creation(lambda call: b'"0-2"' not in call.body, reason)
        ann.append(ann.create_conversation(), input="hello")
    indices = assert_success(api.opensearch.get(f"/{api.prefix}-*-{org.name}/_settings?expand_wildcards=all"))
    assert [index["settings"]["index"]["auto_expand_replicas"] for index in indices.values()] == ["0-2", "0-2"]


def test_a_rejected_index_is_reported_with_the_reason_that_opensearch_gave(api, org):
    ann = org.create_user()
    with intercept_opensearch(api) as proxy:
        proxy.rule = reject_index_creation(
            lambda call: True, "this cluster currently has [1000]/[1000] maximum shards open"
        )
        assert "maximum shards open" in assert_error(ann.post(LIST_PATH), 503)


def test_the_parameter_store_host_is_the_one_that_botocore_uses_in_every_region(environment, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_SSM")
    partitions = botocore.session.get_session().get_data("partitions")["partitions"]
    suffixes = {
        region: p["outputs"]["dnsSuffix"] for p in partitions for region in p["regions"] if "global" not in region
    }
    assert len(set(suffixes.values())) > 5
    for region, suffix in suffixes.items():
        monkeypatch.setenv("AWS_REGION", region)
        assert Config.from_environment().ssm_url == f"https://ssm.{region}.{suffix}"


def list_ssm_operations(proxy):
    return {call.headers["x-amz-target"].removeprefix("AmazonSSM.") for call in proxy.calls}


def test_a_reset_deletes_no_parameter(isolated_api):
    api, org, setting = isolated_api, isolated_api.create_org(), "plugins.memory.conversation.redact_profile"
    with intercept_ssm(api) as proxy:
        for profile in ("gdpr", None):
            org.configure(redact_profile=profile)
            assert_success(api.operator.put("/_cluster/settings", json={"persistent": {setting: profile}}))
    assert list_ssm_operations(proxy) == {"GetParameters", "PutParameter"}
    assert assert_success(org.create_admin().get(SETTINGS_PATH))["redact_profile"] == "none"
    cluster = assert_success(api.operator.get("/_cluster/settings?flat_settings=true"))
    assert cluster["persistent"] == {} and cluster["defaults"][setting] == "none"


def test_a_parameter_that_an_erasure_deleted_is_not_created_again_for_30_seconds(isolated_api):
    api, org = isolated_api, isolated_api.create_org()
    org.configure(redact_profile="gdpr")
    assert_success(api.operator.delete(f"{MEMORY_PATH}/org/{org.name}"))
    successor = org.create_admin()
    with intercept_ssm(api) as proxy:
        response = successor.put(SETTINGS_PATH, json={"redact_profile": "hipaa"})
    assert_error(response, 503)
    assert 30 <= int(response.headers["Retry-After"]) <= 40 and "PutParameter" not in list_ssm_operations(proxy)

    (marker,) = api.read_documents(f"{api.prefix}-jobs", {"term": {"kind": "marker"}})
    earlier = {"doc": {"details": {"settings_deleted_time": marker["details"]["settings_deleted_time"] - 40_000}}}
    assert_success(api.opensearch.post(f"/{api.prefix}-jobs/_update/{marker['key']}", json=earlier))
    assert assert_success(successor.put(SETTINGS_PATH, json={"redact_profile": "hipaa"}))["redact_profile"] == "hipaa"
