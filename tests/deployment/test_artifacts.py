"""The built layer and functions. test_calls.py runs them through every event."""

import subprocess
import sys

import pytest

from tests.deployment.stack import TEMPLATE

pytestmark = [pytest.mark.slow, pytest.mark.build]


def run_script(artifacts, script):
    command = [*artifacts.python, "-c", script]
    return subprocess.run(command, env=artifacts.environment, capture_output=True, text=True, check=False)


def test_nothing_but_the_layer_is_on_the_path(artifacts):
    assert (
        run_script(artifacts, "import threadkeep; print(*threadkeep.__path__)").stdout
        == f"{artifacts.layer}/threadkeep\n"
    )
    assert "ModuleNotFoundError" in run_script(artifacts, "import pip").stderr


def test_every_module_of_the_layer_loads_with_its_lazy_imports(artifacts):
    files = (artifacts.layer / "threadkeep").rglob("*.py")
    modules = [".".join(path.relative_to(artifacts.layer).with_suffix("").parts) for path in files]
    script = f"""
import {", ".join(module.removesuffix(".__init__") for module in modules)}
import jwt.algorithms
assert jwt.algorithms.has_crypto
authorities = threadkeep.server.infrastructure.http_connection.get_ssl_context().get_ca_certs()
assert any("Amazon" in str(authority["subject"]) for authority in authorities)
threadkeep.server.infrastructure.telemetry.get_logger().warning("logged")
threadkeep.server.infrastructure.telemetry.emit_metric("Counted")
"""
    result = run_script(artifacts, script)
    assert result.returncode == 0, result.stderr
    assert "logged" in result.stdout and "CloudWatchMetrics" in result.stdout


def test_the_setup_function_loads_with_the_layer(artifacts):
    result = run_script(
        artifacts, f"import sys; sys.path.append({str(artifacts.get_code_directory('setup'))!r}); import setup.app"
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("function", ["conversations", "messages", "search", "legacy", "admin"])
def test_an_api_function_starts_without_unused_libraries_or_a_garbage_collection(artifacts, function):
    script = f"""
import gc, sys
sys.path.append({str(artifacts.get_code_directory(function))!r})
gc.collect()
collections = []
gc.callbacks.append(lambda phase, details: collections.append(details))
import {function}.app
from threadkeep.models.requests import NewMessage
from threadkeep.server.infrastructure.http_connection import PooledConnection, get_ssl_context
NewMessage(input="builds the validator")
PooledConnection("https://127.0.0.1"), get_ssl_context()
print(len(collections), *sys.modules)
"""
    result = run_script(artifacts, script)
    assert result.returncode == 0, result.stderr
    collection_count, *modules = result.stdout.split()
    unused = {"asyncio", "aws_lambda_powertools", "boto3", "importlib.metadata", "jwt", "requests", "urllib3"}
    unused |= {"fractions", "importlib.resources", "platform", "zoneinfo"}
    assert (collection_count, unused.intersection(modules)) == ("0", set())


def test_the_messages_function_starts_without_the_modules_of_jobs_and_administration(artifacts):
    directory = str(artifacts.get_code_directory("messages"))
    result = run_script(
        artifacts, f"import sys; sys.path.append({directory!r}); import messages.app; print(*sys.modules)"
    )
    modules = {module.removeprefix("threadkeep.server.") for module in result.stdout.split()}
    assert "storage.repositories" in modules, result.stderr
    assert modules.isdisjoint({"domain.job", "domain.deletion_marker", "storage.audit_log", "storage.cluster_health"})


def test_the_trimmed_pydantic_builds_the_same_schemas_and_errors(artifacts):
    script = """
from pydantic import ValidationError
from threadkeep.models import admin, base, migration, requests

models = [base.RequestModel]
for model in models:
    models += model.__subclasses__()
    print(model.model_json_schema())
    try:
        model.model_validate(dict.fromkeys([*model.model_fields, "unknown"], 1.5))
    except ValidationError as error:
        print(error)
print(requests.ListParameters.model_validate({"from": "1", "scope": {"agent": "a"}}).model_dump_json(by_alias=True))
"""
    expected = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "validation errors for NewMessage" in expected
    assert run_script(artifacts, script).stdout == expected


def test_all_code_has_bytecode_that_survives_the_loss_of_file_times(artifacts):
    unchecked_hash = (1).to_bytes(4, "little")
    for source in artifacts.directory.rglob("*.py"):
        (compiled,) = (source.parent / "__pycache__").glob(f"{source.stem}.cpython-*.pyc")
        assert compiled.read_bytes()[4:8] == unchecked_hash, source


@pytest.mark.parametrize("function", TEMPLATE.functions)
def test_a_function_and_the_layer_fit_lambda(artifacts, function):
    files = [*artifacts.layer.rglob("*"), *artifacts.get_code_directory(function).rglob("*")]
    assert sum(path.stat().st_size for path in files) < 250_000_000
