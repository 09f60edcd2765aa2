import json
import secrets

import pytest
from typer.testing import CliRunner

from tests.support.namespace import create_namespace
from tests.support.runner import Runner
from threadkeep.cli.main import app
from threadkeep.client import Threadkeep


class CommandRunner:
    """`cli("list")` runs a command with this environment and checks its exit status."""

    def __init__(self, **env):
        self.env = dict.fromkeys(("THREADKEEP_URL", "THREADKEEP_API_KEY", "THREADKEEP_DATA_DIR")) | env

    def __call__(self, *arguments, input=None, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), input, self.env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def error(self, *arguments, input=None):
        (line,) = self(*arguments, input=input, status=1).stderr.splitlines()
        return line

    @property
    def client(self):
        return Threadkeep(self.env["THREADKEEP_URL"], self.env["THREADKEEP_API_KEY"])


@pytest.fixture(scope="session")
def cli_runner(opensearch_url, tmp_path_factory):
    with (
        create_namespace(opensearch_url) as variables,
        Runner(tmp_path_factory.mktemp("cli"), opensearch_url, env=variables, schedule_seconds=2) as runner,
    ):
        yield runner


@pytest.fixture
def local_cli(cli_runner):
    """Has only the runner's connection.json."""
    return CommandRunner(THREADKEEP_DATA_DIR=str(cli_runner.data_dir))


@pytest.fixture
def create_cli(cli_runner):
    def create_for_user(user=None, roles=("memory_full_access",), org="demo"):
        with Threadkeep(cli_runner.url, cli_runner.operator_key) as operator:
            created_key = operator.create_key("test", user=user or secrets.token_hex(4), roles=list(roles), org=org)
        return CommandRunner(THREADKEEP_URL=cli_runner.url, THREADKEEP_API_KEY=created_key["api_key"])

    return create_for_user


@pytest.fixture
def cli(create_cli):
    return create_cli()
