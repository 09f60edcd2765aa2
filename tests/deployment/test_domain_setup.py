"""The custom resource that turns off Query Insights.

The local OpenSearch lacks that plugin, so a loopback server gives the responses of a managed domain.
"""

import json

import pytest
from botocore.credentials import Credentials

from functions.setup import app
from tests.deployment.signatures import is_signed
from tests.deployment.stack import Access, Stack, list_accesses
from tests.support.proxy import Proxy, ProxyResponse
from threadkeep.local.environment import REGION

CREDENTIALS = Credentials("setup", "secret", "token")
INSIGHTS_PATH, CLUSTER_PATH = "/_insights/settings", "/_cluster/settings"
METRICS = ("latency", "cpu", "memory")


@pytest.fixture
def run_setup(monkeypatch):
    """`run_setup(statuses)` returns the calls to the domain, and the result that CloudFormation receives."""
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.setenv("AWS_REGION", REGION)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", CREDENTIALS.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", CREDENTIALS.secret_key)
    monkeypatch.setenv("AWS_SESSION_TOKEN", CREDENTIALS.token)
    monkeypatch.setattr(app, "_RETRY", app._RETRY.new(backoff_factor=0))

    def run(statuses, request_type="Create"):
        remaining = iter(statuses)
        with (
            Proxy("", lambda call: ProxyResponse.from_json(next(remaining), {})) as domain,
            Proxy("", lambda call: ProxyResponse(200, b"")) as cloudformation,
        ):
            ids = {"StackId": "stack", "RequestId": "request", "LogicalResourceId": "DomainSetup"}
            event = {"RequestType": request_type, "ResponseURL": cloudformation.url, **ids}
            app.handler(event | {"ResourceProperties": {"DomainUrl": domain.url}}, None)
        (callback,) = cloudformation.calls
        result = json.loads(callback.body)
        # The presigned URL's signature covers an empty content type.
        assert (callback.method, callback.headers.get("content-type")) == ("PUT", None)
        assert ids.items() <= result.items() and result["PhysicalResourceId"]
        return domain.calls, result

    return run


@pytest.mark.parametrize(
    ("statuses", "paths", "expected_status"),
    [
        ([200], [INSIGHTS_PATH], "SUCCESS"),
        ([403, 503, 200], [INSIGHTS_PATH] * 3, "SUCCESS"),
        ([401, 200], [INSIGHTS_PATH, CLUSTER_PATH], "SUCCESS"),
        ([400, 401], [INSIGHTS_PATH, CLUSTER_PATH], "SUCCESS"),
        ([503] * 6, [INSIGHTS_PATH] * 6, "FAILED"),
    ],
    ids=["accepted", "transient errors", "older version", "not allowed", "unavailable"],
)
def test_cloudformation_receives_the_outcome(run_setup, statuses, paths, expected_status):
    calls, result = run_setup(statuses)
    assert ([call.path for call in calls], result["Status"]) == (paths, expected_status)


def test_the_requests_disable_every_metric_and_are_all_that_the_role_allows(run_setup):
    calls, _ = run_setup([401, 200], "Update")
    assert [json.loads(call.body) for call in calls] == [
        {metric: {"enabled": False} for metric in METRICS},
        {"persistent": {f"search.insights.top_queries.{metric}.enabled": False for metric in METRICS}},
    ]
    assert all(is_signed(call, "es", CREDENTIALS) for call in calls)
    (policy,) = Stack().get_policies("setup").values()
    grants = {grant for grant in list_accesses(policy) if not grant.action.startswith("logs:")}
    assert grants == {Access(f"es:ESHttp{call.method.title()}", f"Domain.Arn{call.path}") for call in calls}


def test_deleting_the_stack_does_not_call_the_domain(run_setup):
    calls, result = run_setup([], "Delete")
    assert (calls, result["Status"]) == ([], "SUCCESS")


def test_only_a_created_domain_is_configured():
    assert Stack().resources["DomainSetup"]["DomainUrl"] == Stack().outputs["DomainEndpoint"]
    existing = Stack(ExistingDomainName="logs", ExistingDomainEndpoint="https://logs.example")
    assert [name for name in existing.resources if "Setup" in name] == []
