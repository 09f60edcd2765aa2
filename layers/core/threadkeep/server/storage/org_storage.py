"""The two indices of one org, and the objects that operate on them."""

from threadkeep.server.domain.hashing import OrgToken
from threadkeep.server.infrastructure.cache import TtlCache
from threadkeep.server.infrastructure.opensearch import OpenSearchClient
from threadkeep.server.infrastructure.rate_limiter import RateLimiter
from threadkeep.server.storage.conversation_search import ConversationSearch
from threadkeep.server.storage.conversation_store import ConversationStore
from threadkeep.server.storage.erasure_locks import ErasureLockRepository
from threadkeep.server.storage.head_repository import HeadRepository
from threadkeep.server.storage.index import Index
from threadkeep.server.storage.message_reader import MessageReader
from threadkeep.server.storage.message_updater import MessageUpdater
from threadkeep.server.storage.outbox_flusher import OutboxFlusher
from threadkeep.server.storage.policy_updater import PolicyUpdater
from threadkeep.server.storage.reconciliation import Reconciler
from threadkeep.server.storage.schema import build_conversation_properties, build_message_properties, define_index
from threadkeep.server.storage.schema_manager import SchemaManager


class OrgStorage:
    def __init__(
        self,
        client: OpenSearchClient,
        schema: SchemaManager,
        flushed_commits: TtlCache[bool],
        index_prefix: str,
        org_token: OrgToken,
        deferrals_per_minute: int,
    ) -> None:
        self._client, self._schema = client, schema
        # Messages first, so that no commit is accepted whose outbox could not be flushed.
        self._group = (
            define_index(index_prefix, f"messages-{org_token}", build_message_properties),
            define_index(index_prefix, f"conversations-{org_token}", build_conversation_properties),
        )
        messages, conversations = (Index(client, schema, definition, self._group) for definition in self._group)
        heads, updater = HeadRepository(conversations), MessageUpdater(messages)
        flusher = OutboxFlusher(heads, messages, flushed_commits)
        reconciler = Reconciler(heads, messages, flusher, updater)
        self.messages = MessageReader(messages, heads, flusher)
        self.policy_updater = PolicyUpdater(heads, messages, flusher, self.messages, updater, reconciler)
        self.conversations = ConversationStore(
            heads,
            messages,
            flusher,
            self.messages,
            reconciler,
            self.policy_updater,
            RateLimiter(deferrals_per_minute, 60),
        )
        self.search = ConversationSearch(heads, messages, flusher, reconciler, self.policy_updater)
        self.erasure_locks = ErasureLockRepository(conversations)

    def create_indices(self) -> None:
        self._schema.create_indices(self._group)

    def delete_indices(self) -> None:
        # In one call, so that no crash leaves messages to be found without their conversations.
        names = ",".join(index.name for index in reversed(self._group))
        self._client.request("DELETE", f"/{names}", ignore_unavailable="true")
        self._schema.invalidate_cache(self._group)
