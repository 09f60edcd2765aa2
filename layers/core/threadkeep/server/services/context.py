"""What services are given: the deployment's dependencies, and the identity and scope of one request."""

from typing import TYPE_CHECKING, NamedTuple, Unpack

from threadkeep.server.auth.api_keys import ApiKeyVerifier
from threadkeep.server.auth.authorization import RequestedScope, authorize_scope
from threadkeep.server.config import Config
from threadkeep.server.domain.caller import Caller
from threadkeep.server.domain.roles import Action
from threadkeep.server.domain.scope import Scope
from threadkeep.server.infrastructure.ssm import ParameterStoreClient
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.settings.provider import Settings, SettingsProvider
from threadkeep.server.settings.repository import SettingsRepository
from threadkeep.server.storage.org_storage import OrgStorage
from threadkeep.server.storage.repositories import Repositories

if TYPE_CHECKING:
    from threadkeep.server.services.job_runner import JobRunner


class Application(NamedTuple):
    """`bootstrap` builds one for each function instance."""

    config: Config
    repositories: Repositories
    parameter_store: ParameterStoreClient
    settings_repository: SettingsRepository
    settings_provider: SettingsProvider
    api_key_verifier: ApiKeyVerifier

    @property
    def job_runner(self) -> JobRunner:
        # Most requests run no job, so its modules stay out of the cold start.
        from threadkeep.server.services.job_runner import JobRunner

        return JobRunner(self.repositories.jobs)


class RequestContext(NamedTuple):
    application: Application
    caller: Caller
    action: Action
    scope: Scope
    settings: Settings
    storage: OrgStorage
    """That of the scope's org."""

    @property
    def policy(self) -> RedactionPolicy:
        return self.settings.policy

    @property
    def reads_unmasked(self) -> bool:
        """Whether the caller is exempt from a policy that is active."""
        return self.policy.is_active and self.settings.is_exempt(self.caller)


def create_context(
    application: Application, caller: Caller, action: Action, **requested: Unpack[RequestedScope]
) -> RequestContext:
    """Raises `ForbiddenError` unless `caller` may apply `action` to what it requests."""
    scope = authorize_scope(caller, action, **requested)
    settings = application.settings_provider.get_settings(scope.org)
    return RequestContext(application, caller, action, scope, settings, application.repositories.open_org(scope.org))
