import pytest

from tests.support.configuration import override_environment
from tests.support.namespace import create_namespace


@pytest.fixture
def empty_deployment(environment, opensearch_url):
    """The variables of a deployment that has stored nothing."""
    with create_namespace(opensearch_url) as namespace, override_environment(namespace):
        yield environment | namespace
