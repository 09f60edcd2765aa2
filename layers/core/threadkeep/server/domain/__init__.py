"""Typed documents and their state transitions. Nothing here performs I/O."""
