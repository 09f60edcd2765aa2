"""Secrets that are detected by their format."""

from threadkeep.server.redaction.detector import Detector, Offsets
from threadkeep.server.redaction.profiles import EntityGroup

# Prefix, then the body with its minimum length.
_VENDOR_KEYS = (
    (r"sk-", r"[\w-]{20,}"),  # OpenAI, Anthropic
    (r"(?:[sr]k_(?:live|test)|whsec)_", r"\w{10,}"),  # Stripe
    (r"(?:gh[pousr]|github_pat)_", r"\w{20,}"),
    (r"gl(?:pat|ptt|rt|dt)-", r"[\w-]{20,}"),
    (r"(?:xox[abeprs]|xapp)-", r"[\w-]{10,}"),  # Slack
    (r"(?:AIza|GOCSPX-)", r"[\w-]{24,}"),  # Google
    (r"ya29\.", r"[\w-]{20,}(?:\.[\w-]+)*"),
    (r"SG\.", r"[\w-]{16,}\.[\w-]{16,}"),  # SendGrid
    (r"(?:hf|npm|gsk|r8|ntn|lin_api|dckr_pat|do[opr]_v1|shp(?:at|ca|pa|ss)|sbp|pcsk|lsv2)_", r"[\w-]{24,}"),
    (r"(?:pypi|xai|pplx|tvly|sq0atp|sq0csp|xkeysib|PMAK|AGE-SECRET-KEY)-", r"[\w-]{22,}"),
    (r"hv[sb]\.", r"[\w-]{24,}"),  # Vault
    (r"ATATT3", r"[\w=-]{24,}"),  # Atlassian
    (r"(?:dapi|SK)[0-9a-f]{4}", r"[0-9a-f]{28}\b"),  # Databricks, Twilio
)
_PRIVATE_KEY_HEADER = r"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"


def _check_randomness(text: str, start: int, end: int) -> Offsets | None:
    """A prefix also starts names such as `sk-learn-compatible-estimator` and `npm_config_registry_override`."""
    body = text[start + 3 : end].replace("-", "_").split("_")
    is_random = any(
        len(part) >= 10 and not (part.isalpha() and (part.islower() or part.istitle())) for part in body
    ) or any(len(part) >= 20 and len(set(part)) > 1 for part in body)
    return (start, end) if is_random else None


def _check_private_key(text: str, start: int, end: int) -> Offsets | None:
    """A header with no key under it is only a mention of a key."""
    return (start, end) if text[start:end].partition("KEY")[2].removeprefix(" BLOCK").strip("- ") else None


DETECTORS = (
    Detector(
        "PRIVATE_KEY",
        EntityGroup.SECRETS,
        # The END line may be missing, and the lines may be quoted, commented or joined by spaces.
        _PRIVATE_KEY_HEADER
        + r"""(?:[\s"'+,>#*\\]*(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n]{0,80}|[A-Za-z0-9+/=]{16,}))*"""
        + r"""(?:[\s"'+,>#*\\]*(?:[A-Za-z0-9+/=.]+[\s"'+,>#*\\]*){0,40}?-{4,5} ?END [A-Z0-9 ]*-{4,5}"""
        + r"|\s+[A-Za-z0-9+/]*=+|\n(?:[A-Za-z0-9+/]{4})+(?m:$))?",
        (
            "«-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA7bq98s1\nQw==\n-----END RSA PRIVATE KEY-----» is mine",
            "«-----BEGIN PRIVATE KEY-----\r\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\r\nBKcw9Q==»\n\nWhy does it fail?",
            "The file starts with -----BEGIN PRIVATE KEY----- and is 2 KB long.",
        ),
        _check_private_key,
        prefilter="PRIVATE KEY",
    ),
    Detector(
        "AWS_ACCESS_KEY",
        EntityGroup.SECRETS,
        r"(?:\b|_)((?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{16})\b",
        ("use «AKIAIOSFODNN7EXAMPLE» here", "ASIAN markets"),
        prefilter="(?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{4}",
    ),
    Detector(
        "AWS_SECRET_KEY",
        EntityGroup.SECRETS,
        r"(?:AKIA|ASIA)[0-9A-Z]{16}[^\x00]{1,40}?\b([A-Za-z0-9+/]{40})(?:[^\w+/]|$)",
        ("«AKIAIOSFODNN7EXAMPLE»,«wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»",),
        prefilter="(?:AKIA|ASIA)[0-9A-Z]{4}",
    ),
    Detector(
        "JWT",
        EntityGroup.SECRETS,
        r"\beyJ[\w-]{8,}\.[\w-]*(?:\.[\w-]+){1,3}|\beyJ[\w-]{8,}\.eyJ[\w-]+",
        ("got «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl».", "cursor eyJwYWdlIjoyfQ"),
        prefilter=r"\beyJ",
    ),
    Detector(
        "API_KEY",
        EntityGroup.SECRETS,
        r"\b(?:" + "|".join(prefix + body for prefix, body in _VENDOR_KEYS) + ")",
        (
            "try «sk-proj-Zx81kQ0pLm3nB7vC2aS9dF4g»",
            "«ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8» leaked",
            "«xoxb-" + "1234567890-aBcDeFgHiJkLmNoP»",
            "a sk-learn-compatible-estimator-class",
            "set npm_config_registry_override_value",
        ),
        _check_randomness,
        prefilter=r"\b(?:" + "|".join(prefix for prefix, _ in _VENDOR_KEYS) + ")",
    ),
    Detector(
        "API_KEY",
        EntityGroup.SECRETS,
        r"(?:hooks\.slack\.com/(?:services|workflows)/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot)"
        r"([\w/:-]{20,})",
        ("post to hooks.slack.com/services/«T0AB12CD3/B0EF45GH6/q7Lm2Zr9Xw4Tb8»",),
        prefilter=r"hooks\.slack|/api/webhooks/|telegram\.org",
    ),
)
