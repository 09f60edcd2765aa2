"""template.yaml as CloudFormation would resolve it for some parameters, and IAM's evaluation of its policies."""

import re
from typing import NamedTuple

from threadkeep.local.environment import REGION
from threadkeep.local.proxy_events import ACCOUNT_ID
from threadkeep.local.template import Template

TEMPLATE = Template()
_NO_VALUE = object()


class Access(NamedTuple):
    """What a call requests or, with wildcards, what a statement allows or denies."""

    action: str
    resource: str

    def covers(self, requested):
        return all(_match_pattern(pattern, text) for pattern, text in zip(self, requested, strict=True))


def _match_pattern(pattern, text):
    wildcards = {"${*}": r"\*", "*": ".*", "?": "."}
    parts = re.split(r"(\$\{\*}|[*?])", pattern)
    return re.fullmatch("".join(wildcards.get(part, re.escape(part)) for part in parts), text)


def _to_list(value):
    return value if isinstance(value, list) else [value]


def list_accesses(document, effect="Allow"):
    return {
        Access(action, resource)
        for statement in document["Statement"]
        if statement["Effect"] == effect
        for action in _to_list(statement["Action"])
        for resource in _to_list(statement["Resource"])
    }


class Stack:
    """A reference to a resource that these parameters omit is a KeyError, as it would fail a deployment."""

    def __init__(self, name="threadkeep", **parameters):
        document = TEMPLATE.document
        assert parameters.keys() <= document["Parameters"].keys()
        self._values = {"AWS::StackName": name, "AWS::Region": REGION, "AWS::AccountId": ACCOUNT_ID}
        self._values |= {"AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com", "AWS::NoValue": _NO_VALUE}
        for parameter, definition in document["Parameters"].items():
            text = str(parameters.get(parameter, definition["Default"]))
            assert re.fullmatch(definition.get("AllowedPattern", ".*"), text), parameter
            self._values[parameter] = text.split(",") if definition["Type"] == "CommaDelimitedList" else text
        self._conditions = self._resolve(document["Conditions"])
        created = {
            logical_id: resource
            for logical_id, resource in document["Resources"].items()
            if "Condition" not in resource or self._conditions[resource["Condition"]]
        }
        self._values |= {logical_id: logical_id for logical_id in created}
        self.resources = {logical_id: self._resolve(resource["Properties"]) for logical_id, resource in created.items()}
        self.outputs = {key: self._resolve(output["Value"]) for key, output in document["Outputs"].items()}
        self._globals = self._resolve(document["Globals"]["Function"])
        self.domain_arn = f"arn:aws:es:{REGION}:{ACCOUNT_ID}:domain/{self.outputs['DomainName']}"

    def get_environment(self, function):
        variables = self._get_function(function).get("Environment", {}).get("Variables", {})
        return self._globals["Environment"]["Variables"] | variables

    def get_policies(self, function):
        """The documents that apply to a function, by the logical id of its role or of a managed policy."""
        role = self._get_function(function)["Role"].removesuffix(".Arn")
        (inline,) = self.resources[role]["Policies"]
        managed_names = self.resources[role].get("ManagedPolicyArns", [])
        managed = {name: self.resources[name]["PolicyDocument"] for name in managed_names}
        return {role: inline["PolicyDocument"], **managed}

    def is_allowed(self, function, requested):
        policies = self.get_policies(function).values()
        allowed, denied = (
            any(access.covers(requested) for policy in policies for access in list_accesses(policy, effect))
            for effect in ("Allow", "Deny")
        )
        return allowed and not denied

    def build_domain_access(self, method, path):
        return Access(f"es:ESHttp{method.title()}", self.domain_arn + path)

    def build_parameter_access(self, operation, name):
        return Access(f"ssm:{operation}", f"arn:aws:ssm:{REGION}:{ACCOUNT_ID}:parameter{name}")

    def _get_function(self, name):
        return self.resources[f"{name.title()}Function"]

    def _resolve(self, node):
        match node:
            case list():
                return [value for value in map(self._resolve, node) if value is not _NO_VALUE]
            case {"Ref": name}:
                return self._values[name]
            case {"Fn::GetAtt": attribute}:
                logical_id, _, name = attribute.partition(".")
                return f"{self._values[logical_id]}.{name}"
            case {"Fn::If": [condition, then, otherwise]}:
                return self._resolve(then if self._conditions[condition] else otherwise)
            case {"Fn::Equals": pair}:
                return len(set(self._resolve(pair))) == 1
            case {"Fn::Not": [operand]}:
                return not self._resolve(operand)
            case {"Fn::Join": [separator, items]}:
                return separator.join(self._resolve(items))
            case {"Fn::Split": [separator, text]}:
                return self._resolve(text).split(separator)
            case {"Fn::FindInMap": keys}:
                mapping, row, column = self._resolve(keys)
                return TEMPLATE.document["Mappings"][mapping][row][column]
            case {"Fn::Sub": argument}:
                text, variables = (argument, {}) if isinstance(argument, str) else argument
                return re.sub(r"\$\{(.+?)}", lambda match: self._substitute(match[1], variables), text)
            case dict():
                assert not any(key.startswith("Fn::") for key in node), node
                return {key: value for key, item in node.items() if (value := self._resolve(item)) is not _NO_VALUE}
        return node

    def _substitute(self, name, variables):
        if name.startswith("!"):
            return "${" + name[1:] + "}"
        return self._resolve(variables.get(name) or {"Fn::GetAtt" if "." in name else "Ref": name})
