"""A CloudFormation custom resource that turns off Query Insights on a domain that the stack creates."""

import json
import logging
import os
from typing import Any

import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.session import Session

_METRICS = ("latency", "cpu", "memory")
# The first API exists from OpenSearch 3.5. A managed domain accepts only some paths and settings, by version.
_BODIES_BY_PATH = {
    "/_insights/settings": {metric: {"enabled": False} for metric in _METRICS},
    "/_cluster/settings": {
        "persistent": {f"search.insights.top_queries.{metric}.enabled": False for metric in _METRICS}
    },
}
# A new role is denied until its policy has propagated. The backoff adds up to a minute.
_RETRY = urllib3.Retry(5, backoff_factor=2, status_forcelist=[403, 429, 500, 502, 503, 504], raise_on_status=False)
_TIMEOUT_SECONDS = 15

logger = logging.getLogger(__name__)


def handler(event: dict[str, Any], context: object) -> None:
    result = {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    result |= {"PhysicalResourceId": "query-insights", "Status": "SUCCESS"}
    try:
        if event["RequestType"] != "Delete":
            _disable_query_insights(event["ResourceProperties"]["DomainUrl"])
    except Exception as error:  # CloudFormation waits for a result, whatever the failure.
        result |= {"Status": "FAILED", "Reason": f"Could not turn off Query Insights: {error}"}
    urllib3.request("PUT", event["ResponseURL"], body=json.dumps(result), retries=_RETRY, timeout=_TIMEOUT_SECONDS)


def _disable_query_insights(domain_url: str) -> None:
    """A domain that rejects both requests does not fail the deployment; `threadkeep doctor` reports its state."""
    signer = SigV4Auth(Session().get_credentials(), "es", os.environ["AWS_REGION"])  # type: ignore[arg-type]
    for path, settings in _BODIES_BY_PATH.items():
        url, body = domain_url + path, json.dumps(settings).encode()
        request = AWSRequest("PUT", url, {"Content-Type": "application/json"}, body)
        signer.add_auth(request)
        headers = dict(request.headers.items())
        response = urllib3.request("PUT", url, body=body, headers=headers, retries=_RETRY, timeout=_TIMEOUT_SECONDS)
        if response.status == 200:
            return
        if response.status == 429 or response.status >= 500:
            raise RuntimeError(f"PUT {path} returned status {response.status}")
        logger.warning("The domain rejected PUT %s with status %d: %r", path, response.status, response.data)
