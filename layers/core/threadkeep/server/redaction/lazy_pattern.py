"""Regular expressions that compile on first use. Most texts need few of them, and a cold start should not need more."""

import re
from typing import Any, cast


class LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Stored on the instance, so that later calls go directly to the compiled pattern's method.
        attribute = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, attribute)
        return attribute


def compile_lazily(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return cast(re.Pattern[str], LazyPattern(pattern, flags))
