"""Rejects mistyped names, which would send memories to the wrong org or user.

These are not model validators, because stored settings must load whatever names they hold.
"""

import unicodedata

from threadkeep.models.migration import MigrationSettings
from threadkeep.server.errors import BadRequestError

_INVISIBLE_CHARACTERS = "\ufeff\u200b\u2060"


def normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def validate_owner_names(settings: MigrationSettings) -> None:
    owners = {f"users[{name!r}]": owner for name, owner in (settings.users or {}).items()}
    owners |= {"ownerless": settings.ownerless} if settings.ownerless else {}
    orgs = {"default_org": settings.default_org} if settings.default_org else {}
    orgs |= {f"{path}.org": owner.org for path, owner in owners.items()}
    users = {f"users[{name!r}]": name for name in settings.users or ()}
    users |= {f"{path}.user": owner.user for path, owner in owners.items()}
    for path, name in (orgs | users).items():
        if not name or name != name.strip().strip(_INVISIBLE_CHARACTERS):
            raise BadRequestError(f"{path}: {name!r} is empty, or starts or ends with white space")
    spellings: dict[str, str] = {}
    for path, org in orgs.items():
        if (other := spellings.setdefault(normalize_name(org), org)) != org:
            raise BadRequestError(f"{path}: {org!r} differs from the org {other!r} only in letter case or Unicode form")
