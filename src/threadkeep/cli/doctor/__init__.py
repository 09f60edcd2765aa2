"""Checks a live deployment through its API alone, so that it also works for a domain inside a VPC."""
