import json
import re

import httpx
from openapi_spec_validator import validate

from scripts import generate_openapi
from tests.support.api import MEMORY_PATH, assert_success
from threadkeep.local.template import Template


def fetch_document(gateway):
    return assert_success(httpx.Client(transport=gateway, base_url="http://gateway").get(f"{MEMORY_PATH}/openapi.json"))


def test_the_served_document_is_what_the_code_generates(gateway):
    assert fetch_document(gateway) == json.loads(generate_openapi.render_document()), (
        "it is out of date: run `make openapi`"
    )


def test_the_document_is_valid_openapi(gateway):
    validate(fetch_document(gateway))


def test_the_document_covers_every_function_behind_the_gateway_and_each_path_routes_to_its_function(gateway):
    template, described = Template(), set()
    for path, operations in fetch_document(gateway)["paths"].items():
        route, _ = template.match_route(re.sub(r"{\w+}", "x", path))
        for operation in operations.values():
            assert operation["summary"]
            assert operation["tags"] == [route.function.name]
        described.add(route.function.name)
    assert described == {route.function.name for route in template.routes}


def test_an_operation_shows_its_parameters_body_and_action(gateway):
    append = fetch_document(gateway)["paths"][f"{MEMORY_PATH}/conversations/{{conversation_id}}/messages"]["post"]
    parameters = {(parameter["in"], parameter["name"]) for parameter in append["parameters"]}
    assert {("path", "conversation_id"), ("query", "agent"), ("header", "Idempotency-Key")} < parameters
    assert append["requestBody"]["content"]["application/json"]["schema"] == {"$ref": "#/components/schemas/NewMessage"}
    assert "cluster:admin/lucenia/memory/interaction_create" in append["description"]
