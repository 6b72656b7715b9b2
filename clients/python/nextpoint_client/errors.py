"""Every way in which a request is refused. `code` names the gRPC status that carries each."""


class Error(Exception):
    """The base of every refusal. Raised as it is when the server itself has failed."""

    code = "INTERNAL"


class InvalidInput(Error):
    """A spec, a row, a file or an argument is wrong. Nothing was stored."""

    code = "INVALID_ARGUMENT"


class Infeasible(Error):
    """The points that were asked for do not fit the constraints."""

    code = "FAILED_PRECONDITION"


class NotFound(Error):
    """There is no such experiment, point or observation."""

    code = "NOT_FOUND"


class Conflict(Error):
    """The request contradicts the history: a reused request id, or a point settled twice."""

    code = "ALREADY_EXISTS"


class LimitExceeded(Error):
    """The request is past a stated limit."""

    code = "RESOURCE_EXHAUSTED"


class Unavailable(Error):
    """The server or its database could not be reached. The same request may be sent again."""

    code = "UNAVAILABLE"


class Unauthenticated(Error):
    """The server needs a token, and none was sent, or one that is unknown, expired or revoked."""

    code = "UNAUTHENTICATED"


class PermissionDenied(Error):
    """The token's role is too weak for the request."""

    code = "PERMISSION_DENIED"


class Cancelled(Error):
    """Someone cancelled the work. gRPC's own CANCELLED is not used, since clients retry that."""

    code = "ABORTED"
