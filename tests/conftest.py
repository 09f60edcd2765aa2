import os
from contextlib import ExitStack

import pytest

from tests.support.api import Api
from tests.support.configuration import override_environment
from tests.support.namespace import create_namespace
from tests.support.runner import Runner
from threadkeep.local.environment import build_function_environment
from threadkeep.local.gateway import Gateway
from threadkeep.local.opensearch_cluster import OpenSearchCluster


def pytest_addoption(parser):
    parser.addoption("--nodes", type=int, choices=[1, 2, 3], default=1, help="how many OpenSearch nodes to start")
    parser.addoption("--replication", choices=["document", "segment"], default="document", help="how they replicate")


def pytest_collection_modifyitems(config, items):
    if config.option.nodes == 1:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("cluster")])
        items[:] = [item for item in items if not item.get_closest_marker("cluster")]


@pytest.fixture(scope="session")
def opensearch_cluster(pytestconfig, tmp_path_factory):
    options = pytestconfig.option
    with OpenSearchCluster(tmp_path_factory.mktemp("opensearch"), options.nodes, options.replication) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def opensearch_url(request):
    if request.config.option.nodes == 1 and (url := os.environ.get("THREADKEEP_TEST_OPENSEARCH_URL")):
        return url.rstrip("/")
    return request.getfixturevalue("opensearch_cluster").url


@pytest.fixture(scope="session")
def ssm_url():
    from threadkeep.local.ssm import serve_ssm  # moto is slow to import, and many tests do not need it.

    with serve_ssm() as url:
        yield url


@pytest.fixture(scope="session")
def environment(opensearch_url, ssm_url):
    """Set and return the environment variables that in-process handlers read."""
    with create_namespace(opensearch_url) as namespace, pytest.MonkeyPatch.context() as process:
        variables = build_function_environment(opensearch_url, ssm_url) | namespace
        process.delenv("AWS_PROFILE", raising=False)
        for name, value in variables.items():
            process.setenv(name, value)
        yield variables


@pytest.fixture(scope="session")
def gateway(environment):
    """`httpx.Client(transport=gateway, base_url="http://gateway")`, or `gateway.invoke("maintenance", {})`."""
    return Gateway()


@pytest.fixture(scope="session")
def api(gateway, environment):
    return Api(gateway, environment)


@pytest.fixture(scope="session")
def shared_org(api):
    """For tests that change nothing org-wide: creating indices is the slow part of a test."""
    return api.create_org()


@pytest.fixture
def ann(shared_org):
    return shared_org.create_user()


@pytest.fixture
def bob(shared_org):
    return shared_org.create_user()


@pytest.fixture
def org(api):
    """An org that no other test uses."""
    org = api.create_org()
    yield org
    api.opensearch.delete(f"/{api.prefix}-*-{org.name}", params={"expand_wildcards": "all"})


@pytest.fixture
def start_runner(opensearch_url, tmp_path_factory):
    """`start_runner(url=…, env=…, schedule_seconds=…)` starts the HTTP runner, with separate indices and settings."""
    with ExitStack() as cleanup:

        def start(url=opensearch_url, *, env=None, **options):
            variables = cleanup.enter_context(create_namespace(opensearch_url)) | (env or {})
            return cleanup.enter_context(Runner(tmp_path_factory.mktemp("runner"), url, env=variables, **options))

        yield start


@pytest.fixture
def isolated_api(gateway, environment, opensearch_url):
    """A deployment that no other test uses, served by the in-process handlers."""
    with create_namespace(opensearch_url) as namespace, override_environment(namespace):
        yield Api(gateway, environment | namespace)
