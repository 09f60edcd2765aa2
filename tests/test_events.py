import importlib
import json

import pytest

from tests.support.events import EVENT_PATHS, get_event_name, prepare_org, render_event
from threadkeep.server.api.request import Request


@pytest.fixture(scope="module")
def prepared_org(api):
    org = api.create_org()
    return org, prepare_org(org)


@pytest.mark.parametrize("path", EVENT_PATHS, ids=get_event_name)
def test_each_event_succeeds(gateway, prepared_org, path):
    event = render_event(path, *prepared_org)
    result = gateway.invoke(path.parent.name, event)
    if "resource" in event:
        route, parameters = gateway.template.match_route(event["path"])
        assert (route.function.name, route.resource) == (path.parent.name, event["resource"])
        assert parameters == (event["pathParameters"] or {})
        assert result["statusCode"] == 200 and json.loads(result["body"]) != {"found": False}, result["body"]
    else:
        assert isinstance(result, dict) and result


@pytest.mark.parametrize("function", ["conversations", "messages", "search", "legacy", "admin"])
def test_each_route_has_an_event(function):
    events = [json.loads(path.read_text()) for path in EVENT_PATHS if path.parent.name == function]
    requests = [Request(event) for event in events if "resource" in event]
    for route in importlib.import_module(f"functions.{function}.app").router.routes:
        assert any(
            request.method == route.method and route.match_path(request.segments) is not None for request in requests
        ), route.path
