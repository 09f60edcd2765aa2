"""Vehicles, devices, and the other numbers that Safe Harbor lists."""

from threadkeep.server.redaction import checksums
from threadkeep.server.redaction.detector import IDENTIFIER, Detector, build_identifier_check, build_labelled_detector
from threadkeep.server.redaction.profiles import EntityGroup

DETECTORS = (
    build_labelled_detector(
        "VEHICLE_ID",
        EntityGroup.SAFE_HARBOR,
        r"vin|vehicle (?:id|identification|registration)|(?:licen[cs]e|number|registration) plate"
        r"|plate (?:number|no\b|#)",
        r"(?-i:[A-Z0-9]{1,4}(?:[ -][A-Z0-9]{2,4}){1,2})\b|" + IDENTIFIER,
        ("license plate «7ABC123»", "number plate «AB12 CDE»", "the license plate is missing"),
        build_identifier_check(1),
    ),
    Detector(
        "VEHICLE_ID",
        EntityGroup.SAFE_HARBOR,
        r"\b[A-HJ-NPR-Z0-9]{8}[\dX][A-HJ-NPR-Z0-9]{4}\d{4}\b",
        ("towed «1HGCM82633A004352»", "1HGCM82643A004352"),
        lambda text, start, end: (
            (start, end) if text[start:end].isupper() and checksums.is_valid_vin(text[start:end]) else None
        ),
        prefilter=r"[A-Z0-9]{13}\d{4}\b",
    ),
    build_labelled_detector(
        "DEVICE_ID",
        EntityGroup.SAFE_HARBOR,
        r"imei|udi|udid|s/n|serial (?:number|no\b|#)|(?:device|implant|pacemaker|pump) (?:id|identifier|serial)",
        IDENTIFIER,
        ("pacemaker serial number «PJN-482913H»", "IMEI «490154203237518»", "the serial number is on the back"),
        build_identifier_check(3),
    ),
    build_labelled_detector(
        "RECORD_ID",
        EntityGroup.SAFE_HARBOR,
        r"(?:case|claim|certificate|specimen|admission|prescription|rx) (?:number|no\b|#)"
        r"|(?:claim|specimen|site) id|id #",
        IDENTIFIER,
        ("claim number «CL-2048-77»", "in this case 2 doses"),
        build_identifier_check(4),
    ),
)
