"""OpenSearch hangs, Parameter Store throttles, or the JWT issuer is unavailable."""

import json
import threading
import time

import pytest

from tests.faults.faults import disconnect, return_503
from tests.faults.instances import GATEWAY_TIMEOUT_SECONDS, match_bulk_write, run_concurrently
from tests.faults.scenario import CONVERSATION_PATH, EMAIL_ADDRESS, Tenant, run_recovery
from tests.faults.writes import WRITES
from tests.support.api import MEMORY_PATH, Caller, assert_error, assert_success
from tests.support.configuration import override_environment
from tests.support.issuer import Issuer
from tests.support.proxy import Call, Proxy, ProxyResponse


def return_throttling_error(call):
    return ProxyResponse.from_json(400, {"__type": "ThrottlingException", "message": "Rate exceeded"})


@pytest.fixture
def hang():
    released = threading.Event()

    def respond(call):
        released.wait(60)

    yield respond
    released.set()


def assert_responds_in_time(request):
    started = time.monotonic()
    response = request()
    assert time.monotonic() - started < GATEWAY_TIMEOUT_SECONDS - 2
    assert response.status_code in (200, 429, 503), response.text
    return response


def run_write_with_hang(name, matches, tenant, new_instance, hang):
    write, hanging = WRITES[name], threading.Event()
    scenario = write.create_scenario(tenant)

    def rule(call):
        if matches(call):
            hanging.set()
        return hang(call) if hanging.is_set() else call.forward()

    with new_instance() as instance:
        instance.proxy.rule = rule
        response = assert_responds_in_time(lambda: write.run(scenario, instance))
    assert hanging.is_set()
    return response.status_code


def test_a_caller_gets_a_response_in_time_when_opensearch_hangs(api, tenant, new_instance, hang):
    """The cases run concurrently, since each takes most of the gateway timeout."""
    points = {
        "create": lambda call: True,
        "append": match_bulk_write("conversations"),
        "batch": match_bulk_write("messages"),
        "update": match_bulk_write("audit"),
        "destroy": match_bulk_write("messages", b"if_seq_no"),
        "delete": lambda call: "_delete_by_query" in call.path,
        "erase a user": match_bulk_write("conversations", b"tombstone"),
    }
    statuses = run_concurrently(
        lambda name: run_write_with_hang(name, points[name], tenant, new_instance, hang), list(points)
    )
    # The last three had taken effect, and left the rest to maintenance.
    assert statuses == [503, 503, 503, 503, 200, 200, 200]
    run_recovery(api)


@pytest.mark.slow
def test_a_settings_change_on_slow_opensearch_fails_before_the_gateway_timeout(api, new_instance):
    def forward_slowly(call):
        time.sleep(6.5)
        return call.forward()

    admin = api.create_org().create_admin()
    with new_instance(THREADKEEP_CACHE_SECONDS="10") as instance:
        instance.proxy.rule = forward_slowly
        change = {"audit_reads": True}
        assert_error(
            assert_responds_in_time(
                lambda: instance.route_caller(admin).put(f"{MEMORY_PATH}/org/settings", json=change)
            ),
            503,
        )


@pytest.fixture(scope="module")
def redacted_scenario(api):
    tenant = Tenant(api)
    scenario = tenant.create_scenario()
    tenant.org.configure(redact_profile="pii_basic")
    yield scenario
    tenant.delete_indices()


def test_nothing_is_stored_or_returned_while_the_settings_cannot_be_read(
    redacted_scenario, new_instance, ssm_url, hang
):
    rules = [
        return_throttling_error,
        return_503,
        disconnect,
        hang,
        lambda call: ProxyResponse(200, b"<html>"),
        lambda call: ProxyResponse(200, b"{}"),
    ]
    requests = [
        lambda user: user.post(f"{CONVERSATION_PATH}/messages", json={"input": EMAIL_ADDRESS}),
        lambda user: user.get(f"{CONVERSATION_PATH}/messages"),
    ]

    def run_case(case):
        respond, request = case
        with Proxy(ssm_url, respond) as ssm, new_instance(AWS_ENDPOINT_URL_SSM=ssm.url, seconds=4) as instance:
            assert "Parameter Store" in assert_error(request(instance.route_caller(redacted_scenario.user)), 503)
        assert not any(EMAIL_ADDRESS.encode() in call.body for call in instance.proxy.calls)

    run_concurrently(run_case, [(respond, request) for respond in rules for request in requests], max_workers=4)


def test_transient_throttling_is_retried(redacted_scenario, new_instance, ssm_url):
    with (
        Proxy(ssm_url, lambda call: return_throttling_error(call) if call.number < 2 else call.forward()) as ssm,
        new_instance(AWS_ENDPOINT_URL_SSM=ssm.url) as instance,
    ):
        message_id = instance.route_caller(redacted_scenario.user).append("c", input=f"to {EMAIL_ADDRESS}")
    assert len(ssm.calls) > 2
    [head] = [document for document in redacted_scenario.read_raw_documents() if document["kind"] == "conversation"]
    assert [message["input"] for message in head["pending"] if message["id"] == message_id] == ["to <EMAIL_ADDRESS>"]


def test_cached_settings_are_used_in_an_outage_only_until_they_expire(api, redacted_scenario, ssm_url):
    api.delete_settings_version()
    with (
        Proxy(ssm_url) as ssm,
        override_environment({"AWS_ENDPOINT_URL_SSM": ssm.url, "THREADKEEP_CACHE_SECONDS": "2"}),
    ):
        redacted_scenario.user.get_conversation("c")
        ssm.rule = return_throttling_error
        assert EMAIL_ADDRESS not in json.dumps(redacted_scenario.user.list_messages("c")) and len(ssm.calls) == 1
        time.sleep(2)
        assert_error(redacted_scenario.user.get(f"{CONVERSATION_PATH}/messages"), 503)
        ssm.rule = Call.forward
        assert EMAIL_ADDRESS not in json.dumps(redacted_scenario.user.list_messages("c"))


def test_a_change_of_settings_that_is_throttled_is_not_acknowledged(api, new_instance, ssm_url):
    def throttle_writes(call):
        return (
            call.forward() if call.headers["x-amz-target"].endswith("GetParameters") else return_throttling_error(call)
        )

    admin = api.create_org().create_admin()
    with Proxy(ssm_url, throttle_writes) as ssm, new_instance(AWS_ENDPOINT_URL_SSM=ssm.url) as instance:
        assert_error(
            instance.route_caller(admin).put(f"{MEMORY_PATH}/org/settings", json={"redact_profile": "gdpr"}), 503
        )
    assert assert_success(admin.get(f"{MEMORY_PATH}/org/settings"))["redact_profile"] == "none"


@pytest.fixture
def issuer(tenant, monkeypatch):
    """Its keys are fetched through `issuer.proxy`."""
    with Issuer() as issuer:
        address, _, path = issuer.variables["THREADKEEP_JWT_JWKS_URL"].rpartition("/")
        with Proxy(address) as issuer.proxy:
            for name, value in (issuer.variables | {"THREADKEEP_JWT_JWKS_URL": f"{issuer.proxy.url}/{path}"}).items():
                monkeypatch.setenv(name, value)
            yield issuer


def create_jwt_caller(tenant, issuer):
    return Caller(tenant.api.transport, f"Bearer {issuer.create_token(org=tenant.org.name)}")


@pytest.mark.parametrize(
    "respond",
    [
        pytest.param(return_503, id="503"),
        pytest.param(disconnect, id="no response"),
        pytest.param(lambda _: ProxyResponse.from_json(200, {"keys": []}), id="no keys"),
        pytest.param(lambda _: ProxyResponse(200, b"<html>", "text/html"), id="a maintenance page"),
    ],
)
def test_an_issuers_outage_is_retryable_and_ends_with_it(tenant, issuer, respond):
    user, issuer.proxy.rule = create_jwt_caller(tenant, issuer), respond
    assert_error(user.get(CONVERSATION_PATH), 503)
    issuer.proxy.rule = Call.forward
    assert_success(user.get(CONVERSATION_PATH))


def test_cached_keys_work_in_an_outage_and_new_ones_are_fetched_after_it(tenant, issuer):
    before = create_jwt_caller(tenant, issuer)
    assert_success(before.get(CONVERSATION_PATH))
    issuer.rotate_key()
    after, issuer.proxy.rule = create_jwt_caller(tenant, issuer), return_503
    # An unknown key is fetched at most once a second.
    time.sleep(1)
    assert_error(after.get(CONVERSATION_PATH), 503)
    assert_success(before.get(CONVERSATION_PATH))
    issuer.proxy.rule = Call.forward
    assert_success(after.get(CONVERSATION_PATH))
    assert_error(before.get(CONVERSATION_PATH), 401)
