"""Which groups of entities each compliance profile removes."""

from collections.abc import Mapping
from enum import Enum

# Increment this when a detector or word list changes, so that stored records are masked again on read.
DETECTOR_VERSION = 1


class EntityGroup(Enum):
    SECRETS = "secrets"
    PAYMENT = "payment"
    CONTACT = "contact"
    GOVERNMENT = "government"
    NETWORK = "network"
    PERSON = "person"
    HEALTH = "health"
    SAFE_HARBOR = "safe_harbor"


_CARDHOLDER = frozenset({EntityGroup.SECRETS, EntityGroup.PAYMENT})
_BASIC = _CARDHOLDER | {EntityGroup.CONTACT, EntityGroup.GOVERNMENT}
_SECURITY = _BASIC | {EntityGroup.NETWORK}
_PRIVACY = _SECURITY | {EntityGroup.PERSON, EntityGroup.HEALTH}

PROFILES: Mapping[str, frozenset[EntityGroup]] = {
    "none": frozenset(),
    "pci_dss": _CARDHOLDER,
    "pii_basic": _BASIC,
    "soc2": _SECURITY,
    "iso_27001": _SECURITY,
    "gdpr": _PRIVACY,
    "ccpa": _PRIVACY,
    "fedramp": _PRIVACY,
    "nist_800_53": _PRIVACY,
    "hipaa": _PRIVACY | {EntityGroup.SAFE_HARBOR},
}
