"""The HTTP layer, with routes of its own."""

import base64

import pytest

from threadkeep.server.api.response import Response
from threadkeep.server.api.router import Router
from threadkeep.server.bootstrap import create_api_handler
from threadkeep.server.domain.caller import Caller
from threadkeep.server.errors import NotFoundError

HTML_HEADERS = {"Content-Type": "text/html; charset=utf-8"}
PNG_BYTES = b"\x89PNG\r\n\x1a\n\xff"


@pytest.fixture
def get(environment):
    api, pages = (
        Router(),
        Router({"X-Frame-Options": "DENY"}, lambda e: Response(b"<p>Gone</p>", e.status, HTML_HEADERS)),
    )

    @pages.get("/pages/{name}", None)
    def get_page(name: str):
        if name == "missing":
            raise NotFoundError("no such page")
        return Response(f"<h1>{name}</h1>".encode(), 201, HTML_HEADERS)

    @api.get("/images/{size}", None)
    def get_image(size: str):
        return Response(PNG_BYTES * int(size), headers={"Content-Type": "image/png", "Cache-Control": "max-age=60"})

    api.include_router(pages)
    return lambda path: create_api_handler(api)({"resource": path, "httpMethod": "GET"}, None)


def test_html_is_sent_as_text_with_its_status_and_the_headers_of_its_router(get):
    result = get("/pages/caf%C3%A9")
    assert (result["statusCode"], result["body"], result["isBase64Encoded"]) == (201, "<h1>café</h1>", False)
    assert result["headers"].items() >= {**HTML_HEADERS, "X-Frame-Options": "DENY", "Cache-Control": "no-store"}.items()


def test_bytes_are_sent_in_base64(get):
    result = get("/images/1")
    assert result["isBase64Encoded"] and base64.b64decode(result["body"]) == PNG_BYTES
    assert result["headers"]["Cache-Control"] == "max-age=60" and "X-Frame-Options" not in result["headers"]


def test_bytes_that_exceed_the_limit_once_encoded_are_rejected(get):
    assert get("/images/600000")["statusCode"] == 413


def test_an_error_is_rendered_by_the_router_of_its_route(get):
    assert (get("/pages/missing")["statusCode"], get("/pages/missing")["body"]) == (404, "<p>Gone</p>")
    assert "no_handler_found_exception" in get("/nothing")["body"]


def test_a_parameter_that_no_request_could_supply_fails_at_registration():
    def misspelled(conversaton_id: str): ...

    def needs_credentials(caller: Caller): ...

    for function, name in ((misspelled, "conversaton_id"), (needs_credentials, "caller")):
        with pytest.raises(TypeError, match=f"unknown parameters \\['{name}'\\]"):
            Router().get("/conversations/{conversation_id}", None)(function)
