"""Runs the stack on one machine: real handlers, real OpenSearch, moto for SSM."""
