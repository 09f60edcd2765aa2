"""The exceptions of the local stack."""


class LocalError(Exception):
    """The stack cannot start or continue. The message tells the user the cause."""


class FunctionFailedError(LocalError):
    """A handler raised, its process died, or its result exceeded Lambda's size limit."""


class FunctionTimeoutError(FunctionFailedError):
    """A handler exceeded its timeout."""
