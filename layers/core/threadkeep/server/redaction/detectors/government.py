"""Government-issued identifiers."""

from collections.abc import Callable

from threadkeep.server.redaction import checksums
from threadkeep.server.redaction.detector import (
    IDENTIFIER,
    Check,
    Detector,
    Offsets,
    build_identifier_check,
    build_labelled_detector,
    extract_digits,
    follows_reference_label,
    get_words_before,
    is_standalone,
)
from threadkeep.server.redaction.profiles import EntityGroup


def _check_ssn(text: str, start: int, end: int) -> Offsets | None:
    return (start, end) if is_standalone(text, start, end) and not follows_reference_label(text, start) else None


def _build_checksum_check(checksum: Callable[[str], bool]) -> Check:
    def check_span(text: str, start: int, end: int) -> Offsets | None:
        compact = "".join(filter(str.isalnum, text[start:end]))
        return _check_ssn(text, start, end) if checksum(compact) else None

    return check_span


def _check_licence(text: str, start: int, end: int) -> Offsets | None:
    is_software = not {"apache", "gpl", "mit", "bsd", "software", "spdx"}.isdisjoint(get_words_before(text, start, 3))
    return None if is_software else build_identifier_check(5, 6)(text, start, end)


def _check_national_id(text: str, start: int, end: int) -> Offsets | None:
    digits = extract_digits(text[start:end])
    is_card = len(digits) > 13 and checksums.is_valid_luhn(digits)  # a card's number is called a PAN too
    return None if is_card else build_identifier_check(4, 7)(text, start, end)


def _check_spaced_ssn(text: str, start: int, end: int) -> Offsets | None:
    in_sequence = text[max(0, start - 2) : start].strip().isdigit() or text[end : end + 2].strip().isdigit()
    return None if in_sequence or text[start] == "0" else _check_ssn(text, start, end)


def _check_nine_or_four_digits(text: str, start: int, end: int) -> Offsets | None:
    return (
        (start, end) if len(extract_digits(text[start:end])) in (4, 9) else build_identifier_check(8)(text, start, end)
    )


DETECTORS = (
    build_labelled_detector(
        "US_SSN",
        EntityGroup.GOVERNMENT,
        r"ssn|ss ?#|social security|soc sec|my social",
        r"[*x]{3}-?[*x]{2}-?\d{4}\b|\d+(?:[ .-]\d{2,})*\b",
        (
            "my ssn is «536904399»",
            "Social Security number: «536 90 4399»",
            "last 4 of SSN: «4399»",
            "an SSN has 9 digits",
        ),
        _check_nine_or_four_digits,
    ),
    build_labelled_detector(
        "TAX_ID",
        EntityGroup.GOVERNMENT,
        r"tax(?:payer)? (?:id|identification|number|no\b|file|reference|code)|[ei]?tin|f?ein|vat (?:id|n[ou]|reg)[a-z]*"
        r"|utr|tfn|steuer (?:id|nummer)|nif|cnpj|employer identification",
        IDENTIFIER,
        ("EIN «12-3456789»", "VAT number: «DE123456789»", "the tax id is required"),
        build_identifier_check(7, 8),
    ),
    build_labelled_detector(
        "PASSPORT",
        EntityGroup.GOVERNMENT,
        r"passport|passeport|pasaporte|reisepass",
        IDENTIFIER,
        ("my passport number is «C03005988»", "my passport is 10 years old"),
        build_identifier_check(5, 6),
    ),
    build_labelled_detector(
        "DRIVER_LICENSE",
        EntityGroup.GOVERNMENT,
        r"(?:driver'?s?'?|driving) (?:licen[cs]e|lic\b|permit)|licen[cs]e|dln?",
        IDENTIFIER,
        ("driver's license «F162-823-54-011»", "DL# «6940579»", "Apache License No 2.0"),
        _check_licence,
    ),
    build_labelled_detector(
        "NATIONAL_ID",
        EntityGroup.GOVERNMENT,
        r"(?:national|state|government|citizen|personal|voter|resident) (?:id|identity|identification)(?: card)?"
        r"|(?:id|identity|identification) card|identity (?:number|document)|(?:national|social) insurance|green card"
        r"|nino|ni number|(?-i:SIN|PAN|NIE|RUT)|dni|cpf|curp|aadh?aar|nric|pesel|bsn|personnummer|codice fiscale|cnic"
        r"|hkid"
        r"|personalausweis|ppsn|cpr number",
        IDENTIFIER,
        ("national ID: «AB-1234567»", "aadhaar «2345 6789 0123»", "SIN «046 454 286»", "bring an ID card to gate 12"),
        _check_national_id,
    ),
    Detector(
        "US_SSN",
        EntityGroup.GOVERNMENT,
        r"(?:\b|_|(?i:ssn))(\d{3}-\d\d-\d{4})(?:\b|_)",
        ("it is «536-90-4399».", "part 536-90-4399", "build 1536-90-4399"),
        _check_ssn,
        prefilter=r"\d{3}-\d\d-\d{4}",
    ),
    Detector(
        "US_SSN",
        EntityGroup.GOVERNMENT,
        r"\b\d{3}(?: \d\d |\.\d\d\.)\d{4}\b",
        ("it is «536 90 4399».", "12 536 90 4399 7"),
        _check_spaced_ssn,
    ),
    Detector(
        "NATIONAL_ID",
        EntityGroup.GOVERNMENT,
        # British, Italian, Mexican, Korean and Indian forms
        r"\b(?:[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]|[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]"
        r"|[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z0-9]\d|\d\d[01]\d[0-3]\d-[1-4]\d{6}|[A-Z]{3}P[A-Z]\d{4}[A-Z])\b",
        ("«AB 12 34 56 C»", "«RSSMRA85T10A562S»", "«900101-1234568»", "order AB123456C"),
        _check_ssn,
        prefilter=r"\b[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]|[A-Z]{4}\d\d(?:[A-Z]\d|\d\d[A-Z]|\d{4}[HM])|\d{6}-\d{7}",
    ),
    Detector(
        "NATIONAL_ID",
        EntityGroup.GOVERNMENT,
        r"\b\d{3}\.\d{3}\.\d{3}-\d\d\b",
        ("«390.533.447-05»", "390.533.447-06"),
        _build_checksum_check(checksums.is_valid_cpf),
    ),
    Detector(
        "NATIONAL_ID",
        EntityGroup.GOVERNMENT,
        r"\b[\dXYZ]\d{7}-?[A-Z]\b",
        ("«12345678Z»", "«X1234567L»", "12345678A"),
        _build_checksum_check(checksums.is_valid_spanish_id),
    ),
    Detector(
        "NATIONAL_ID",
        EntityGroup.GOVERNMENT,
        r"\b[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]\b",
        ("«11010519491231002X»", "110105194912310021"),
        _build_checksum_check(checksums.is_valid_chinese_id),
        prefilter=r"\d{17}",
    ),
)
