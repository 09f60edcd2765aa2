"""Imports JSON Lines chats idempotently."""
