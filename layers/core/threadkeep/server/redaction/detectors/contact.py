"""E-mail addresses and phone numbers."""

from threadkeep.server.redaction.detector import (
    Detector,
    Offsets,
    build_word_set,
    compile_pattern,
    extract_digits,
    follows_reference_label,
    get_words_after,
    get_words_before,
    is_standalone,
)
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.normalization import UNCASED
from threadkeep.server.redaction.profiles import EntityGroup

_FILE_TYPES = build_word_set("png jpg jpeg gif svg webp js ts css json txt yaml yml service socket timer tgz")
_PHONE_WORDS = build_word_set(
    "phone phone1 phone2 phones "
    "telephone tel ph mobile mob cell cellphone fax landline whatsapp sms msisdn hotline helpline pager "
    "call calls called calling callback ring dial text texted txt reach reached reachable contact contacted answering "
    "voicemail telefon telefono telefone handy celular portable movil phonenumber"
)
# These indicate a phone only when adjacent to the number.
_LINE_WORDS = build_word_set("office desk home work direct fax mobile cell phone")
_NON_PHONE_LABELS = build_word_set(
    "id ids account acct card pin code imei time timestamp duration count ms took costing cost costs total"
)
_NORTH_AMERICAN = (
    r"(?:(?:\+|\b00|\b)1[ .-]?)?(?:\(\d{3}\)[ .-]?\d{3}[ .-]?\d{4}|\d{3}[.-]\d{3}[.-]\d{4}|[2-9]\d\d \d{3}[ -]\d{4})"
)
# Elsewhere a number starts with a trunk prefix, or with its area code in brackets.
_NATIONAL = (
    r"(?:\(0\d{1,4}\)[ -]?|0[1-9]\d{0,3}[ /-]|00[1-9]\d{0,2}[ -](?:\(0\))?)\d{1,8}(?:[ -]\d{2,6}){0,4}"
    r"|0[1-9](?:\.\d\d){4}|\(\d\d\) ?\d{3,5}-\d{3,4}|1[3-9]\d[ -]\d{4}[ -]\d{4}"
)
_NON_PHONE_FORMATS = (
    r"(?:19|20)\d\d[./-][01]?\d[./-][0-3]?\d(?: \d+)?|[0-3]?\d[./-][0-3]?\d[./-](?:19|20)\d\d(?: \d+)?"
    r"|(?:19|20)\d\d ?[/-] ?(?:19|20)\d\d|\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}|\d{1,3}(?:[ .]000)+|\d+00 ?- ?\d+00"
)
_AUTHORITY_TERMINATOR = compile_lazily(r"""[\s/"'@\x00]""")
_EAST_ASIAN_MOBILE = r"1[3-9]\d{9}|0[1789]0\d{8}|09\d{8}"
_EXTENSION = compile_lazily(r"(?i),? ?(?:x|ext\.?|extension) ?\d{1,6}\b")


def _is_method_call(text: str, end: int) -> bool:
    """As in the matrix product `a@b.transpose()`."""
    return text[end : end + 2] == "()"


def _check_email(text: str, start: int, end: int) -> Offsets | None:
    value = text[start:end]
    if value.rpartition(".")[2].lower() in _FILE_TYPES or value.startswith("git@") or _is_method_call(text, end):
        return None
    authority = text[max(0, start - 80) : start].rpartition("://")
    in_credentials = authority[1] and ":" in authority[2] and not _AUTHORITY_TERMINATOR.search(authority[2])
    return None if in_credentials and "@" in value else (start, end)


def _matches_format(pattern: str, value: str) -> bool:
    return compile_pattern(pattern).fullmatch(value.encode()) is not None


def _is_introduced(text: str, start: int, end: int, is_grouped: bool) -> bool:
    before = get_words_before(text, start, 7)
    if not _NON_PHONE_LABELS.isdisjoint(before[-2:]):
        return False
    if (
        not _PHONE_WORDS.isdisjoint(before if is_grouped else before[-4:])
        or before[-3:] in (["my", "number", "is"], ["my", "number", "s"])
        or before[-2:] == ["my", "number"]
    ):
        return True
    if before[-2:] in (["me", "at"], ["me", "on"], ["us", "at"], ["us", "on"]):
        return True
    adjacent = before[-1:] + get_words_after(text, end, 1)
    if not is_grouped:
        return end - start >= 10 and not {"fax", "mobile", "cell", "desk"}.isdisjoint(adjacent)
    return not _LINE_WORDS.isdisjoint(adjacent) or "message" in before[-4:-1] or "messages" in before[-4:-1]


def _trim_number(text: str, start: int, end: int) -> Offsets:
    """A run of digits and separators, without a bracket of the sentence or the start of whatever follows."""
    value = text[start:end]
    if value[0] == "(" and ")" not in value:
        start, value = start + 1, value[1:]
    if ")" in value and "(" not in value:
        value = value.partition(")")[0]
    head, _, last = value.rpartition(" ")
    is_truncated = text[end : end + 1].isalpha() or (text[end : end + 1] == ":" and text[end + 1 : end + 2].isdigit())
    if head and (len(last) == 1 or (is_truncated and not _EXTENSION.match(text, end))):
        value = head
    if value[0] == "+":
        value = value[:32]
        while len(extract_digits(value)) > (11 if value.startswith("+1") else 15) and " " in value:
            value = value.rpartition(" ")[0]
    return start, start + len(value)


def _include_extension(text: str, start: int, end: int) -> Offsets | None:
    end = extension.end() if (extension := _EXTENSION.match(text, end)) else end
    is_phone = is_standalone(text, start, end) and text[start - 1 : start] != "$"
    return (start, end) if is_phone and (text[start] == "+" or not follows_reference_label(text, start)) else None


def _check_north_american(text: str, start: int, end: int) -> Offsets | None:
    in_sequence = text[start + 3] == " " and (
        text[start - 2 : start].strip().isdigit() or text[end : end + 3].strip().isdigit()
    )
    return None if in_sequence else _include_extension(text, start, end)


def _check_phone(text: str, start: int, end: int) -> Offsets | None:
    if end - start == 10 and text[start + 4] == text[start + 7] == "-" and text.startswith(("19", "20"), start):
        return None  # the most common candidate is an ISO date
    start, end = _trim_number(text, start, end)
    value = text[start:end]
    size = len(extract_digits(value))
    if not 7 <= size <= 15:
        return None
    if value.lstrip("(")[0] == "+":
        is_phone = size >= 8 and (
            not _matches_format(r"\+\d+\.\d+|\+0.*", value) or _matches_format(r"\+\d{1,3}\.\d{9,10}", value)
        )
    elif value.isdigit():
        in_east_asian_text = UNCASED in text[max(0, start - 2) : end + 2] and _matches_format(_EAST_ASIAN_MOBILE, value)
        is_phone = in_east_asian_text or _is_introduced(text, start, end, is_grouped=False)
    else:
        is_national = size >= 9 + (value[0] != "(") and _matches_format(_NATIONAL, value)
        is_phone = (is_national or _is_introduced(text, start, end, is_grouped=True)) and not _matches_format(
            _NON_PHONE_FORMATS, value
        )
    return _include_extension(text, start, end) if is_phone else None


DETECTORS = (
    Detector(
        "EMAIL_ADDRESS",
        EntityGroup.CONTACT,
        r"\w(?:[\w.%+-]|'\w)*(?:@|%40)[A-Za-z0-9][\w-]*(?:\.[\w-]+)*\.[A-Za-z]{2,}",
        (
            "write to «ann.o'neil+shop@mail.example.co.uk».",
            "?to=«kim%40example.com»&x=1",
            "logo@2x.png and react@18.2.0",
            "git@github.com:org/repo.git",
        ),
        _check_email,
        prefilter=r"[\w.+-](?:@|%40)\w",
    ),
    Detector(
        "EMAIL_ADDRESS",
        EntityGroup.CONTACT,
        r"(?i)[\w.+-]+(?: ?[\[(]at[\])] ?[\w-]+(?:(?: ?[\[(]dot[\])] ?| dot |\.)[\w-]+)+"
        r"| at [\w-]+(?: dot [\w-]+)* dot (?:com|org|net|edu|uk|io)\b)",
        ("«kim [at] example [dot] com»", "it is «kim at example dot com»", "look at the dot product"),
        prefilter=r"(?i)[\[(]at[\])]| dot ",
    ),
    Detector(
        "PHONE_NUMBER",
        EntityGroup.CONTACT,
        _NORTH_AMERICAN,
        ("«(415) 555-0132» or «415.555.0133 x12»", "94103 «1-415-555-0132» 24 hours", "order 415-555-0132"),
        _check_north_american,
        prefilter=r"\d{3}[ .-]\d{4}|\) ?\d{7}",
    ),
    Detector(
        "PHONE_NUMBER",
        EntityGroup.CONTACT,
        r"(?:\+ ?|\(\+?)?\d(?:(?:[ ./-]|[ .-]?\(|\)[ .-]?| - )?\d){6,}",
        (
            "«020 7946 0321» 9am to 5pm",
            "ring me on «+44 (0)20 7946 0321».",
            "«06 12 34 56 78» après midi",
            "my cell is «4155550132»",
            "they are not answering at «71 33 52 22»",
            "zone serial is now 2026031502",
            "call me on 2026-03-15",
            "it rose by +0.12345678",
        ),
        _check_phone,
        # Every grouping of seven digits or more, but for an ISO date's.
        prefilter=r"\d{7}|\d[ ./()-]+\d{3}|\d{5}[ ./()-]+\d|\d(?:[ ./()-]+\d+){3}|\d{3}[ .)]+\d\d?[ .-]\d"
        r"|(?:^|\D)\d{3}[/-]\d\d[ .-]\d",
    ),
)
