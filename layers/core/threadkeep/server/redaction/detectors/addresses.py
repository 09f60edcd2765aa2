"""Street addresses, with the unit, town and postcode that follow them."""

from threadkeep.server.redaction import lexicon
from threadkeep.server.redaction.detector import (
    CONNECTOR,
    START,
    Detector,
    Offsets,
    build_labelled_detector,
    build_word_set,
    compile_pattern,
    get_words_before,
    is_field,
)
from threadkeep.server.redaction.detectors.name_words import is_common_name, is_unambiguous_surname
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.profiles import EntityGroup

_MAIN_TYPES = (
    "street st avenue ave road rd boulevard blvd lane ln drive dr court ct parkway pkwy terrace highway hwy crescent"
)
_UNAMBIGUOUS_TYPES = build_word_set(
    _MAIN_TYPES + " way place pl circle cir trail trl square sq plaza alley close str av broadway"
)
# The other street types of USPS Publication 28 and of Britain, in the singular.
_TYPES = _UNAMBIGUOUS_TYPES | build_word_set(
    "annex arcade bayou beach bend bluff bottom branch bridge brook burg bypass camp canyon cape causeway center "
    "centre cliff club common corner course cove creek crest crossing crossroad curve dale dam divide estate "
    "expressway expy extension fall ferry field flat ford forest forge fork fort freeway fwy garden gateway glen "
    "green grove harbor harbour haven height hill hollow inlet island isle junction key knoll lake land landing light "
    "loaf lock lodge loop mall manor meadow mew mill mission motorway mount mountain neck orchard oval overpass park "
    "pass passage path pike pine plain point port prairie radial ramp ranch rapid rest ridge river route row run "
    "shoal shore skyway spring spur station stravenue stream summit ter throughway trace track trafficway tunnel "
    "turnpike tpke underpass union valley via viaduct view village ville vista walk wall well wharf quay parade rise "
    "gate yard rue esplanade promenade cres marg nagar"
)
_NOT_STREET_WORDS = build_word_set(
    "the a an of to in on at for and or is was by from with my your per minute minutes min hour hours mile miles day "
    "days km gb tb mb hard flash usb disk wheel lane year years am pm block blocks way more other different new "
    "google test supreme"
)
STATES = (
    "A[LKZRAEP]|C[AOT]|D[EC]|FL|GA|HI|I[DLNA]|K[SY]|LA|M[EDAINSOT]|N[EVHJMYCD]|O[HKR]|P[AR]|RI|S[CD]|T[NX]|UT|V[TA]"
    "|W[AVIY]"
)
_BRITISH_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}"
_CANADIAN_POSTCODE = r"[ABCEGHJ-NPRSTVXY]\d[A-Z] \d[A-Z]\d"
_POSTCODE = (
    rf"(?:\d{{5}}-\d{{3,4}}|\d{{4}} [A-Z]{{2}}|\d{{4,6}}|\d\d-\d{{3}}|{_BRITISH_POSTCODE}|{_CANADIAN_POSTCODE})\b"
)
_NUMBER = r"\d{1,6}[A-Za-z]?(?:[-/]\d{1,4}[A-Za-z]?| 1/2)?"
_NAME = r"(?:[A-Z][A-Za-z'-]*|\d{1,3}(?:st|nd|rd|th))"
_UNIT = (
    r"(?i:(?:apt|apartment|suite|ste|unit|floor|fl|flat|room|bldg|building)\b\.? ?#?|#) ?(?:[A-Za-z]?-?\d+[A-Za-z]?"
    r"|[A-Z])\b"
)
_GAP = r"(?:\.?,? ?\r?\n[\s>,]*|\.?, ?|\.? )"
_TOWN = r"[A-Z][A-Za-z'-]+(?:\.? [A-Z][A-Za-z'-]+){0,2}"
_UNITS = rf"(?:,? (?:[NS][EW]|[NSEW]|North|South|East|West)\b)?(?:{_GAP}{_UNIT}){{0,2}}"
_TOWN_WITH_POSTCODE = (
    rf"(?:{_GAP}(?:in )?{_TOWN}){{1,3}}{_GAP}{_POSTCODE}|,\s*{_POSTCODE}(?: {_TOWN})?|\s*\n\s*{_POSTCODE} {_TOWN}"
    rf"|(?i:,? [a-z]+(?: [a-z]+)?,? (?:{STATES}),? \d{{5}}\b)|, {_TOWN},? (?:{STATES})\b"
)
_LEADING_TYPES = (
    r"[Rr]ue|[Aa]venue|[Bb]oulevard|[Cc]hemin|[Ii]mpasse|[Aa]llee|[Qq]uai|Place|Via|Viale|Piazza|Corso|Vicolo|Strada"
    r"|[Cc]alle"
    r"|[Aa]venida|Avda\.|Av\.|Paseo|Plaza|Carrer|Carrera|Camino|[Rr]ua|Travessa|Praca|Estrada|Alameda|[Uu]l\."
    r"|[Uu]lica|Jalan|Jl\."
)
_STREET_SUFFIXES = (
    r"stra(?:ss|s)e|str\.|gasse|weg|platz|allee|damm|straat|laan|plein|gracht|kade|gatan|vagen|gata|veien|vegen|vej"
    r"|gade"
    r"|straede|katu|tie|kuja|braut|vegur"
)
_TOKEN = compile_lazily(r"[\w'/-]+")
_UNIT_BEFORE = compile_lazily(r"\b(?:Flat|Apt\.?|Apartment|Unit|Suite) \w{1,5},? $")
_TOWN_ALONE = compile_lazily(rf", ({_TOWN})")


def _extend_to_locality(text: str, start: int, end: int) -> Offsets:
    following = text[end : end + 160].encode()
    length = compile_pattern(_UNITS).match(following).end()
    if locality := compile_pattern(_TOWN_WITH_POSTCODE).match(following, length):
        length = locality.end()
    elif (town := _TOWN_ALONE.match(text, end + length, end + 200)) and lexicon.TOWN in lexicon.get_tags(town[1]):
        length = town.end() - end
    unit = _UNIT_BEFORE.search(text, max(0, start - 20), start)
    return unit.start() if unit else start, end + length


def _check_numbered_street(text: str, start: int, end: int) -> Offsets | None:
    if text[start - 1 : start] in ("$", ":", ".", ",") and text[start - 2 : start].strip("$:.,").isdigit():
        return None  # the end of a time or an amount
    tokens = list(_TOKEN.finditer(text, start, end))
    words = [token[0].lower() for token in tokens]
    stop = next(
        (
            index
            for index, word in enumerate(words)
            if word in _NOT_STREET_WORDS and word not in _UNAMBIGUOUS_TYPES and word != "new"
        ),
        len(words),
    )
    for index in reversed(range(1, stop)):
        word, street_end = words[index], tokens[index].end()
        is_named = index > 1 and not words[index - 1].isdigit()
        if word == "broadway" or (
            word in _UNAMBIGUOUS_TYPES and is_named and (word not in ("dr", "st") or not _is_title(text, street_end))
        ):
            return _extend_to_locality(text, start, street_end)
        if is_named and (word in _TYPES or word[:-1] in _TYPES):
            span = _extend_to_locality(text, start, street_end)
            is_introduced = not {"at", "address", "to", "on", "is", "from"}.isdisjoint(get_words_before(text, start, 2))
            is_year = len(words[0]) == 4 and "2010" <= words[0] <= "2035"
            is_personal = len(words[0]) > 2 and index == 2 and is_common_name(words[1])
            if span[1] > street_end or ((is_introduced or is_personal) and not is_year and street_end == end):
                return span
    return None


def _is_title(text: str, end: int) -> bool:
    """Whether the "Dr" or "St" that ends here starts a name."""
    return text[end : end + 2] == ". " and is_unambiguous_surname(text[end + 2 : end + 22].partition(" ")[0])


def _check_introduced_address(text: str, start: int, end: int) -> Offsets | None:
    """Whatever its language, a line after "lives at" that has a name and a number is an address."""
    if is_field(text, start):
        value = text[start : start + 201].rstrip()
        is_line = len(value) <= 200 and " " in value and any(map(str.isalpha, value))
        is_street = any(map(str.isdigit, value)) or "street" in text[:start]
        return (start, start + len(value)) if (is_line and is_street and ":" not in value) else None
    line = compile_pattern(_FREE_FORM_ADDRESS).match(text[start : start + 120].encode())
    return _extend_to_locality(text, start, start + line.end()) if line else None


def _check_postcode(text: str, start: int, end: int) -> Offsets | None:
    return None if text[end : end + 1] == "." and text[end + 1 : end + 2].isalnum() else (start, end)


def _check_unnumbered_street(text: str, start: int, end: int) -> Offsets | None:
    is_excluded = text[start:end].split()[0].lower() in (*_NOT_STREET_WORDS, "wall", "sesame", "one", "shared")
    return None if is_excluded else _extend_to_locality(text, start, end)


_FOREIGN_WORD = r"(?:(?:d[aeiou][ls]?|dell[aeo]|l[aeo]s?) |[dl]')*[A-Z][a-z][A-Za-z'-]*"
_FOREIGN_NAME = rf"{_FOREIGN_WORD}(?: {_FOREIGN_WORD}){{0,3}}"
_FREE_FORM_ADDRESS = (
    rf"(?:{_NUMBER},? ){{1,2}}[A-Z][a-z'-]+(?: (?:de |del |la )?{_NAME}){{0,3}}(?: {_NUMBER}\b)?"
    rf"|{_NUMBER} (?:[a-z]+ ){{1,3}}(?:way|place|pl|circle|trail|square|close|loop|row|park|grove|gardens|hill)\b"
    rf"|[A-Z][a-z'-]{{4,}}(?: [A-Z][a-z'-]+){{0,2}} {_NUMBER}\b"
)

DETECTORS = (
    Detector(
        "STREET_ADDRESS",
        EntityGroup.PERSON,
        rf"\b(?:\d{{1,5}} )?{_NUMBER},? (?:(?:(?:[NSEW]|St|Dr|Mt|Ft|Jr|[A-Z])\. |{_NAME} )*{_NAME}"
        rf"|(?:[a-z0-9']+\.? ){{1,3}}(?:{_MAIN_TYPES.replace(' ', '|')}))\b",
        (
            "ship to «742 Evergreen Terrace, Apt 4B, Springfield, IL 62704» today",
            "«221B Baker Street, London NW1 6XE»",
            "i live at «12 w 34th st, new york ny 10001»",
            "«8812 Miller Crossing Suite 210»",
            "a 20 minute drive",
            "2 Business Class tickets",
        ),
        _check_numbered_street,
        prefilter=rf"\d[A-Za-z]?,? (?:[A-Z][A-Za-z'.-]* [A-Z\d]|\d+[a-z]{{2}} [A-Z]|Broadway)"
        rf"| (?:{_MAIN_TYPES.replace(' ', '|')})\b",
    ),
    Detector(
        "STREET_ADDRESS",
        EntityGroup.PERSON,
        rf"\b(?:{_NUMBER},? (?:{_LEADING_TYPES}) {_FOREIGN_NAME}(?: {_NUMBER}\b)?"
        rf"|(?:{_LEADING_TYPES}) {_FOREIGN_NAME},? {_NUMBER}\b"
        rf"|(?:{_NUMBER} )?(?:[A-Z][A-Za-z-]{{2,}}(?:{_STREET_SUFFIXES})"
        rf"|[A-Z][a-z]+[ -](?:Stra(?:ss|s)e|Str\.|Weg|Platz|Allee|utca|u\.)) {_NUMBER}\b)",
        (
            "«12 rue de la Paix, 75002 Paris»",
            "«Via Roma 131»",
            "«Hauptstraße 5a, 10115 Berlin»",
            "Via the API, 3 times",
        ),
        _extend_to_locality,
        prefilter=rf"\b(?:{_LEADING_TYPES}) |(?i:{_STREET_SUFFIXES}|utca|u\.) \d",
    ),
    Detector(
        "STREET_ADDRESS",
        EntityGroup.PERSON,
        r"(?i)\b(?:(?:p\.? ?o\.? ?box|post office box|postfach) #?\d+|(?:psc|unit) \d+,? box \d+)\b",
        ("«P.O. Box 149, Tulsa, OK 74101»", "«PSC 6293, Box 8158\nAPO AP 04336»"),
        _extend_to_locality,
        prefilter=r"(?i)(?:box|postfach) #?\d",
    ),
    Detector(
        "STREET_ADDRESS",
        EntityGroup.PERSON,
        rf"(?i)(?:{START}(?:address|addr|street)(?:[ _]?(?:line|name))?[ _]?\d?"
        rf"|\b(?:lives?|living|resides?|residing) at){CONNECTOR}([a-z\d])",
        (
            "she lives at «Koskikatu 25»",
            "my address is «14 Kuusamo Ranta»",
            "the address is 0x7ffe",
            "Address: Not given",
        ),
        _check_introduced_address,
        prefilter=r"(?i)addr|street|(?:lives?|living|resides?|residing) at",
    ),
    Detector(
        "STREET_ADDRESS",
        EntityGroup.PERSON,
        r"(?i:\b(?:on|at|off|to|from|is|address:|street:)) ((?:[A-Z][a-z]+ |\d+(?:st|nd|rd|th) ){1,3}"
        r"(?:Street|Avenue|Road|Boulevard|Lane|Drive|Terrace|Crescent)\b(?:,? (?:number |[Nn]o\.? )?\d{1,4}\b)?)",
        ("we live on «Maple Avenue» now", "it is on Google Drive"),
        _check_unnumbered_street,
        prefilter=" (?:Street|Avenue|Road|Boulevard|Lane|Drive|Terrace|Crescent)",
    ),
    build_labelled_detector(
        "STREET_ADDRESS",
        EntityGroup.PERSON,
        r"(?:house|building|street|apartment|apt|flat) (?:number|no\b)",
        r"\d{1,5}[a-z]?\b",
        ("house number «12a»",),
    ),
    build_labelled_detector(
        "POSTCODE",
        EntityGroup.PERSON,
        r"zip|zipcode|post(?:al)? code|plz|code postal|codigo postal",
        rf"(?:\d{{3}}[ -]\d{{2,4}}\b|(?-i:{_POSTCODE})|[a-z]{{1,2}}\d[a-z\d]? ?\d[a-z]{{2}}\b"
        r"|[a-z]\d[a-z] ?\d[a-z]\d\b)",
        ("my zip code is «94103»", "postcode «sw1a 1aa»", "zip 3 files"),
        _check_postcode,
    ),
    Detector(
        "POSTCODE",
        EntityGroup.PERSON,
        rf"\b({_BRITISH_POSTCODE}\b|{_CANADIAN_POSTCODE}\b)",
        ("deliver to «SW1A 1AA» or «K1A 0B1»",),
        prefilter=r"[A-Z\d] \d[A-Z][A-Z\d]\b",
    ),
    Detector(
        "POSTCODE",
        EntityGroup.PERSON,
        rf"[a-z], (?:{STATES}),? (\d{{5}}(?:-\d{{4}})?)\b",
        (
            "somewhere, TX «78750»",
            "the order, ID 12345",
        ),
        lambda text, start, end: None if text[start - 3 : start] == "ID " else (start, end),
        prefilter=r", [A-Z]{2},? \d{5}",
    ),
)
