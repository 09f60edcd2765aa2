"""`threadkeep bootstrap`, against moto's CloudFormation and an Invoke endpoint in front of the real admin function."""

import json
import threading

import boto3
import httpx
import pytest
from moto.moto_server.werkzeug_app import create_backend_app
from typer.testing import CliRunner
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from threadkeep.cli.main import app

OUTPUTS = {"ApiUrl": {"Value": "https://api.example/v1"}, "AdminFunctionName": {"Value": "admin"}}


@pytest.fixture(scope="module")
def bootstrap(gateway):
    cloudformation = create_backend_app("cloudformation")

    @Request.application
    def handle_request(request):
        if request.path.endswith("/invocations"):
            return Response(json.dumps(gateway.invoke(request.path.split("/")[-2], json.loads(request.data))))
        return cloudformation

    server = make_server("127.0.0.1", 0, handle_request, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    url = f"http://127.0.0.1:{server.port}"
    stacks = boto3.client("cloudformation", endpoint_url=url)
    stacks.create_stack(StackName="memory", TemplateBody=json.dumps({"Resources": {}, "Outputs": OUTPUTS}))
    stacks.create_stack(StackName="other", TemplateBody=json.dumps({"Resources": {}}))
    yield lambda *arguments: CliRunner().invoke(app, ["bootstrap", *arguments], env={"AWS_ENDPOINT_URL": url})
    server.shutdown()


def test_bootstrap_prints_an_operator_key(bootstrap, gateway):
    printed = json.loads(bootstrap("--stack", "memory", "--json").stdout)
    assert printed["url"] == "https://api.example/v1"
    client = httpx.Client(transport=gateway, headers={"Authorization": f"ApiKey {printed['api_key']}"})
    assert client.get("http://gateway/_cluster/settings").status_code == 200


@pytest.mark.parametrize(
    ("stack", "cause"), [("missing", "does not exist"), ("other", "other is not a deployed Threadkeep stack")]
)
def test_a_wrong_stack_is_reported(bootstrap, stack, cause):
    result = bootstrap("--stack", stack)
    assert result.exit_code == 1
    assert cause in result.output
