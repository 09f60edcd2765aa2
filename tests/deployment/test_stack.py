"""What CloudFormation, IAM or API Gateway would reject or allow, although the template passes lint."""

import json
import re
from collections import defaultdict

import pytest

from tests.deployment.stack import TEMPLATE, Access, Stack, list_accesses

PREFIX = ".plugins-memory"
PREFIX_PATH = f"/{PREFIX}"
EXISTING = {"ExistingDomainName": "d" * 28, "ExistingDomainEndpoint": "https://vpc-d.us-east-1.es.amazonaws.com"}
PARAMETER_SETS = {
    "defaults": {},
    "one node": {"DomainLayout": "single-node", "AlarmEmail": "ops@example.com"},
    "two nodes": {"DomainLayout": "two-nodes", "DomainInstanceType": "m7g.large.search"},
    "existing": EXISTING,
    "everything, at its longest": EXISTING
    | {"name": "s" * 128, "IndexPrefix": "." + "p" * 64, "SubnetIds": "subnet-1,subnet-2", "SecurityGroupIds": "sg-1"}
    | {"LegacyUrl": "https://old.example", "LegacyDomainArn": "arn:aws:es:us-east-1:123456789012:domain/old"}
    | {"LegacyCredentialsParameter": "/old/login"},
}


@pytest.mark.parametrize("parameters", PARAMETER_SETS.values(), ids=PARAMETER_SETS)
@pytest.mark.parametrize("function", TEMPLATE.functions)
def test_policies_and_variables_are_well_formed_and_within_their_quotas(function, parameters):
    stack = Stack(**parameters)
    assert len(json.dumps(stack.get_environment(function))) < 4096
    for name, document in stack.get_policies(function).items():
        assert len(json.dumps(document, separators=(",", ":"))) < (10_240 if name.endswith("Role") else 6144)
        for action, resource in list_accesses(document):
            expected = {"logs": rf"{function.title()}Logs\.Arn", "ec2": r"\*"}
            service = action.partition(":")[0]
            assert re.fullmatch(expected.get(service, rf"arn:aws:{service}:[\w-]+:\d+:\w+/[^\s$]+"), resource)


def test_the_gateway_can_build_the_tree_of_resources():
    variables = defaultdict(set)
    for route in TEMPLATE.routes:
        parts = route.resource.split("/")[1:]
        for depth, part in enumerate(parts):
            assert re.fullmatch(r"[\w.-]*|\{\w+\+?}", part, re.ASCII)
            if part.startswith("{"):
                variables[*parts[:depth]].add(part)
    # It allows one variable among siblings.
    assert {len(names) for names in variables.values()} == {1}
    assert len({route.resource for route in TEMPLATE.routes}) == len(TEMPLATE.routes)


STACK = Stack()
JOB_RUNNERS = {"admin", "maintenance"}


@pytest.mark.parametrize(
    ("access", "functions"),
    [
        (STACK.build_domain_access("POST", f"{PREFIX_PATH}-write-keys/_bulk"), {"admin"}),
        (STACK.build_domain_access("PUT", f"{PREFIX_PATH}-keys/_doc/forged"), set()),
        (STACK.build_domain_access("PUT", f"{PREFIX_PATH}-write-keys/_doc/forged"), set()),
        (STACK.build_domain_access("PUT", f"{PREFIX_PATH}-write-keys/_doc/settings-version"), JOB_RUNNERS),
        (STACK.build_domain_access("POST", f"{PREFIX_PATH}-keys/_bulk"), set()),
        (STACK.build_domain_access("POST", f"{PREFIX_PATH}-keys/_delete_by_query"), JOB_RUNNERS),
        (STACK.build_domain_access("DELETE", f"{PREFIX_PATH}-messages-acme"), JOB_RUNNERS),
        (STACK.build_domain_access("PUT", f"{PREFIX_PATH}-messages-acme"), {"conversations", "legacy", "migration"}),
        *(
            (STACK.build_domain_access("DELETE", f"{PREFIX_PATH}-{index}"), set())
            for index in ("audit", "keys", "jobs", "*")
        ),
        (STACK.build_domain_access("POST", f"{PREFIX_PATH}-audit/_delete_by_query"), set()),
        (STACK.build_domain_access("DELETE", f"{PREFIX_PATH}-conversations-acme,{PREFIX}-messages-acme"), JOB_RUNNERS),
        (
            STACK.build_domain_access("DELETE", f"{PREFIX_PATH}-conversations-audit,{PREFIX}-messages-audit"),
            JOB_RUNNERS,
        ),
        (STACK.build_domain_access("DELETE", f"{PREFIX_PATH}-conversations-acme,{PREFIX}-messages-acme,logs"), set()),
        *(
            (STACK.build_domain_access(method, f"{PREFIX_PATH}-{first_index}{rest_of_list}{operation}"), set())
            for method, first_index, operation in [
                ("DELETE", "messages-acme", ""),
                ("POST", "messages-acme", "/_delete_by_query"),
                ("POST", "write-messages-acme", "/_bulk"),
                ("PUT", "messages-acme", "/_settings"),
            ]
            for rest_of_list in (f",{PREFIX}-audit", f",{PREFIX}-keys", f",{PREFIX}-write-audit", ",*it", "%2Clogs")
        ),
        (STACK.build_domain_access("PUT", f"{PREFIX_PATH}-audit/_alias/{PREFIX}-messages-acme"), set()),
        (STACK.build_domain_access("POST", "/logs/_search"), {"migration"}),
        (STACK.build_domain_access("POST", "/.plugins-ml-memory-meta/_bulk"), set()),
        (STACK.build_domain_access("DELETE", "/_plugins/_ml/memory/some-id"), set()),
        *(
            (STACK.build_domain_access("POST", f"/{path}"), set())
            for path in ("_bulk", "_search", "_reindex", "_aliases")
        ),
        (STACK.build_domain_access("PUT", "/_cluster/settings"), set()),
        (Access("es:DeleteDomain", STACK.domain_arn), set()),
        (STACK.build_parameter_access("PutParameter", "/threadkeep/threadkeep/cluster/redact_profile"), {"admin"}),
        (STACK.build_parameter_access("DeleteParameters", "/threadkeep/threadkeep/cluster/redact_profile"), set()),
        (STACK.build_parameter_access("GetParameters", "/threadkeep/threadkeep-2/cluster/redact_profile"), set()),
    ],
    ids=lambda value: f"{value.action} /{value.resource.partition('/')[2]}" if isinstance(value, Access) else "",
)
def test_dangerous_access_is_limited_to_the_functions_that_need_it(access, functions):
    assert {function for function in TEMPLATE.functions if STACK.is_allowed(function, access)} == functions


@pytest.mark.parametrize("function", TEMPLATE.functions)
def test_every_function_that_handles_data_has_the_denials(function):
    assert "DenyPolicy" in STACK.get_policies(function)


def test_the_domain_has_only_advanced_options_that_an_update_accepts():
    # CreateDomain accepts override_main_response_version, but UpdateDomainConfig rejects it.
    assert STACK.resources["Domain"]["AdvancedOptions"].keys() == {"rest.action.multi.allow_explicit_index"}


def test_the_response_to_a_crash_says_that_the_request_may_have_been_applied():
    assert b"may have been applied" in TEMPLATE.gateway_responses["INTEGRATION_FAILURE"].body


def test_the_migration_reads_only_the_domain_that_it_is_given():
    stack = Stack(**PARAMETER_SETS["everything, at its longest"])
    assert stack.is_allowed(
        "migration", Access("es:ESHttpPost", "arn:aws:es:us-east-1:123456789012:domain/old/m/_search")
    )
    assert not stack.is_allowed("migration", stack.build_domain_access("POST", "/m/_search"))
