"""Runs before the imports of `app`."""

from threadkeep.server.garbage_collection import raise_collection_threshold

raise_collection_threshold()
