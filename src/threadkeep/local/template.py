"""What the runner needs from template.yaml: functions, routes and gateway responses."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from threadkeep.local.proxy_events import Response

# Symbolic links into the checkout; a wheel holds copies.
TEMPLATE_PATH = Path(__file__).parent / "stack" / "template.yaml"

_SECONDS_PER_UNIT = {"minute": 60, "hour": 3600, "day": 86400}


@dataclass(frozen=True)
class Function:
    name: str
    handler: str
    code: Path
    timeout: float
    schedule_seconds: float | None = None


class Route:
    """One API resource. Every resource takes any method."""

    def __init__(self, resource: str, function: Function) -> None:
        self.resource = resource
        self.function = function
        segments = resource.rstrip("/").split("/")
        # Segment by segment, a literal takes precedence over {name}, and {name} over {name+}.
        self.precedence = [segment.startswith("{") + segment.endswith("+}") for segment in segments]
        self._pattern = re.compile("/".join(map(_build_segment_pattern, segments)) + "/?")

    def match(self, path: str) -> dict[str, str] | None:
        match = self._pattern.fullmatch(path)
        return match.groupdict() if match else None


def _build_segment_pattern(segment: str) -> str:
    if segment.endswith("+}"):
        return f"(?P<{segment[1:-2]}>.+?)"
    if segment.startswith("{"):
        return f"(?P<{segment[1:-1]}>[^/]+)"
    return re.escape(segment)


class Template:
    def __init__(self, path: Path = TEMPLATE_PATH) -> None:
        self.document = document = yaml.load(path.read_bytes(), _Loader)
        self.functions: dict[str, Function] = {}
        self.routes: list[Route] = []
        self.gateway_responses: dict[str, Response] = {}
        for resource in document["Resources"].values():
            if resource["Type"] == "AWS::Serverless::Function":
                self._add_function(document["Globals"]["Function"] | resource["Properties"], path.parent)
            elif resource["Type"] == "AWS::Serverless::Api":
                responses = resource["Properties"]["GatewayResponses"]
                self.gateway_responses = {
                    response_type: _parse_gateway_response(response) for response_type, response in responses.items()
                }
        self.routes.sort(key=lambda route: route.precedence)

    def match_route(self, path: str) -> tuple[Route, dict[str, str]] | None:
        """Return the resource that serves the percent-encoded `path`, with its parameters still encoded."""
        for route in self.routes:
            if (parameters := route.match(path)) is not None:
                return route, parameters
        return None

    def _add_function(self, properties: dict[str, Any], root: Path) -> None:
        events = [event["Properties"] for event in properties["Events"].values()]
        function = Function(
            name=properties["Handler"].partition(".")[0],
            handler=properties["Handler"],
            code=(root / properties["CodeUri"]).resolve(),
            timeout=properties["Timeout"],
            schedule_seconds=next(
                (_parse_rate_seconds(event["Schedule"]) for event in events if "Schedule" in event), None
            ),
        )
        self.functions[function.name] = function
        self.routes += [Route(event["Path"], function) for event in events if "Path" in event]


def _parse_rate_seconds(expression: str) -> int:
    count, unit = expression.removeprefix("rate(").removesuffix(")").split()
    return int(count) * _SECONDS_PER_UNIT[unit.removesuffix("s")]


def _parse_gateway_response(response: dict[str, Any]) -> Response:
    headers = response.get("ResponseParameters", {}).get("Headers", {})
    return Response(
        response["StatusCode"],
        [("Content-Type", "application/json"), *((name, value.strip("'")) for name, value in headers.items())],
        response["ResponseTemplates"]["application/json"].encode(),
    )


class _Loader(yaml.SafeLoader):
    """Reads CloudFormation's short forms, such as !Ref, into their long ones."""


def _construct_intrinsic(loader: yaml.SafeLoader, name: str, node: yaml.Node) -> dict[str, Any]:
    key = name if name in ("Ref", "Condition") else f"Fn::{name}"
    return {key: loader.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value}


_Loader.add_multi_constructor("!", _construct_intrinsic)
