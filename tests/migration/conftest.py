import pytest

from tests.migration.legacy import LegacySource, MigrationDriver
from tests.support.api import Api
from tests.support.configuration import override_environment
from tests.support.namespace import create_namespace
from tests.support.proxy import Call, Proxy


@pytest.fixture(scope="module")
def proxies(opensearch_url):
    with Proxy(opensearch_url) as store, Proxy(opensearch_url) as source:
        yield store, source


@pytest.fixture(scope="module")
def deployment(gateway, environment, opensearch_url, proxies):
    """A deployment has one migration, so these tests get a deployment of their own."""
    with create_namespace(opensearch_url) as namespace:
        addresses = {"THREADKEEP_OPENSEARCH_URL": proxies[0].url, "THREADKEEP_LEGACY_URL": proxies[1].url}
        with override_environment(namespace | addresses):
            yield Api(gateway, environment | namespace)


def _reset_proxy(proxy):
    proxy.calls.clear()
    yield proxy
    proxy.rule = Call.forward


@pytest.fixture
def store_proxy(proxies):
    yield from _reset_proxy(proxies[0])


@pytest.fixture
def source_proxy(proxies):
    yield from _reset_proxy(proxies[1])


@pytest.fixture(scope="module")
def shared_org(deployment):
    """Shared, since making indices is slow. Each test has its own users, and names its source in its own way."""
    return deployment.create_org()


@pytest.fixture
def isolated_org(deployment):
    return deployment.create_org()


@pytest.fixture
def ann(shared_org):
    return shared_org.create_user()


@pytest.fixture
def bob(shared_org):
    return shared_org.create_user()


@pytest.fixture
def legacy(deployment):
    legacy = LegacySource(deployment)
    yield legacy
    legacy.delete_indices()


@pytest.fixture
def migration(deployment, legacy, shared_org):
    return MigrationDriver(deployment, legacy, shared_org)
