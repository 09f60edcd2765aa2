"""Finds sensitive values in text and JSON, and replaces each with its entity name."""
