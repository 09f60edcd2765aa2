"""The functions as processes, with the template's variables and their own credentials, behind recording proxies."""

import json
import re
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from botocore.credentials import Credentials

from tests.deployment.stack import TEMPLATE, Stack
from tests.deployment.tls import HttpsProxy, write_certificate
from tests.support.api import Api
from tests.support.namespace import create_namespace
from threadkeep.local.environment import build_function_environment
from threadkeep.local.gateway import Gateway
from threadkeep.local.workers import PYTHON, WorkerPool


def build_credentials(function):
    return Credentials(function, f"secret/of+{function}", f"token/of+{function}==")


def get_sender(call):
    """The function whose access key signed it."""
    return re.search(r"Credential=(\w+)/", call.headers["authorization"])[1]


class Deployment(ExitStack):
    """Runs the source tree, or with `artifacts`, only the built code."""

    def __init__(self, directory, opensearch_url, ssm_url, artifacts=None):
        super().__init__()
        self._directory, self._artifacts = directory, artifacts
        self.opensearch_url, self.ssm_url = opensearch_url, ssm_url

    def start(self):
        self._namespace = namespace = self.enter_context(create_namespace(self.opensearch_url))
        self.name = namespace["THREADKEEP_SETTINGS_PATH"].removeprefix("/threadkeep/")
        self.prefix = namespace["THREADKEEP_INDEX_PREFIX"]
        self.password_parameter = f"/legacy/{self.name}"
        self.stack = Stack(self.name, IndexPrefix=self.prefix, LegacyCredentialsParameter=self.password_parameter)
        self._certificate = write_certificate(self._directory / "certificate.pem")
        self.opensearch = self.enter_context(HttpsProxy(self.opensearch_url, self._certificate))
        self.ssm = self.enter_context(HttpsProxy(self.ssm_url, self._certificate))
        self._pool_stack = self.enter_context(ExitStack())
        self.restart_functions()
        self.gateway = Gateway(TEMPLATE, self._invoke)
        self.api = Api(self.gateway, namespace | {"THREADKEEP_OPENSEARCH_URL": self.opensearch_url})
        return self

    def restart_functions(self):
        """Afterwards, no function has anything cached."""
        self._pool_stack.close()
        signing = {"THREADKEEP_LEGACY_CREDENTIALS_PARAMETER": ""}
        self._pools = {
            name: self._pool_stack.enter_context(self._create_pool(name, signing)) for name in TEMPLATE.functions
        }

    @contextmanager
    def use_password_migration(self):
        """IAM does not apply to these calls to the source, so they bypass the proxy."""
        signing = self._pools["migration"]
        with self._create_pool("migration", {"THREADKEEP_LEGACY_URL": self.opensearch_url}) as self._pools["migration"]:
            yield
        self._pools["migration"] = signing

    def list_requested_accesses(self):
        """Return the pairs of a function and an access that IAM would have evaluated."""
        requested = set()
        for call in self.opensearch.calls:
            # AWS does not say whether it evaluates a list of indices whole or by name, so both must pass.
            first, slash, rest = call.path[1:].partition("/")
            paths = {call.path, *(f"/{index}{slash}{rest}" for index in first.split(","))}
            requested |= {(get_sender(call), self.stack.build_domain_access(call.method, path)) for path in paths}
        for call in self.ssm.calls:
            operation, body = call.headers["x-amz-target"].removeprefix("AmazonSSM."), json.loads(call.body)
            names = body.get("Names") or [body["Name"]]
            requested |= {(get_sender(call), self.stack.build_parameter_access(operation, name)) for name in names}
        return requested

    def _create_pool(self, function, overrides):
        key, secret, token, *_ = build_credentials(function).get_frozen_credentials()
        variables = (
            build_function_environment(self.opensearch.url, self.ssm.url)
            | self.stack.get_environment(function)
            | overrides
        )
        variables |= {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": token}
        variables |= dict.fromkeys(("SSL_CERT_FILE", "AWS_CA_BUNDLE"), str(self._certificate))
        variables["THREADKEEP_OPENSEARCH_URL"] = self.opensearch.url
        variables["THREADKEEP_CACHE_SECONDS"] = self._namespace["THREADKEEP_CACHE_SECONDS"]
        if self._artifacts:
            variables |= self._artifacts.environment
        return WorkerPool(
            variables, self._directory / "logs", python=self._artifacts.python if self._artifacts else PYTHON
        )

    def _invoke(self, function, payload):
        code = self._artifacts.get_code_directory(function.name) if self._artifacts else function.code
        return self._pools[function.name](replace(function, code=code), payload)
