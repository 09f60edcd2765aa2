"""Shows what redaction would do to some texts, and stores nothing."""

import time
from typing import TYPE_CHECKING

import orjson

from threadkeep.models.admin import DryRun, RedactedText
from threadkeep.server.deadlines import get_remaining_seconds
from threadkeep.server.domain.caller import Caller
from threadkeep.server.errors import TooLargeError
from threadkeep.server.redaction.policy import RedactionPolicy
from threadkeep.server.services.context import Application

if TYPE_CHECKING:
    from threadkeep.server.redaction.redactor import Redactor

# Up to this, even text that consists only of sensitive values gets its response within seconds.
_MAX_UNSAMPLED_LENGTH = 256 << 10
_SAMPLE_COUNT, _SAMPLE_LENGTH = 32, 1024
# Lambda's limit is 6 MiB once quotes are escaped. The margin is for the error of the estimate.
_MAX_ESTIMATED_BYTES = 5 << 20


def run_dry_run(application: Application, caller: Caller, request: DryRun) -> list[RedactedText]:
    policy = application.settings_provider.get_settings(caller.org).policy
    redactor = (RedactionPolicy(frozenset({request.profile}), policy.patterns) if request.profile else policy).redactor
    if sum(map(len, request.texts)) > _MAX_UNSAMPLED_LENGTH:
        _check_cost(redactor, "\n".join(request.texts))
    return [_redact_text(redactor, text) for text in request.texts]


def _redact_text(redactor: Redactor, text: str) -> RedactedText:
    redacted, spans = redactor.redact_with_spans(text)
    return {
        "text": redacted,
        "spans": [{"start": span.start, "end": span.end, "entity": span.entity} for span in spans],
    }


def _check_cost(redactor: Redactor, text: str) -> None:
    """Reject the request now if evenly spaced samples show that the response would be too large or too late."""
    samples = [text[start : start + _SAMPLE_LENGTH] for start in range(0, len(text), len(text) // _SAMPLE_COUNT)]
    # The first pass loads the word lists.
    sample_bytes = len(orjson.dumps([_redact_text(redactor, sample) for sample in samples]))
    started_at = time.monotonic()
    for sample in samples:
        redactor.find_spans(sample)
    scale = len(text) / sum(map(len, samples))
    if sample_bytes * scale > _MAX_ESTIMATED_BYTES or (time.monotonic() - started_at) * scale > get_remaining_seconds():
        raise TooLargeError("texts: too many sensitive values for one response: send less text in each request")
