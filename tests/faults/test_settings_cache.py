"""An instance keeps settings for as long as the settings version shows no change, and no fault hides a change.

The in-process handlers are the instance that caches. Changes are made by other processes.
"""

import json
import time
from base64 import b64encode
from dataclasses import dataclass
from functools import partial

import boto3
import pytest

from tests.faults.faults import FAULTS, return_503
from tests.faults.instances import Instance
from tests.support.api import KEYS_PATH, MEMORY_PATH, Api, Caller, assert_error, assert_success
from tests.support.configuration import intercept_opensearch, intercept_ssm
from tests.support.issuer import Issuer
from tests.support.proxy import Call, Proxy
from threadkeep.server.storage.schema import FORMAT_VERSION

SETTINGS_PATH = f"{MEMORY_PATH}/org/settings"
VERSION_ID = "settings-version"
EMAIL, REDACTED = "kim@example.com", "<EMAIL_ADDRESS>"
GDPR = {"redact_profile": "gdpr"}


def is_version_write(call):
    return call.path.endswith(f"/_doc/{VERSION_ID}")


def is_parameter_write(call):
    return call.headers["x-amz-target"].endswith(".PutParameter")


def redact_email(user):
    """Returns what the org's effective policy makes of an email address."""
    return assert_success(user.post(f"{MEMORY_PATH}/_redact", json={"texts": [EMAIL]}))["results"][0]["text"]


@dataclass
class Deployment:
    api: Api
    opensearch: Proxy
    ssm: Proxy
    new_instance: partial
    monotonic_offset: float = 0

    @property
    def version_path(self):
        return f"/{self.api.prefix}-keys/_doc/{VERSION_ID}"

    def read_version(self):
        return assert_success(self.api.opensearch.get(self.version_path))["_source"]

    def write_version(self, source):
        self.api.opensearch.put(self.version_path, json=source).raise_for_status()

    def expire_caches(self, seconds=10):
        """Advances the clock of the in-process caches, and forgets the calls so far."""
        self.monotonic_offset += seconds
        self.opensearch.calls.clear()
        self.ssm.calls.clear()

    def age_version(self, seconds):
        """Moves the stored times back, since other processes do not share a patched clock."""
        source, shift = self.read_version(), seconds * 1000
        version = source["settings_version"]
        version["expires_time"] -= shift
        version["cluster_stable_time"] -= shift
        version["org_stable_times"] = {bucket: value - shift for bucket, value in version["org_stable_times"].items()}
        self.write_version(source)

    def cache_settings(self, *users):
        """Afterwards the in-process instance has each user's settings, and needs no Parameter Store call."""
        self.api.run_maintenance()
        self.age_version(70)
        for _ in range(2):
            self.expire_caches()
            for user in users:
                redact_email(user)
        assert self.ssm.calls == []

    def configure(self, admin, settings):
        with self.new_instance() as instance:
            assert_success(instance.route_caller(admin).put(SETTINGS_PATH, json=settings))

    def edit_profile_directly(self, org, profile):
        ssm = boto3.Session().client("ssm", endpoint_url=self.api.environment["AWS_ENDPOINT_URL_SSM"])
        name = f"{self.api.environment['THREADKEEP_SETTINGS_PATH']}/orgs/{org.name}/redact_profile"
        ssm.put_parameter(Name=name, Value=json.dumps(profile), Type="String", Overwrite=True)


@pytest.fixture
def deployment(isolated_api, forking_port, gateway, monkeypatch):
    new_instance = partial(Instance, forking_port, gateway.template, isolated_api.environment)
    with intercept_opensearch(isolated_api) as opensearch, intercept_ssm(isolated_api) as ssm:
        deployment, monotonic = Deployment(isolated_api, opensearch, ssm, new_instance), time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + deployment.monotonic_offset)
        yield deployment


@pytest.fixture
def org(deployment):
    return deployment.api.create_org("acme")


@pytest.fixture
def admin(org):
    return org.create_admin()


@pytest.fixture
def jwt_user(gateway, org, monkeypatch):
    with Issuer() as issuer:
        for name, value in issuer.variables.items():
            monkeypatch.setenv(name, value)
        yield Caller(gateway, f"Bearer {issuer.create_token(org=org.name)}")


@pytest.mark.parametrize("caller_fixture", ["admin", "jwt_user"])
def test_an_idle_request_adds_one_opensearch_call_and_no_parameter_store_call(deployment, request, caller_fixture):
    user = request.getfixturevalue(caller_fixture)
    user.create_conversation("c")
    deployment.cache_settings(user)
    for idle_seconds in (10, 70, 600):
        deployment.expire_caches(idle_seconds)
        user.get_conversation("c")
        idle_paths = [call.path for call in deployment.opensearch.calls]
        deployment.opensearch.calls.clear()
        user.get_conversation("c")
        warm_paths = [call.path for call in deployment.opensearch.calls]
        assert idle_paths == [f"/{deployment.api.prefix}-keys/_mget", *warm_paths]
        assert deployment.ssm.calls == []


def test_an_org_change_is_effective_at_once_and_only_that_org_reads_it_for_a_minute(deployment, admin, jwt_user):
    other_user = deployment.api.create_org("globex").create_user()
    deployment.cache_settings(admin, other_user)
    deployment.configure(admin, GDPR)
    deployment.ssm.calls.clear()
    assert redact_email(other_user) == EMAIL and deployment.ssm.calls == []
    assert redact_email(jwt_user) == redact_email(admin) == REDACTED
    deployment.cache_settings(admin, other_user)
    assert redact_email(admin) == REDACTED
    assert "acme" not in json.dumps(deployment.read_version())


def test_a_cluster_change_is_effective_at_once(deployment, admin):
    deployment.cache_settings(admin)
    with deployment.new_instance() as instance:
        changes = {"persistent": {"plugins.memory.conversation.redact_profile": "gdpr"}}
        assert_success(instance.route_caller(deployment.api.operator).put("/_cluster/settings", json=changes))
    assert redact_email(admin) == REDACTED


def test_a_revoked_key_is_rejected_while_its_settings_stay_cached(deployment, admin):
    deployment.cache_settings(admin)
    assert_success(deployment.api.operator.delete(f"{KEYS_PATH}/{admin.key_id}"))
    deployment.expire_caches(0.3)
    assert "revoked" in assert_error(admin.get(f"{MEMORY_PATH}/conversations"), 401)


def test_settings_read_during_a_change_are_not_kept_even_if_the_change_is_killed(deployment, admin):
    deployment.cache_settings(admin)
    ssm_url, results = deployment.api.environment["AWS_ENDPOINT_URL_SSM"], []

    def read_then_write_and_kill(call):
        if not is_parameter_write(call):
            return call.forward()
        deployment.expire_caches()
        results.append(redact_email(admin))
        call.forward()
        return instance.kill()

    with (
        Proxy(ssm_url, read_then_write_and_kill) as ssm,
        deployment.new_instance(AWS_ENDPOINT_URL_SSM=ssm.url) as instance,
    ):
        assert instance.route_caller(admin).put(SETTINGS_PATH, json=GDPR).status_code >= 500
    deployment.expire_caches()
    assert [*results, redact_email(admin)] == [EMAIL, REDACTED]
    deployment.cache_settings(admin)


@pytest.mark.parametrize("fault_name", [name for name in FAULTS if "part" not in name and "within" not in name])
def test_cached_settings_match_parameter_store_after_a_fault_in_the_version_write(deployment, admin, fault_name):
    deployment.cache_settings(admin)
    fault, rules = FAULTS[fault_name], []

    def fail_from_version_write(call):
        if not rules and is_version_write(call):
            rules.append((fault.build_rule(instance, call.number), call.number))
        return rules[0][0](call) if rules else call.forward()

    with deployment.new_instance(seconds=5) as instance:
        instance.proxy.rule = fail_from_version_write
        response = instance.route_caller(admin).put(SETTINGS_PATH, json=GDPR)
        fault.deliver_delayed_call(instance, rules[0][1])
    assert (response.status_code == 200) == fault.is_transient
    deployment.expire_caches()
    actual = assert_success(admin.get(SETTINGS_PATH))["redact_profile"], redact_email(admin)
    assert actual == (("gdpr", REDACTED) if fault.is_transient else ("none", EMAIL))


@pytest.mark.parametrize("paused_writer", ["change", "maintenance"])
def test_concurrent_writers_of_the_version_lose_no_change(deployment, admin, paused_writer):
    other_admin = deployment.api.create_org("globex").create_admin()
    deployment.cache_settings(admin, other_admin)
    with deployment.new_instance() as instance:
        change = partial(instance.route_caller(other_admin).put, SETTINGS_PATH, json=GDPR)
        request = change if paused_writer == "change" else instance.run_maintenance
        with instance.pause_request(request, is_version_write) as future:
            deployment.configure(admin, GDPR)
        future.result()
    assert redact_email(admin) == REDACTED
    assert redact_email(other_admin) == (REDACTED if paused_writer == "change" else EMAIL)


@pytest.mark.parametrize("is_disk_full", [False, True])
def test_an_erased_orgs_successor_does_not_inherit_cached_settings(deployment, org, admin, jwt_user, is_disk_full):
    api = deployment.api
    deployment.configure(admin, GDPR)
    deployment.cache_settings(jwt_user)

    def block_keys_index(call):
        if is_version_write(call):
            instance.proxy.rule = Call.forward
            block = {"index.blocks.read_only_allow_delete": is_disk_full}
            assert_success(api.opensearch.put(f"/{api.prefix}-keys/_settings", json=block))
        return call.forward()

    with deployment.new_instance() as instance:
        instance.proxy.rule = block_keys_index
        receipt = assert_success(instance.route_caller(api.operator).delete(f"{MEMORY_PATH}/org/{org.name}"))
    assert receipt["state"] == "done" and redact_email(jwt_user) == EMAIL


@pytest.mark.parametrize("is_renewed_first", [False, True])
def test_a_restored_version_does_not_hide_a_later_change(deployment, admin, is_renewed_first):
    deployment.cache_settings(admin)
    snapshot = deployment.read_version()
    deployment.configure(admin, GDPR)
    deployment.write_version(snapshot)
    deployment.age_version(90)
    if is_renewed_first:
        deployment.api.run_maintenance()
    assert redact_email(admin) == REDACTED


@pytest.mark.parametrize("state", ["missing", "expired", "newer format", "unreadable"])
def test_without_a_usable_version_parameter_store_is_read_and_its_failure_is_a_503(deployment, org, jwt_user, state):
    deployment.cache_settings(jwt_user)
    match state:
        case "missing":
            deployment.api.delete_settings_version()
        case "expired":
            deployment.age_version(90)
        case "newer format":
            deployment.write_version(deployment.read_version() | {"format": FORMAT_VERSION + 1})
        case "unreadable":
            deployment.opensearch.rule = lambda call: return_503(call) if "-keys/" in call.path else call.forward()
    for profile, expected in [("gdpr", REDACTED), ("none", EMAIL)]:
        deployment.edit_profile_directly(org, profile)
        deployment.expire_caches()
        assert redact_email(jwt_user) == expected
    deployment.ssm.rule = return_503
    deployment.expire_caches()
    assert "Parameter Store" in assert_error(jwt_user.get(f"{MEMORY_PATH}/conversations"), 503)


def test_a_parameter_that_is_edited_directly_is_effective_within_15_minutes(deployment, org, admin):
    deployment.cache_settings(admin)
    deployment.edit_profile_directly(org, "gdpr")
    deployment.expire_caches(800)
    assert redact_email(admin) == EMAIL
    deployment.expire_caches(100)
    assert redact_email(admin) == REDACTED


def test_maintenance_succeeds_while_a_full_disk_blocks_the_version(deployment):
    api, block = deployment.api, {"index.blocks.read_only_allow_delete": True}
    assert_success(api.opensearch.put(f"/{api.prefix}-keys/_settings", json=block))
    assert api.run_maintenance() == {"running_jobs": 0}


def test_the_version_drops_changes_that_are_older_than_any_cached_settings(deployment, admin):
    deployment.configure(admin, GDPR)
    for seconds, expected_count in [(900, 1), (130, 0)]:
        deployment.age_version(seconds)
        deployment.api.run_maintenance()
        assert len(deployment.read_version()["settings_version"]["org_stable_times"]) == expected_count


def test_the_version_is_not_a_key(deployment, gateway, admin):
    operator = deployment.api.operator
    deployment.configure(admin, GDPR)
    page = assert_success(operator.get(KEYS_PATH))
    assert page["total"] == 2 and {key["id"] for key in page["api_keys"]} == {operator.key_id, admin.key_id}
    for method in ("GET", "DELETE"):
        assert_error(operator.request(method, f"{KEYS_PATH}/{VERSION_ID}"), 404)
    caller = Caller(gateway, f"ApiKey {b64encode(f'{VERSION_ID}:'.encode()).decode()}")
    assert "not valid" in assert_error(caller.get(KEYS_PATH), 401)
