"""Temporarily overrides the environment variables of the in-process handlers."""

from contextlib import contextmanager

import pytest

from tests.support.proxy import Proxy
from threadkeep.server.bootstrap import get_application


@contextmanager
def override_environment(variables):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        get_application.cache_clear()
        try:
            yield
        finally:
            get_application.cache_clear()


@contextmanager
def intercept_calls(variable, upstream_url):
    """Yields a proxy that the in-process handlers call instead of the service whose URL is in `variable`."""
    with Proxy(upstream_url) as proxy, override_environment({variable: proxy.url}):
        yield proxy


def intercept_opensearch(api):
    return intercept_calls("THREADKEEP_OPENSEARCH_URL", api.environment["THREADKEEP_OPENSEARCH_URL"])


def intercept_ssm(api):
    return intercept_calls("AWS_ENDPOINT_URL_SSM", api.environment["AWS_ENDPOINT_URL_SSM"])
