"""Clients of OpenSearch and Parameter Store, caching and telemetry. Nothing here knows about conversations."""
