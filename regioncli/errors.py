"""The errors that users are meant to see. Each message says what was found and the way out."""


class RegionError(Exception):
    """Base of every expected failure."""


class InputError(RegionError, ValueError):
    """A file or array cannot be used. It fails its item; the rest of a batch goes on."""


class UsageError(RegionError, ValueError):
    """The request itself is wrong, so no work starts."""


class KeywordError(UsageError, TypeError):
    """A function got a keyword that it, or its method, does not take. Python's own error for that is a `TypeError`."""
