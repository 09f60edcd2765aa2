"""Numbers that identify a patient, a plan or a provider."""

from threadkeep.server.redaction.detector import (
    IDENTIFIER,
    Detector,
    Offsets,
    build_identifier_check,
    build_labelled_detector,
    get_words_before,
)
from threadkeep.server.redaction.profiles import EntityGroup


def _check_record_number(text: str, start: int, end: int) -> Offsets | None:
    value = text[start:end]
    is_year = len(value) == 4 and value.startswith(("19", "20"))
    return None if is_year or value.lower().endswith(("-old", "yo")) else build_identifier_check(3, 4)(text, start, end)


def _check_plan_number(text: str, start: int, end: int) -> Offsets | None:
    """Software has policies, plans and members too; their ids are lower-case or UUIDs."""
    value = text[start:end]
    is_generic = {"insurance", "insur", "ins", "health", "medicare", "medicaid"}.isdisjoint(
        get_words_before(text, start, 5)
    )
    if len(value) > 24 or (is_generic and value != value.upper()):
        return None
    return build_identifier_check(3, 6)(text, start, end)


DETECTORS = (
    build_labelled_detector(
        "MEDICAL_RECORD_NUMBER",
        EntityGroup.HEALTH,
        r"mrn|mr ?#|emr|ehr|(?:medical|med\.?|health|hospital|patient) rec(?:ords?|\.)?"
        r"|(?:patient|pt\.?)(?:'s)? (?:id|n[ou]|#)[a-z]*"
        r"|(?:chart|hospital|medical|nhs|accession|encounter) (?:number|no\b|id|#)|(?:patient with|his|her) id"
        r"|record (?:number|no\b|#)|nhs",
        IDENTIFIER,
        ("(MRN: #«CS-234567»)", "medical record number «00482913»", "patient ID «67890»", "medical records of 2021"),
        _check_record_number,
    ),
    build_labelled_detector(
        "HEALTH_PLAN_ID",
        EntityGroup.HEALTH,
        r"(?:insurance|insurer|insur|ins\.?|health plan|medicare|medicaid|hmo|ppo)"
        r"(?: (?:policy|plan|member|card|beneficiary))?"
        r"|(?:member|subscriber|beneficiary|policy|plan|health) (?:number|no\b|id|#)|group number|hicn|mbi|hpn|hbn",
        IDENTIFIER,
        (
            "insurance ID: «HMO-67890»",
            "Medicare «1EG4-TE5-MK73»",
            "insurance is 30 dollars",
            "policy id p-examplepolicy111",
        ),
        _check_plan_number,
    ),
    build_labelled_detector(
        "PROVIDER_ID",
        EntityGroup.HEALTH,
        r"npi|dea|(?:provider|prescriber) (?:number|no\b|#)|medical licen[cs]e",
        IDENTIFIER,
        ("NPI «1234567893»", "DEA number «AB1234563»"),
        build_identifier_check(5, 6),
    ),
    Detector(
        "HEALTH_PLAN_ID",
        EntityGroup.HEALTH,
        r"\b[1-9][AC-HJKMNP-RT-Y][A-Z0-9]\d-[AC-HJKMNP-RT-Y][A-Z0-9]\d-[AC-HJKMNP-RT-Y]{2}\d\d\b",
        ("the card says «1EG4-TE5-MK73»",),
        prefilter=r"\d-[A-Z]{2}\d\d\b",
    ),
)
