"""Threadkeep as the memory of the OpenAI Agents SDK. Needs the `agents` extra."""

from threadkeep.agents.session import ThreadkeepSession

__all__ = ["ThreadkeepSession"]
