"""What goes wrong. Each class is also the built-in exception that is nearest to it."""

import re


class Error(Exception):
    """The base of all that this package raises. The message names the cause."""


class UsageError(Error, ValueError):
    """An argument or a SPEC is wrong."""


class InvalidError(Error, ValueError):
    """The data is malformed."""


class NotFoundError(Error, LookupError):
    """There is no such stream or file, or its rows have expired."""


class ExistsError(Error):
    """The stream is there already."""


class MismatchError(Error, ValueError):
    """The rows have another type, shape or clock than the stream."""


class GapError(Error):
    """Rows are missing."""


class ConflictError(Error):
    """Rows differ from those that the stream has."""


class SupersededError(Error):
    """Another writer has taken the stream."""


class LimitError(Error, ValueError):
    """A stated limit was passed."""


class DamagedError(Error, ValueError):
    """Stored bytes fail their checksum."""


class UnsupportedError(Error):
    """This build or this machine cannot do it."""


class StorageError(Error, OSError):
    """A disk or a device failed."""


class UnavailableError(Error, ConnectionError):
    """The daemon cannot be reached, or is stopping."""


class CancelledError(Error):
    """The call was ended from this side."""


class UnauthenticatedError(Error, PermissionError):
    """The token is missing or unknown."""


class DeniedError(Error, PermissionError):
    """The token lacks the right."""


class ResultWarning(RuntimeWarning):
    """A result is undefined, or says little."""


# In the order of hartley.v1.ErrorCode.
_BY_CODE = (
    Error,
    UsageError,
    InvalidError,
    NotFoundError,
    ExistsError,
    MismatchError,
    GapError,
    ConflictError,
    SupersededError,
    LimitError,
    DamagedError,
    UnsupportedError,
    StorageError,
    UnavailableError,
    CancelledError,
    UnauthenticatedError,
    DeniedError,
)

# Users' text stands in quotes, and is left as it is.
_FLAG = re.compile(
    r"(?<!\w)'[^']*'|--([a-z]+(?:-[a-z]+)*)"
    r"(?: (dmy|mdy|none|raw|excel|s|[iuf]\d\d)\b| (?=[\d'.,-]))?"
)


def _with_keywords(message: str) -> str:
    """The message with the command's flags spelled as keyword arguments."""

    def keyword(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        return (
            match[1].removeprefix("input-").replace("-", "_")
            + "="
            + (repr(match[2]) if match[2] else "")
        )

    return _FLAG.sub(keyword, message)


def from_code(code: int, message: str) -> Error:
    """The exception for a number of `hartley.v1.ErrorCode`."""
    return _BY_CODE[code if 0 <= code < len(_BY_CODE) else 0](_with_keywords(message))
