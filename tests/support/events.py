"""Replays the files of events/, whose `$NAME` placeholders stand for keys and ids."""

import json
from pathlib import Path
from string import Template

from tests.support.api import MEMORY_PATH, assert_success

EVENT_PATHS = sorted((Path(__file__).parents[2] / "events").glob("*/*.json"))


def get_event_name(path):
    return f"{path.parent.name}/{path.stem}"


def prepare_org(org):
    """What every event may assume of its org. Returns the placeholders that all can share."""
    admin = org.create_admin()
    org.configure(redact_profile="pii_basic")
    assert_success(admin.post(f"{MEMORY_PATH}/org/_redact_stored"))
    return {
        "ERASURE_ID": assert_success(admin.delete(f"{MEMORY_PATH}/users/nobody"))["erasure_id"],
        "OPERATOR_KEY": _get_api_key(org.api.operator),
        "AUDITOR_KEY": _get_api_key(org.create_auditor()),
    }


def render_event(path, org, org_values):
    """The event, for a new user who has the conversation `case-7841` with one message."""
    user = org.create_user(None, "memory_full_access")
    user.create_conversation("case-7841", name="Refund dispute")
    user_values = {"API_KEY": _get_api_key(user), "KEY_ID": user.key_id, "USER": user.name}
    user_values["MESSAGE_ID"] = user.append("case-7841", input="Where is my refund?")
    return json.loads(Template(path.read_text()).substitute(org_values | user_values))


def _get_api_key(caller):
    return caller.headers["Authorization"].removeprefix("ApiKey ")
