"""Maps typed documents to their stored keys and back. A stored key or value, once released, never changes."""
