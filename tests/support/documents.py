"""Checks and conversions of an org's raw documents."""

_COPIED_KEYS = ("input", "response", "content", "additional_info", "role", "edits", "retracted_time", "destroyed_time")


def assert_reconciled(documents):
    """No head has unfinished work, and every message in a tail equals its document in the messages index."""
    by_key = {document["key"]: document for document in documents}
    for head in documents:
        tail = head.get("pending") or []
        assert head.get("todo", []) == (["tail"] if tail else []), head
        assert not (head.get("sweeps") or head.get("graves")), head
        for copy in tail:
            indexed = by_key[copy["key"]]
            assert [copy.get(key) for key in _COPIED_KEYS] == [indexed.get(key) for key in _COPIED_KEYS], (
                copy,
                indexed,
            )


def convert_heads_to_format_1(org, query):
    """Removes what format 2 added to the matching heads."""
    opensearch, index = org.api.opensearch, f"{org.api.prefix}-conversations-{org.name}"
    for head in org.api.read_documents(index, {"bool": {"filter": [query, {"term": {"kind": "conversation"}}]}}):
        # A format 1 writer would have indexed the metadata and flushed what it acknowledged.
        if "outbox" in head and not head["outbox"]["deferred"] and "metadata" not in head["todo"]:
            converted = {key: value for key, value in head.items() if key not in ("format", "outbox", "pending_since")}
            converted["pending"] = head["pending"][head["outbox"]["tail"] :]
            converted["todo"] = [task for task in head["todo"] if task != "tail"]
            opensearch.put(f"/{index}/_doc/{head['key']}", json=converted).raise_for_status()
