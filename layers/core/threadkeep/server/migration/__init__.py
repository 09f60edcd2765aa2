"""Copies ML Commons memories into the store, in repeated passes. docs/migrating.md describes it."""
