"""Cards and bank accounts."""

from threadkeep.server.redaction import checksums
from threadkeep.server.redaction.detector import (
    IDENTIFIER,
    Detector,
    Offsets,
    build_identifier_check,
    build_labelled_detector,
    build_word_set,
    compile_pattern,
    extract_digits,
    follows_reference_label,
    get_words_after,
    get_words_before,
    is_standalone,
)
from threadkeep.server.redaction.profiles import EntityGroup

# Each network's first digits, and the lengths that it issues.
_ISSUER_RANGES = (
    r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|8[12])\d{14}|3[47]\d{13}|3[0689]\d{12}(?:\d{2,5})?|35\d{14,17}"
    r"|6\d{15,18}|5[0678]\d{15,17}|(?:1800|2131)\d{11}|(?:50(?:18|20|38)|5893|6304|6759|676[1-3])\d{8,11}"
)
_CARD_WORDS = build_word_set(
    "card cards cc ccn pan visa mastercard amex discover maestro jcb diners unionpay credit debit creditcard "
    "cardnumber karte kreditkarte carte tarjeta cartao carta"
)
_PAYMENT_WORDS = build_word_set("charge charged pay paid bill billed")
_NON_PAYMENT_CARD_WORDS = build_word_set("gift loyalty sim id identity insurance library membership")
_IBAN_LENGTHS = {
    country: length
    for length, countries in {
        15: "NO",
        16: "BE",
        18: "DK FI FK FO GL NL SD",
        19: "MK SI",
        20: "AT BA EE KZ LT LU MN XK",
        21: "CH HR LI LV",
        22: "BG BH CR DE GB GE IE ME RS VA",
        23: "AE GI IL IQ OM SO TL",
        24: "AD CZ ES MD PK RO SA SE SK TN VG",
        25: "LY PT ST",
        26: "IS TR",
        27: "BI DJ FR GR IT MC MR SM",
        28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
        29: "BR EG PS QA UA",
        30: "JO KW MU YE",
        31: "MT SC",
        32: "LC",
        33: "RU",
    }.items()
    for country in countries.split()
}


def _is_valid_card_number(digits: str) -> bool:
    return checksums.is_valid_luhn(digits) and compile_pattern(_ISSUER_RANGES).fullmatch(digits.encode()) is not None


def _check_card(text: str, start: int, end: int) -> Offsets | None:
    value = text[start:end]
    digits = extract_digits(value)
    is_grouped = len(digits) < len(value)
    if (
        is_grouped and len(digits) > 16 and not _is_valid_card_number(digits)
    ):  # the last group is an expiry or a security code
        end, digits = end - (len(digits) - 15), digits[:16]
    if not is_standalone(text, start, end):
        return None
    is_valid_number = _is_valid_card_number(digits) and (len(digits) > 12 or not is_grouped)
    return (
        (start, end)
        if (is_valid_number or _has_card_label(text, start, end, digits))
        and (is_grouped or not follows_reference_label(text, start))
        else None
    )


def _has_card_label(text: str, start: int, end: int, digits: str) -> bool:
    """People mistype their numbers, and the rest of the digits still matter."""
    is_grouped = len(digits) < end - start
    before = get_words_before(text, start, 7)
    if not is_grouped and "15" <= digits[:2] <= "19":
        return False  # a Unix time
    if digits[0] in "56" and not _PAYMENT_WORDS.isdisjoint(before[-3:]) and checksums.is_valid_luhn(digits):
        return True
    if _CARD_WORDS.isdisjoint(before + get_words_after(text, end, 2)):
        return False
    if checksums.is_valid_luhn(digits):
        return True
    is_named = not _CARD_WORDS.isdisjoint(before[-4:]) and _NON_PAYMENT_CARD_WORDS.isdisjoint(before[-4:])
    return len(digits) > 12 and (is_named or (is_grouped and len(digits) in (15, 16)))


def _check_iban(text: str, start: int, end: int) -> Offsets | None:
    length = _IBAN_LENGTHS.get(text[start : start + 2].upper(), 0)
    offsets = [offset for offset in range(start, end) if text[offset].isalnum()][:length]
    if not length or len(offsets) < length or text[offsets[-1] + 1 : offsets[-1] + 2].isalnum():
        return None
    compact = "".join(text[offset] for offset in offsets)
    is_mistyped = compact.isupper() and compact[8:-3].isdigit() and not follows_reference_label(text, start)
    return (start, offsets[-1] + 1) if is_mistyped or checksums.is_valid_iban(compact) else None


def _check_expiry(text: str, start: int, end: int) -> Offsets | None:
    """Passports, offers and tokens expire too."""
    nearby = get_words_before(text, start, 16) + get_words_after(text, end, 4)
    is_card = not _CARD_WORDS.isdisjoint(nearby) or not {"cvv", "cvc", "exp", "thru"}.isdisjoint(nearby)
    is_short_field = text[start - 1] == "\x02" and end - start <= 7
    return (start, end) if (is_card or is_short_field) and text[end : end + 1] not in ("/", "-") else None


def _check_bank_account(text: str, start: int, end: int) -> Offsets | None:
    return None if "aws" in get_words_before(text, start, 5) else build_identifier_check(6, 6)(text, start, end)


_EXPIRY = r"(?:0?[1-9]|1[0-2]) ?[/-] ?(?:20)?\d\d"

DETECTORS = (
    Detector(
        "CREDIT_CARD",
        EntityGroup.PAYMENT,
        r"(?:\b|_)(\d{12,19}|\d{4}(?:[ .-]{1,3}\d{4}){2}(?:[ .-]{1,3}\d{1,4})?(?:[ -]\d{1,3})?"
        r"|\d{4}[ -]\d{6}[ -]\d{4,5})"
        r"(?:\b|_)",
        (
            "charge «4111 1111 1111 1111» 123 please",
            "«378282246310005» is the one",
            "«6759-6498-2643-8453-003»",
            "my card number is «4532 1234 5678 9012»",
            "card declined at 1767225600009",
            "trace 41230987-5521-4002-9c1e-7be04d2a6f31",
            "order number 4111111111111111",
            "ratio 0.4111111111111111",
        ),
        _check_card,
        prefilter=r"\d{12}|\d{4}[ .-]+\d{4}(?:\d\d)?[ .-]+\d{4}",
    ),
    build_labelled_detector(
        "CARD_SECURITY_CODE",
        EntityGroup.PAYMENT,
        r"cv[vc]2?|csc|cvn|security code|card verification(?: value)?|(?:code|digits) on the back(?: is)?",
        r"\d{3,4}\b",
        ("cvv «123»", "the security code is «4821»", "the CVV has 3 digits"),
    ),
    build_labelled_detector(
        "CARD_EXPIRY",
        EntityGroup.PAYMENT,
        r"exp(?:iry|ires|iration|iring|\.)?(?: date| on| in)?|valid (?:thru|through|until)",
        _EXPIRY + r"\b",
        ("my card expires «09/27»", "exp: «9/2027»", "the offer expires 12/31"),
        _check_expiry,
    ),
    build_labelled_detector(
        "CARD_EXPIRY",
        EntityGroup.PAYMENT,
        r"exp(?:iry|iration)? (?:month|year)",
        r"\d{1,4}\b",
        ("exp_month=«9»&exp_year=«2027»",),
    ),
    Detector(
        "CARD_EXPIRY",
        EntityGroup.PAYMENT,
        rf"\b[2-6]\d{{3}}(?:[ -]?\d{{4}}){{3}}[ ,|]+({_EXPIRY}(?:[ ,|]+\d{{3,4}})?)\b",
        ("«4111111111111111» «09/27 123»",),
        prefilter=r"\d{4}[ ,|]+\d\d? ?[/-] ?\d\d",
    ),
    Detector(
        "IBAN_CODE",
        EntityGroup.PAYMENT,
        r"(?i)(?:\b|_)([a-z]{2}\d\d(?:[ -]?[a-z0-9]){11,30})",
        ("pay «DE89 3704 0044 0532 0130 00» today", "«gb82west12345698765432»", "commit de19a704b044c532d130e0"),
        _check_iban,
        prefilter=r"(?i)(?:\b|_)[a-z]{2}\d\d[ -]?[a-z0-9]{3}",
    ),
    build_labelled_detector(
        "IBAN_CODE",
        EntityGroup.PAYMENT,
        "iban",
        r"[a-z]{2}\d\d(?:[a-z0-9]{8,}|(?:[ -](?-i:[A-Z0-9]{1,6})\b)+)",
        ("IBAN: «US12 3456 7890 1234 5678 90» thanks", "an IBAN is required"),
        build_identifier_check(8),
    ),
    build_labelled_detector(
        "BANK_ACCOUNT",
        EntityGroup.PAYMENT,
        r"(?:bank|checking|chequing|savings|current|deposit) (?:account|acct)"
        r"|(?:account|acct\.?|a/c) (?:number|num|no\b|#)"
        r"|acct|routing|aba|sort code|bsb|clabe|bban|kontonummer",
        IDENTIFIER,
        (
            "account number «00123456789», routing «021000021»",
            "sort code «20-00-00»",
            "AWS account number 111122223333",
        ),
        _check_bank_account,
    ),
)
