"""The garbage collector's setting. An API function applies it before its other imports, so this has none of its own."""

import gc


def raise_collection_threshold() -> None:
    """Imports and pages allocate many objects and almost no cycles, so frequent collections only cost time."""
    gc.set_threshold(100_000)
