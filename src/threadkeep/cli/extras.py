"""Commands that need optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Wraps a command's imports, and names the extra to install if one is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SystemExit(
            f"This command needs {error.name}. Install Threadkeep with its `{extra}` extra; "
            f'in a checkout: pip install ".[{extra}]"'
        ) from None
