"""Whether redacted content could have come from a request, when the policies that it passed through are unknown."""

import re
from typing import Any

from threadkeep.server.domain.content import Content, parse_content
from threadkeep.server.redaction.detectors.registry import DETECTORS
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.redaction.profiles import PROFILES

_BUILT_IN_ENTITIES = "|".join(sorted({detector.entity for detector in DETECTORS}))
# Inside JSON text, a redacted number gains quotes, and a redacted key may be numbered.
_CUSTOM_PLACEHOLDER = re.compile(rf'"?<(?!(?:{_BUILT_IN_ENTITIES})(?:_[0-9]+)?>)[A-Z][A-Z0-9_]*>"?')


def could_redact_to(sent: Content, visible: Content, policy: RedactionPolicy) -> bool:
    """Whether `sent` becomes `visible` under `policy` together with any profile and any custom patterns.

    The result depends only on what is returned to a reader, so it confirms no guess at a value that was removed.
    """
    expected = parse_content(visible)
    candidates = (RedactionPolicy(policy.profiles | {profile}, policy.patterns) for profile in PROFILES)
    distinct = {candidate.hash: candidate for candidate in candidates}.values()
    return any(_match_json(parse_content(candidate.redact_content(sent)), expected) for candidate in distinct)


def _match_json(value: Any, expected: Any) -> bool:
    """Equality, except that the placeholder of a custom pattern matches any text."""
    if value == expected:
        return True
    if isinstance(expected, str):
        return isinstance(value, str | int | float) and _match_text(str(value), expected)
    if not (isinstance(expected, list | dict) and isinstance(value, type(expected)) and len(value) == len(expected)):
        return False
    if isinstance(expected, list):
        return all(map(_match_json, value, expected, strict=True))
    # A redacted key cannot be looked up, but redaction keeps the order of keys.
    unmatched = iter([[key, member] for key, member in dict(value).items() if key not in expected])
    return all(
        _match_json(value[key], member) if key in value else _match_json(next(unmatched), [key, member])
        for key, member in expected.items()
    )


def _match_text(text: str, expected: str) -> bool:
    first, *others = _CUSTOM_PLACEHOLDER.split(expected)
    if not others or not text.startswith(first):
        return False
    position = len(first)
    for piece in others[:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.endswith(others[-1], position)
