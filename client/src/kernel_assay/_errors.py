"""What a call can raise. A kernel that is wrong is a verdict, never an exception."""


class AssayError(Exception):
    """The base of all the others."""


class InputError(AssayError, ValueError):
    """An argument, pair or setting is wrong, or a key was used before. Nothing was queued."""


class AccessDeniedError(AssayError):
    """The token is missing or unknown or lacks the role, or the coordinator is another user's."""


class NotFoundError(AssayError, LookupError):
    """There is no such batch."""


class DeadlineError(AssayError, TimeoutError):
    """`deadline_seconds` have passed."""


class ServiceError(AssayError):
    """The coordinator failed."""


class UnavailableError(ServiceError):
    """The coordinator could not be reached for as long as the client waits."""


class NoRoomError(ServiceError):
    """The coordinator's queue or disk stayed full for as long as the client waits."""


class UnsupportedError(ServiceError):
    """The coordinator lacks the call."""
