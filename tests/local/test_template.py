import json
import re
from pathlib import Path

import pytest

from threadkeep.local import runtime
from threadkeep.local.template import Template
from threadkeep.server.redaction.profiles import PROFILES

ROOT = Path(__file__).parents[2]
MEMORY_PATH = "/_plugins/_memory"
TEMPLATE = Template()


@pytest.mark.parametrize(
    ("path", "function", "parameters"),
    [
        ("/", "legacy", {}),
        (f"{MEMORY_PATH}/conversations/", "conversations", {}),
        (f"{MEMORY_PATH}/conversations/_search", "search", {}),
        (f"{MEMORY_PATH}/conversations/_searched", "conversations", {"conversation_id": "_searched"}),
        (f"{MEMORY_PATH}/conversations/a%2Fmessages", "conversations", {"conversation_id": "a%2Fmessages"}),
        (f"{MEMORY_PATH}/conversations/c/messages", "messages", {"conversation_id": "c"}),
        (f"{MEMORY_PATH}/conversations/c/messages/_search", "search", {"conversation_id": "c"}),
        (f"{MEMORY_PATH}/messages/_search", "search", {}),
        (f"{MEMORY_PATH}/messages/m/traces/", "messages", {"message_id": "m"}),
        (f"{MEMORY_PATH}/org/settings", "admin", {"org": "settings"}),
        ("/_plugins/_ml/memory/", "legacy", {}),
        ("/_plugins/_ml/memory/message/m/traces/", "legacy", {"proxy": "message/m/traces"}),
    ],
)
def test_a_path_goes_to_its_most_specific_resource(path, function, parameters):
    route, path_parameters = TEMPLATE.match_route(path)
    assert (route.function.name, path_parameters) == (function, parameters)


@pytest.mark.parametrize(
    "path",
    [
        MEMORY_PATH,
        f"{MEMORY_PATH}/conversations//messages",
        f"{MEMORY_PATH}/conversations/c/other",
        f"{MEMORY_PATH}/openapiXjson",
    ],
)
def test_other_paths_match_no_route(path):
    assert TEMPLATE.match_route(path) is None


@pytest.mark.parametrize("function", TEMPLATE.functions.values(), ids=lambda function: function.name)
def test_every_handler_exists(function):
    assert callable(runtime.load_handler(str(function.code), function.handler))


@pytest.mark.parametrize("response_type", TEMPLATE.gateway_responses)
def test_gateway_errors_use_the_envelope(response_type):
    status, headers, body = TEMPLATE.gateway_responses[response_type]
    envelope = json.loads(body)
    cause = {key: envelope["error"][key] for key in ("type", "reason")}
    assert envelope == {"error": {"root_cause": [cause], **cause}, "status": status}
    assert ("Retry-After" in dict(headers)) == (status in (429, 503, 504))


def test_the_template_owns_no_setting():
    assert "AWS::SSM::Parameter" not in {resource["Type"] for resource in TEMPLATE.document["Resources"].values()}


def test_a_deployment_can_start_with_any_profile():
    assert set(TEMPLATE.document["Parameters"]["RedactProfile"]["AllowedValues"]) == {"none", *PROFILES}


def test_every_custom_alarm_watches_a_metric_that_the_code_emits():
    source = "".join(
        path.read_text() for directory in ("layers", "functions") for path in (ROOT / directory).rglob("*.py")
    )
    resources = [resource["Properties"] for resource in TEMPLATE.document["Resources"].values()]
    watched = {properties["MetricName"] for properties in resources if properties.get("Namespace") == "Threadkeep"}
    assert watched
    assert watched <= set(re.findall(r'metric\(\s*"(\w+)"', source))


def test_the_manual_names_every_parameter_and_alarm():
    alarms = {name for name in TEMPLATE.document["Resources"] if name.endswith("Alarm")}
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "deploying.md").read_text()))
    assert TEMPLATE.document["Parameters"].keys() | alarms <= named


def find_violated_rules(**parameters):
    def evaluate(node):
        if not isinstance(node, dict):
            return node
        ((name, argument),) = node.items()
        if name == "Ref":
            parameter = TEMPLATE.document["Parameters"][argument]
            text = parameters.get(argument, parameter["Default"])
            return text.split(",") if parameter["Type"] == "CommaDelimitedList" else text
        first, *rest = values = [evaluate(item) for item in argument]
        match name:
            case "Fn::And":
                return all(values)
            case "Fn::Or":
                return any(values)
            case "Fn::Not":
                return not first
            case "Fn::Equals":
                return first == rest[0]
            case "Fn::Contains":
                return rest[0] in first
        raise NotImplementedError(name)

    rules = [rule for rule in TEMPLATE.document["Rules"].values() if evaluate(rule["RuleCondition"])]
    return [
        check["AssertDescription"] for rule in rules for check in rule["Assertions"] if not evaluate(check["Assert"])
    ]


JWT = {"JwtIssuer": "https://issuer.example", "JwtAudience": "app", "JwtJwksUrl": "https://issuer.example/keys"}


@pytest.mark.parametrize(
    ("parameters", "violated"),
    [
        ({}, []),
        (JWT | {"JwtOrg": "acme"}, []),
        (JWT | {"JwtOrgClaim": "org"}, []),
        (JWT, ["JwtIssuer needs JwtOrg or JwtOrgClaim."]),
        (JWT | {"JwtOrg": "acme", "JwtOrgClaim": "org"}, ["Set JwtOrg or JwtOrgClaim, not both."]),
        (JWT | {"JwtOrg": "acme", "JwtAudience": ""}, ["JwtIssuer needs JwtAudience and JwtJwksUrl."]),
        ({"JwtAudience": "app"}, ["JwtAudience and JwtJwksUrl need JwtIssuer."]),
        ({"ExistingDomainName": "logs"}, ["Set ExistingDomainName and ExistingDomainEndpoint together."]),
        ({"SubnetIds": "subnet-1,subnet-2"}, ["Set SubnetIds and SecurityGroupIds together."]),
        ({"SubnetIds": "subnet-1", "SecurityGroupIds": "sg-1"}, []),
    ],
)
def test_incomplete_parameters_fail_the_templates_rules(parameters, violated):
    assert find_violated_rules(**parameters) == violated
