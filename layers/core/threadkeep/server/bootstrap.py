"""The composition root: the one module that constructs dependencies. A function instance does so once."""

from collections.abc import Callable
from functools import cache

from threadkeep.server.api.request import Event
from threadkeep.server.api.router import Router
from threadkeep.server.auth.api_keys import ApiKeyVerifier
from threadkeep.server.config import Config
from threadkeep.server.infrastructure.opensearch import OpenSearchClient
from threadkeep.server.infrastructure.sigv4 import SigV4Authorizer
from threadkeep.server.infrastructure.ssm import ParameterStoreClient
from threadkeep.server.infrastructure.transport import SignedTransport
from threadkeep.server.services.context import Application
from threadkeep.server.settings.provider import SettingsProvider
from threadkeep.server.settings.repository import SettingsRepository
from threadkeep.server.settings.version_cache import SettingsVersionCache
from threadkeep.server.storage.repositories import Repositories

# An index's format changes only with a deployment, and each document that is read has its own format checked.
_FORMAT_CACHE_SECONDS = 900


@cache
def get_application() -> Application:
    """For entry points only. Everything else is given what it needs."""
    config = Config.from_environment()
    opensearch = OpenSearchClient(SignedTransport(config.opensearch_url, SigV4Authorizer("es"), timeout=10))
    parameter_store = ParameterStoreClient(SignedTransport(config.ssm_url, SigV4Authorizer("ssm"), timeout=2))
    repositories = Repositories(opensearch, config.index_prefix, _FORMAT_CACHE_SECONDS, config.deferrals_per_minute)
    settings_repository = SettingsRepository(parameter_store, repositories.keys, config)
    settings_versions = SettingsVersionCache(repositories.keys, config.cache_seconds)
    return Application(
        config=config,
        repositories=repositories,
        parameter_store=parameter_store,
        settings_repository=settings_repository,
        settings_provider=SettingsProvider(settings_repository, settings_versions, config.cache_seconds),
        api_key_verifier=ApiKeyVerifier(settings_versions, config.cache_seconds),
    )


def create_api_handler(router: Router) -> Callable[[Event, object], Event]:
    """Return the Lambda handler that serves the routes of `router`."""
    return lambda event, lambda_context: router.handle_event(get_application(), event)
