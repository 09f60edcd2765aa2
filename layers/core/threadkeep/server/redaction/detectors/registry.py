"""Every detector. If two find the same span, the earlier sets its entity, so labelled detectors come first."""

from threadkeep.server.redaction.detectors import (
    addresses,
    contact,
    dates,
    devices,
    government,
    health,
    locations,
    names,
    network,
    passwords,
    payment,
    vendor_keys,
)

DETECTORS = (
    *vendor_keys.DETECTORS,
    *passwords.DETECTORS,
    *health.DETECTORS,
    *devices.DETECTORS,
    *government.DETECTORS,
    *payment.DETECTORS,
    *network.DETECTORS,
    *contact.DETECTORS,
    *dates.DETECTORS,
    *addresses.DETECTORS,
    *names.DETECTORS,
    *locations.DETECTORS,
)
