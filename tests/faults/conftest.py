from functools import partial

import pytest

pytest.register_assert_rewrite("tests.faults.scenario")

from tests.faults.instances import Instance, run_forking_server  # noqa: E402
from tests.faults.scenario import Tenant  # noqa: E402


@pytest.fixture(scope="session")
def instance_log(tmp_path_factory):
    return tmp_path_factory.mktemp("instances") / "log"


@pytest.fixture(scope="session")
def forking_port(environment, instance_log):
    with run_forking_server(instance_log) as port:
        yield port


@pytest.fixture(scope="session")
def new_instance(forking_port, gateway, environment):
    return partial(Instance, forking_port, gateway.template, environment)


@pytest.fixture
def instance(new_instance):
    with new_instance() as instance:
        yield instance


@pytest.fixture(scope="session")
def tenant(api):
    tenant = Tenant(api)
    tenant.create_scenario()
    return tenant


@pytest.fixture
def isolated_tenant(api):
    tenant = Tenant(api)
    yield tenant
    tenant.delete_indices()
