"""A check of Lucene's regular expression syntax, and of the size of the automaton that a pattern would make."""

import re

from threadkeep.server.errors import BadRequestError

_MAX_STATES = 1 << 20
_MAX_GROUP_DEPTH = 50
_TOKEN = re.compile(
    r"""(?P<repeat>\{(?P<minimum>\d{1,9})(?:,(?P<maximum>\d{0,9}))?\})
      | (?P<atom>\[\^?(?:\\.|[^\\])(?:\\.|[^\\\]])*+\] | \\.) | (?P<quoted>"[^"]*") | (?P<invalid>[\["\\]) | .""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def estimate_regexp_states(clause: str, pattern: str) -> int:
    """About how many states the pattern has once its repeats are unrolled."""
    syntax_error = BadRequestError(f"[{clause}] has a regular expression that is not valid")
    outer_states: list[int] = []
    states = atom_states = 0
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["invalid"] or (text == "{" and atom_states):
            raise syntax_error
        if token["repeat"] and atom_states:
            minimum, maximum = int(token["minimum"]), int(token["maximum"] or token["minimum"])
            if maximum < minimum:
                raise syntax_error
            states, atom_states = states + atom_states * maximum, atom_states * (maximum + 1)
        elif text == "+" and atom_states:
            states, atom_states = states + atom_states, atom_states * 2
        elif text in "*?" and atom_states:
            states, atom_states = states + 1, atom_states + 1
        elif text == "(":
            outer_states.append(states)
            states = atom_states = 0
        elif text == ")" and outer_states:
            atom_states = states or 1
            states = outer_states.pop() + atom_states
        elif text == ")" and atom_states:
            raise syntax_error
        elif text == "|" and atom_states:
            atom_states = 0
        else:
            atom_states = len(text) if token["quoted"] else 1
            states += atom_states
        if states > _MAX_STATES or len(outer_states) > _MAX_GROUP_DEPTH:
            return _MAX_STATES
    if outer_states or (pattern and not atom_states):
        raise syntax_error
    return states
