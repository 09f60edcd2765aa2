"""The calls that the functions really make, evaluated as AWS would evaluate them.

A call that the template's policies do not allow fails here, and so does a grant that no call uses.
"""

import json
import re
from collections import defaultdict
from dataclasses import replace

from tests.deployment.deployment import build_credentials, get_sender
from tests.deployment.signatures import is_signed
from tests.deployment.stack import TEMPLATE, list_accesses

# From "Supported operations in Amazon OpenSearch Service", for 2.19 and later: those that a store could have a use for.
SUPPORTED_PATHS = re.compile(
    r"""/[^_/][^/]*(?!.*/_close)(/.*)?
    | /_(aliases|bulk|count|delete_by_query|mget|msearch|refresh|reindex|search|tasks|update_by_query)(/.*)?
    | /_cat/(?!nodeattrs).* | /_cluster/(health|settings|state/blocks|stats) | /_nodes(/.*)? | /_plugins/_ml/.*""",
    re.VERBOSE,
)


def is_signed_by_sender(call, service):
    return is_signed(call, service, build_credentials(get_sender(call)))


def test_every_event_succeeds(deployment):
    for name, result in deployment.results.items():
        assert result and result.get("statusCode", 200) == 200, (name, result)
        assert json.loads(result.get("body", "{}")) != {"found": False}, name


def test_every_request_is_signed_as_botocore_would_sign_it(deployment):
    assert {get_sender(call) for call in deployment.opensearch.calls} == TEMPLATE.functions.keys()
    assert [call for call in deployment.opensearch.calls if not is_signed_by_sender(call, "es")] == []
    assert deployment.ssm.calls
    assert [call for call in deployment.ssm.calls if not is_signed_by_sender(call, "ssm")] == []


def test_an_altered_request_fails_the_signature_check(deployment):
    call = next(call for call in deployment.opensearch.calls if call.body and "?" in call.target)
    assert not is_signed_by_sender(call, "ssm")
    for change in ({"method": "DELETE"}, {"target": f"/x{call.target}"}, {"target": call.path}, {"body": b"{}"}):
        assert not is_signed_by_sender(replace(call, **change), "es"), change


def test_each_role_allows_every_call_of_its_function(deployment):
    assert sorted(pair for pair in deployment.list_requested_accesses() if not deployment.stack.is_allowed(*pair)) == []


def test_every_grant_is_used_and_every_holder_of_a_policy_uses_it(deployment):
    granted, used, accesses = defaultdict(set), defaultdict(set), deployment.list_requested_accesses()
    for function in TEMPLATE.functions:
        function_accesses = [access for sender, access in accesses if sender == function]
        for name, document in deployment.stack.get_policies(function).items():
            # Lambda itself writes the logs.
            grants = {grant for grant in list_accesses(document) if not grant.action.startswith("logs:")}
            needed = {grant for grant in grants if any(map(grant.covers, function_accesses))}
            assert needed or not grants, f"{function} has no use for {name}"
            granted[name] |= grants
            used[name] |= needed
    assert {name: unused for name in granted if (unused := granted[name] - used[name])} == {}


def test_every_opensearch_call_is_one_that_the_managed_service_supports(deployment):
    assert {call.path for call in deployment.opensearch.calls if not SUPPORTED_PATHS.fullmatch(call.path)} == set()
    # It accepts few cluster settings, and its smallest instances reject a larger request.
    assert {call.method for call in deployment.opensearch.calls if call.path == "/_cluster/settings"} <= {"GET"}
    assert max(len(call.body) for call in deployment.opensearch.calls) < 10 << 20


def test_no_body_names_an_index_since_a_created_domain_rejects_that(deployment):
    assert deployment.stack.resources["Domain"]["AdvancedOptions"]["rest.action.multi.allow_explicit_index"] == "false"
    for call in deployment.opensearch.calls:
        if call.path.endswith(("/_bulk", "/_mget", "/_msearch")):
            assert not re.search(rb'"_index":|^\{"index":\s*["\[]', call.body, re.MULTILINE), call
