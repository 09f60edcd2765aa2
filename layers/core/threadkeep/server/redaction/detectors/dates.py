"""Birth dates, other dates, and ages over 89. As Safe Harbor allows, a lone year is kept unless it is a birth year."""

from threadkeep.server.redaction.detector import (
    Detector,
    Offsets,
    build_labelled_detector,
    build_word_set,
    get_words_after,
    get_words_before,
    is_standalone,
)
from threadkeep.server.redaction.profiles import EntityGroup

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
_FULL_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?"
_YEAR = r"(?:(?:19|20)\d\d|'\d\d)"
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_TIME = r"(?:[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:?\d\d)?)?"
_NUMERIC = (
    rf"(?:19|20)\d\d[/.-][01]?\d[/.-][0-3]?\d{_TIME}|[0-3]?\d[/.-][0-3]?\d[/.-](?:19|20)\d\d{_TIME}"
    r"|[0-3]?\d/[0-3]?\d/\d\d|[0-3]\d-[0-3]\d-\d\d|(?:19|20)\d\d\x01 ?[01]?\d\x01 ?[0-3]?\d"
)
_WRITTEN = (
    rf"{_MONTH}\.?[ -](?:the )?{_DAY}(?:-{_DAY})?(?:(?:,? |,|-| of ){_YEAR})?\b"
    rf"|{_DAY}(?:\.? (?:of )?|-|/)?{_MONTH}(?:\.?(?:,? |-|/)?{_YEAR}|-\d\d)?\b|{_MONTH}\.?(?:,? | of |-){_YEAR}\b"
)
_DATE_PREPOSITIONS = build_word_set("on since until dated from by before after date dos admitted discharged seen")
_QUANTITIES = build_word_set("mg ml of cup cups inch tablet tablets patients scale pain strength murmur")


def _check_numeric_date(text: str, start: int, end: int) -> Offsets | None:
    parts = text[start:end][:10].replace("-", "/").replace(".", "/").split("/")
    short_parts = [int(part) for part in parts if len(part) <= 2 and part.isdigit()][:2]
    is_date = len(short_parts) < 2 or (0 < min(short_parts) <= 12 and max(short_parts) <= 31)
    is_range = text[end : end + 1] == "-" or text[start - 1 : start] == "-"
    return (start, end) if is_date and (is_standalone(text, start, end) or (is_range and end - start >= 10)) else None


def _check_written_date(text: str, start: int, end: int) -> Offsets | None:
    words = text[start:end].split()
    # "2 may be enough", "dec 10"
    is_word = (
        len(words) == 2 and not {"may", "mar", "march", "dec"}.isdisjoint(words) and text[start:end][-4:-2] != "20"
    )
    has_date_context = not _DATE_PREPOSITIONS.isdisjoint(get_words_before(text, start, 2)) or any(
        word[0].isdigit() and not word.isdigit() for word in words
    )
    return None if is_word and not has_date_context else (start, end)


def _check_month(text: str, start: int, end: int) -> Offsets | None:
    return (start - 5 if text.endswith(("last ", "next ", "this "), 0, start) else start), end


def _check_day_and_month(text: str, start: int, end: int) -> Offsets | None:
    return (
        None
        if not _QUANTITIES.isdisjoint(get_words_after(text, end, 1)) or text[end : end + 1] == "/"
        else (start, end)
    )


DETECTORS = (
    build_labelled_detector(
        "DATE_OF_BIRTH",
        EntityGroup.PERSON,
        r"dob|d\.o\.b\.?|(?:date|year) of birth|birth (?:date|day|year)|b day|born(?: on| in)?(?: the)?|geburtsdatum"
        r"|date de naissance|fecha de nacimiento",
        rf"(?:{_NUMERIC}|(?:the )?(?:{_WRITTEN})|\d{{8}}\b|[0-3]?\d [0-3]?\d (?:19|20)\d\d\b|[0-3]?\d/[0-3]?\d\b"
        rf"|{_YEAR}\b)",
        (
            "DOB: «04/05/1990»",
            "I was born on «5 April 1990».",
            "my date of birth? It's «1990-04-05»",
            "a birthday for 12",
        ),
    ),
    build_labelled_detector(
        "DATE_OF_BIRTH",
        EntityGroup.PERSON,
        r"(?:dob|birth(?: date)?) (?:day|month)",
        r"\d\d?(?:$|[&,])",
        ("dob_month=«4»",),
        lambda text, start, end: (start, start + len(text[start:end].rstrip("&,"))),
    ),
    Detector(
        "DATE",
        EntityGroup.SAFE_HARBOR,
        rf"(?i)(?:\b|_)({_NUMERIC})",
        ("seen «3/14/23» and «2023-03-15T10:30:00Z»", "«14.03.2023»", "BP 120/80, version 1.2.10", "45/50/55"),
        _check_numeric_date,
        prefilter=r"\d[/.\x01-] ?\d\d?[/.\x01-] ?\d",
    ),
    Detector(
        "DATE",
        EntityGroup.SAFE_HARBOR,
        rf"(?i)\b(?:{_WRITTEN})",
        (
            "on «March 5th, 2021» and «Jan 9 '23»",
            "«5 April»; «14-Feb-2022»; in «March 2022»",
            "2 may be enough in 2021",
        ),
        _check_written_date,
        prefilter=rf"(?i)\b{_MONTH}[ .,-]+(?:[\d']|of|the)|\d(?:st|nd|rd|th)?[ ./-]*(?:of )?{_MONTH}",
    ),
    Detector(
        "DATE",
        EntityGroup.SAFE_HARBOR,
        r"(?i)\b(?:on|since|until|dated|in) ((?:1[0-2]|0?[1-9])/(?:(?:19|20)\d\d|[0-3]?\d))\b",
        ("admitted on «3/14»", "since «04/2021»", "in 1/3 of cases"),
        _check_day_and_month,
        prefilter=r"[a-zA-Z] \d\d?/\d",
    ),
    Detector(
        "DATE",
        EntityGroup.SAFE_HARBOR,
        rf"(?i)\b(?:(?:last|next|this) )?{_WEEKDAY}\b",
        ("seen «last Friday»", "due on «Monday»", "closed on Sundays"),
        prefilter=f"(?i){_WEEKDAY}",
    ),
    Detector(
        "DATE",
        EntityGroup.SAFE_HARBOR,
        rf"\b(?i:in|since|until|early|late|mid|last|next|this)[ -]((?:{_FULL_MONTH})\b)",
        ("it began in «March».", "in Marchetti syndrome"),
        _check_month,
        prefilter=f"[ -](?:{_FULL_MONTH})",
    ),
    Detector(
        "AGE",
        EntityGroup.SAFE_HARBOR,
        r"(?i)\b(9\d|1[01]\d)[ -]?(?:(?:years?|yrs?)[ -](?:old|of age)|y/?o\b|y\.o\b)",
        ("a «92»-year-old man", "an 89-year-old man"),
    ),
    build_labelled_detector(
        "AGE",
        EntityGroup.SAFE_HARBOR,
        r"aged?|turn(?:ed|s|ing)",
        r"(?:9\d|1[01]\d)\b",
        ("she just turned «101»", "age: 45", "turned 90 degrees"),
        lambda text, start, end: None if get_words_after(text, end, 1) in (["degrees"], ["days"]) else (start, end),
    ),
)
