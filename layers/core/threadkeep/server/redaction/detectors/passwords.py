"""Secrets that are detected by the label before them."""

from threadkeep.server.redaction.detector import (
    PARENTHETICAL,
    START,
    Check,
    Detector,
    Offsets,
    build_labelled_detector,
    build_word_set,
    compile_pattern,
    get_words_after,
    get_words_before,
    is_field,
)
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.normalization import MASK
from threadkeep.server.redaction.profiles import EntityGroup

_PASSWORD = (
    r"(?:pass[ _-]?(?:words?|phrase|code)|passw(?:or)?[dt]|kennwort|contrasena|mot de passe|wachtwoord|parola?"
    rf"|{START}(?:pwd?|psw|pass|senha|psk|(?:wi-?fi|wpa2?|network) key))"
)
_TOKEN = (
    r"(?:(?:api|access|secret|private|auth|app|client|account|encryption|signing|master"
    r"|licen[cs]e|subscription|security|recovery|shared|session|service|admin)[ _-]?key|session(?:[ _-]?id)?|sessid"
    r"|token|secret|credentials?)"
)
_TRAILING_LABEL = r"(?:as|is|was) (?:my|the|your|his|her|our|a) (?:[a-z]+ )?(?:password|passphrase|passcode|api key)"
_CONNECTOR = (
    r"""(?:[ _-]?(?:\d|hash|value|code|string|confirm(?:ation)?|new|old|current))?["'`*\]]*"""
    + PARENTHETICAL
    + r"(?:,? (?:is|was|are|to|as|of|be|been|has|had|should|will|would|must|now|still|just|set|reset|changed|updated"
    r"|currently|actually|probably|like|reads|remains|being|ist|es|est|e)\b|'s|[?.,] it'?s|[?.,] it is)*"
    r"(?:[ \t]*(?::=|=>|==|->|[:=]|: ?str =)(?:\*\* )?[ \t]*(?:\r?\n[ \t]*)?|>|[,?]?[ \t]+(?:[-~|] )?|\?\s+)"
)
_VALUE = r"""(\x02[^\x02]+|"[^"\n]{1,120}"|'[^'\n]{1,120}'|`[^`\n]{1,120}`|[^\s\x01\x02]{1,2}[^\s\x01\x02]*)"""

# Placeholders for a secret.
_TEMPLATE = (
    r"\$[{(].*|\$[A-Z_]+|\{[\w .]*\}|[{\[][{\"'].*|<[\w -]*>?|%\(?\w*\)?[s%]|\[[A-Za-z _]*\]|[*xX.#~_-]+"
    r""
    r"|(?:<?https?://|arn:|/[a-z]+/[a-z]+/).*"
    r"|(?i:(?:your|example|insert|enter|replace)[ _-]?[a-z _-]*(?:password|key|token|secret|here|id))"
)
# Unquoted code in the position of a secret: a variable, a call, an option or a path.
_EXPRESSION = (
    r"@[a-z_]+|[a-z_][a-z\d_]*(?:\.\w+)+[(\[].*|[a-z]+\]\(.*|"
    r"""[$&][a-z_]+|:[a-z_]+\d?|[a-z-]+=["'].*|[a-z_]{3,}\[[a-z\d:+-]*\]?|\$\d|--?[a-z-]+|f["'].*"""
    r"""|(?:/[a-z]+/|\./|~/).*|\$?[a-z_]{2,}(?:(?:\.|->|::)[A-Za-z_]{2,})+!?"""
    r"""|[A-Za-z_][A-Za-z_.]*(?:\(\).*|[(\[]["'].*|\($|[a-z]{2}\.[a-zA-Z_]{3,}[(\[].*)|[a-z][a-z0-9_]{4,}\(f?["'].*"""
    r"|[a-z_]{3,}(?:[A-Z][a-z]+)*[(\[](?:[a-z_]{3}.*|[\w.,=]?[)\]]?|\d+[)\]]?)"
    r"|[A-Z][a-z]{2,}(?:[A-Z][a-z]+)*[(\[<][A-Za-z_=,.]*[)\]>]*"
)
# Words, joined or not, with at most the digits that names of algorithms and counts have.
_WORD_SEQUENCE = (
    r"[A-Za-z][a-z]*(?:[A-Z][a-z]{2,})*(?:[-_/'.][A-Za-z][a-z]*)*|[A-Z]+s?(?:[-_/][A-Za-z]+)*"
    r"|(?i:(?:sha|md|aes|rsa|hs|rs|es|base|utf|oauth|argon|pbkdf|erc|ed|x|v|s|ec|wpa)-?\d+[a-z]{0,2}|2fa"
    r"|\d+(?:[-+.]\d+)?[-+ ]?(?:st|nd|rd|th|[kmshx]|bits?|bytes?|digits?|char[a-z]*|days?|hours?|min[a-z]*))"
)
_NOT_VALUES = build_word_set(
    "null none nil true false undefined nan str string int bool boolean bytes text any object optional required "
    "varchar char secretstr password passwd pwd pass token secret key yes no n/a na empty hidden redacted await new "
    "self this not"
)
_PREDICATES = build_word_set(
    "wrong incorrect correct right invalid valid weak strong secure insecure safe unsafe long short old same "
    "different ok okay fine good bad blank lost stolen forgotten unknown known reset set sent shown given written "
    "kept here there too very also still now what that it mine yours ready complex simple easy hard private public "
    "unique important gone case the a an in on at for with from and or but so if when because about just only never "
    "always all one both either random temporary confidential visible accurate enough broken out up down off over "
    "below above be secret plain again mandatory necessary present absent unset clear current default done due hashed "
    "made my your his her their our"
)
_PREDICATE_ENDINGS = ("ed", "ing", "ly", "able", "ible", "ive", "ous", "ful", "less", "ent", "ant", "ical")
_FUNCTION_WORDS = build_word_set("not a an the to for of in on by too very and or your no that when with")
_PASSWORD_MODIFIERS = build_word_set(
    "my our his her their your the new old temporary temp current wifi admin root default"
)
# Tokens that page, count or de-duplicate, and grant nothing.
_NON_SECRET_TOKENS = build_word_set(
    "next page pagination continuation client idempotency request sync cursor change start starting stop eos bos pad "
    "unk sep cls mask special max cancellation design unexpected forward backward marker lock creation action purchase"
)
_NON_PASSWORD_PASS_WORDS = build_word_set(
    "boarding day season ski bus rail first second single one render by will to not can tests"
)
_ASSIGNMENT_OPERATORS = (":", "=")
_LABEL_TAIL = compile_lazily(r"[A-Z]?[a-z]+|[A-Z]+")
_NEXT_PARAMETER = compile_lazily(r"[&;,]\w+=|</")


def _trim_value(text: str, start: int, end: int) -> tuple[int, int, bool]:
    """The value without its quotes or the sentence's punctuation, and whether it was quoted."""
    if is_field(text, start + 1):
        return start + 1, end, True
    if text[start] in "\"'`" and text[end - 1] == text[start] and end - start > 2:
        return start + 1, start + 1 + len(text[start + 1 : end - 1].rstrip(" ,.")), True
    if text[start - 1] in "=>" and (parameter := _NEXT_PARAMETER.search(text, start, end)):
        end = parameter.start()
    value = text[start:end].rstrip(".,;:?\"'`~")
    for opening, closing in ("()", "[]", "{}", ("**", "**")):
        if value.startswith(opening) and value.endswith(closing) and opening != "{":
            start, value = start + len(opening), value[len(opening) : -len(closing)]
        elif value.endswith(closing) and opening not in value:
            value = value.rstrip(closing).rstrip(".,;:?\"'`")
    stripped = value.lstrip("\"'`")
    return start + len(value) - len(stripped), start + len(value), False


def _matches_pattern(pattern: str, value: str) -> bool:
    return len(value) <= 200 and compile_pattern(pattern).fullmatch(value.encode()) is not None


def _may_be_secret(value: str, is_quoted: bool = False) -> bool:
    return (
        any(map(str.isalnum, value))
        and MASK not in value
        and value.lower() not in _NOT_VALUES
        and not _matches_pattern(_TEMPLATE, value)
        and (is_quoted or not _matches_pattern(_EXPRESSION, value))
    )


def _is_secret_like(value: str, min_length: int) -> bool:
    """Whether the value cannot be an ordinary word."""
    return (
        len(value) >= min_length
        and " " not in value
        and not _matches_pattern(_WORD_SEQUENCE, value.rstrip("!").strip("()[]*_"))
    )


def _parse_introduction(text: str, start: int) -> tuple[list[str], str]:
    """The last words before the value, with camelCase split, and the last punctuation character."""
    before = text[max(0, start - 72) : start]
    return [word.lower() for word in _LABEL_TAIL.findall(before)], before.rstrip(" \t\r\n\"'`*\x02")[-1:]


def _check_password(text: str, start: int, end: int) -> Offsets | None:
    start, end, is_quoted = _trim_value(text, start, end)
    value = text[start:end]
    if not is_quoted and value.lower() in _NOT_VALUES:
        return None
    words, punctuation = _parse_introduction(text, start)
    if is_field(text, start) and words[-1] != "pass":
        is_description = value.lower().startswith(("enter ", "please ", "must ")) or " password" in value.lower()
        is_empty = value.lower() in ("null", "none", "string", "required") or not value.strip(MASK + " ")
        return None if is_description or is_empty or _matches_pattern(_TEMPLATE, value) else (start, end)
    if len(value) < 3 or not _may_be_secret(value, is_quoted or words[-1] in ("is", "was")):
        return None
    if punctuation == "," and (text[end : end + 1] != "," or "=" in value):
        return None  # the next item of a list, unless commas set it off: "my password, hunter2, is old"
    if "pass" in words[-3:] and not {"password", "phrase", "code", "word"} & set(words[-3:]):
        # "pass" is mostly a verb or a ticket.
        is_label = (
            punctuation in _ASSIGNMENT_OPERATORS
            or words[-1] == "is"
            or not {"user", "username", "login"}.isdisjoint(words)
        )
        is_excluded = not _NON_PASSWORD_PASS_WORDS.isdisjoint(words[-3:])
        return (start, end) if is_label and not is_excluded and _is_secret_like(value, 5) else None
    if (
        value.replace("-", "").isdigit()
        and not _is_last_or_joined(text, end)
        and punctuation not in _ASSIGNMENT_OPERATORS
    ):
        return None  # "a password of 1024 bits"
    if _is_secret_like(value, 4):
        return start, end
    return (start, end) if _is_plain_password(text, (start, end), is_quoted, words, punctuation) else None


def _is_last_or_joined(text: str, end: int) -> bool:
    following = text[end : end + 2]
    return (
        following[:1] != " "
        or not following[1:].isalpha()
        or get_words_after(text, end, 1)[0]
        in ("and", "but", "if", "so", "for", "please", "pls", "can", "i", "btw", "lol")
    )


def _is_plain_password(text: str, span: Offsets, is_quoted: bool, words: list[str], punctuation: str) -> bool:
    """Whether a value made of ordinary words is the password, and not a remark about it."""
    start, end = span
    value = text[start:end].lower()
    names_a_password = "password" in value and (
        not value.isalpha() or (not is_quoted and punctuation in _ASSIGNMENT_OPERATORS)
    )
    if names_a_password or value in _PREDICATES:
        return False
    is_joined = text[start].isupper() and value.isalpha() and text[start + 1 : end - 1] != value[1:-1]
    if is_joined and not text[start:end].isupper() and words[-1] in ("is", "was", "as", "to"):
        return True  # MySecretPhrase
    if is_quoted:
        # In input("Password: ") the quote closes a prompt.
        return value[0].isalnum() and (
            punctuation in _ASSIGNMENT_OPERATORS or " " not in value or words[-1] in ("is", "was", "to")
        )
    if value.endswith(_PREDICATE_ENDINGS) or not _is_last_or_joined(text, end):
        return False
    if punctuation == "=":  # PASSWORD=letmein is a setting; password = user_input is code
        return text[start - 1] == "=" and value.isalpha() and text[end : end + 1] not in (",", ")")
    if punctuation == ":":
        on_same_line = "\n" not in text[start - 12 : start].rpartition(":")[2]
        return on_same_line and "_" not in value and text[end : end + 1] not in (":", ";", ")")
    is_stated = words[-1] in ("is", "was", "s") or (words[-1] == "to" and not {"set", "changed"}.isdisjoint(words[-5:]))
    return is_stated and len(value) >= 5 and not _PASSWORD_MODIFIERS.isdisjoint(words[-6:-1])


def _check_token(text: str, start: int, end: int) -> Offsets | None:
    start, end, is_quoted = _trim_value(text, start, end)
    value = text[start:end]
    words, punctuation = _parse_introduction(text, start)
    if "token" in words[-2:] and not _NON_SECRET_TOKENS.isdisjoint(
        words[: len(words) - words[::-1].index("token")][-2:-1]
    ):
        return None
    if not _may_be_secret(value, is_quoted) or (punctuation == "," and (text[end : end + 1] != "," or "=" in value)):
        return None
    if words[-1] in ("id", "sessid", "session") and (
        len(value) < 16 or "-" in value or "_" in value or text[start - 1] != "="
    ):
        return None  # only a cookie's session id is a credential; the others are lookup keys
    if value.isdigit():
        return (start, end) if len(value) >= 6 else None
    if text.endswith(":secret:", 0, start):
        return None  # an ARN names a secret and does not hold it
    is_run_of_letters = (
        value.isalpha() and punctuation in _ASSIGNMENT_OPERATORS and len(value) >= (16 if value.islower() else 28)
    )
    if _is_secret_like(value, 6) or is_run_of_letters:
        return start, end
    # A bare "token" is often a lexer's or a model's.
    is_named = words[-1] in ("key", "secret") or words[-2:-1] in (["access"], ["auth"], ["api"], ["refresh"])
    is_setting = (
        is_quoted
        and punctuation in _ASSIGNMENT_OPERATORS
        and len(value) >= 6
        and " " not in value
        and not value.isupper()
    )
    return (start, end) if is_named and is_setting else None


def _build_credential_check(min_length: int) -> Check:
    def check_span(text: str, start: int, end: int) -> Offsets | None:
        value = text[start:end].rstrip(".")
        return (start, start + len(value)) if _may_be_secret(value) and _is_secret_like(value, min_length) else None

    return check_span


def _check_literal(text: str, start: int, end: int) -> Offsets | None:
    return (start, end) if _may_be_secret(text[start:end]) else None


def _check_code(text: str, start: int, end: int) -> Offsets | None:
    # In India a PIN code is a postcode; on a circuit board a pin has a number.
    is_excluded = not {"gpio", "zip", "postal"}.isdisjoint(get_words_before(text, start, 4))
    return (
        None
        if is_excluded or (end - start < 6 and not text[start:end].isdigit()) or "GPIO" in text[start:end]
        else (start, end)
    )


DETECTORS = (
    Detector(
        "PASSWORD",
        EntityGroup.SECRETS,
        f"(?i){_PASSWORD}{_CONNECTOR}{_VALUE}",
        (
            "my password is «hunter2», can you reset it?",
            "the password for the guest wifi is «swordfish».",
            "log in with password «Tr0ub4dor&3» today",
            'dbPassword = "«correct horse battery»"',
            "Server=db;Pwd=«s3cr3t!»;Timeout=30",
            "user: kim pass: «x9Lq22»",
            "My password is incorrect.",
            "password = os.environ['DB_PASSWORD']",
            "connect(password=password, port=5432)",
            "def login(password: str):",
            "The password must be 12 characters long.",
            "Your boarding pass is AB1234",
        ),
        _check_password,
        prefilter=f"(?i){_PASSWORD}(?:[^a-z]|hash|value|code|string|confirm|new|old|current)",
    ),
    Detector(
        "SECRET",
        EntityGroup.SECRETS,
        f"(?i){_TOKEN}{_CONNECTOR}{_VALUE}",
        (
            "my security token is «a1b2-c3d4-e5f6».",
            "export AWS_SECRET_ACCESS_KEY=«wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»",
            "GET /v1?api_key=«9f8e7d6c5b4a»&page=2",
            "max_tokens: 100000, nextPageToken: CiAKGjBpNDd2",
            'api_key = "YOUR_API_KEY"',
            "The token is signed with HS256.",
        ),
        _check_token,
        prefilter=f"(?i){_TOKEN}",
    ),
    Detector(
        "BEARER_TOKEN",
        EntityGroup.SECRETS,
        r"""(?i)(?:\bbearer|authorization["']?[:=][\s"'\x02]*(?:basic|token|apikey|bot|)) ?([\w.~+/=-]{8,})""",
        ("Authorization: Bearer «mF_9.B5f-4.1JqM»", "Authorization: Basic «dXNlcjpwYXNz»", "Bearer authentication"),
        _build_credential_check(8),
        prefilter="(?i)bearer|authorization",
    ),
    Detector(
        "URL_CREDENTIALS",
        EntityGroup.SECRETS,
        r"""://([^\s/:@"'\x00]*:[^\s/"'\x00]+)@[\w\[]""",
        ("postgres://«app:s3cr@t»@db.internal/main", "https://{user}:{password}@host", "http://localhost:8080/a@b"),
        lambda text, start, end: _check_literal(text, text.index(":", start) + 1, end) and (start, end),
        prefilter=r"://[^\s/]*@",
    ),
    Detector(
        "PASSWORD",
        EntityGroup.SECRETS,
        r"""(?:\bcurl [^\n]{0,200}?(?:-u|--user) ["']?[^\s:]+:|\bmysql[a-z]* [^\n]{0,80}? -p["']?|\bsshpass -p ["']?"""
        r"""|(?i:identified by) ["']|[?&]sig=|X-Amz-Signature=)([^\s"'&]{3,})""",
        ("curl -u kim:«opensesame» example.com", "mysql -u root -p«toor1» shop", "curl -u $USER:$PASS example.com"),
        _check_literal,
        prefilter=r"\b(?:curl|mysql|sshpass)|(?i:identified by)|[?&]sig=|X-Amz-Signature=",
    ),
    Detector(
        "PASSWORD",
        EntityGroup.SECRETS,
        r"(?i)\b(?:login|log in with|creds|credentials|password)(?: details)?(?: is| are|:)? [\w.@\x00-]+(?: / | and "
        r"|/)"
        r"([^\s\x01]*[^\s\x01.,])",
        ("my login is jdoe / «Wint3r!2024».", "the login and signup pages"),
        _build_credential_check(6),
        prefilter=r"(?i)\b(?:login|log in with|creds|credentials|password)[^\n]*(?:/| and )",
    ),
    Detector(
        "PASSWORD",
        EntityGroup.SECRETS,
        rf"(?i)([^\s\x01\x02]+) {_TRAILING_LABEL}",
        ("I typed '«Zx9!kq2»' as my password", "«hunter2» is the new password", "this is my password"),
        lambda text, start, end: _build_credential_check(6)(text, *_trim_value(text, start, end)[:2]),
        prefilter=f"(?i) {_TRAILING_LABEL}",
    ),
    Detector(
        "PASSWORD",
        EntityGroup.SECRETS,
        r"(?im)\b(?:pass ?|seed |recovery )phrase(?: is:?|:) ((?:[a-z]+ ){2,23}[a-z]+)(?:[.,!]|\r?$)",
        ("my passphrase is «correct horse battery staple».", "the passphrase is not very strong."),
        lambda text, start, end: (start, end) if _FUNCTION_WORDS.isdisjoint(text[start:end].lower().split()) else None,
        prefilter="(?i)phrase",
    ),
    build_labelled_detector(
        "PASSCODE",
        EntityGroup.SECRETS,
        r"pin|otp|totp|(?:verification|one time|2fa|mfa|auth|authentication|access|backup|recovery|login|door"
        r"|sms) code",
        r"\d{3,4}[ -]\d{3,4}\b|\d{4,10}\b|(?-i:[A-Z\d-]*(?:[A-Z]-?\d|\d-?[A-Z])[A-Z\d-]*)\b",
        ("my PIN is «4821»", "verification code: «482 913»", "access code «X7Y8Z9Q1»", "connect pin 13 to ground"),
        _check_code,
    ),
)
