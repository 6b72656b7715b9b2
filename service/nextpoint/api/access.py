"""Who a caller is, and whether their role is enough."""

from nextpoint.experiments.caller import CALLER, LOCAL, Caller
from nextpoint.store.tokens import Grant, Tokens
from nextpoint_client.errors import PermissionDenied, Unauthenticated, Unavailable
from nextpoint_client.services import role_name
from nextpoint_client.v1.access_pb2 import GetCallerRequest, GetCallerResponse, Role


class Access:
    """A server is open to all only until it learns that its database has a token."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.needs_token = tokens.exist()

    def refresh(self) -> None:
        if not self.needs_token and self._tokens.exist():
            self.needs_token = True

    def grant_of(self, authorization: str) -> Grant | None:
        """For the value of that header. None on an open server."""
        scheme, _, token = authorization.strip().partition(" ")
        try:
            grant = self._tokens.find(token.strip()) if scheme.lower() == "bearer" else None
        except Unavailable:
            # The cause may name the database's host, and the caller may be anyone.
            raise Unavailable("the database is away, so the token cannot be checked") from None
        if grant is not None:
            self.needs_token = True
        elif self.needs_token:
            raise Unauthenticated(
                "the token is not known to this server"
                if authorization
                else "this server needs a token: set NEXTPOINT_TOKEN, or send the header "
                "`Authorization: Bearer TOKEN`"
            )
        return grant


def caller_with(grant: Grant | None, least_role: int) -> Caller:
    if grant is None:
        return LOCAL
    if grant.state != "valid":
        raise Unauthenticated(f"the token {grant.id} is {grant.state}")
    role = Role.Value(f"ROLE_{grant.role.upper()}")
    if role < least_role:
        raise PermissionDenied(
            f"this needs the role {role_name(least_role)}, and the token's is {grant.role}"
        )
    return Caller(grant.name, grant.project, role)


class AccessHandlers:
    def GetCaller(self, request: GetCallerRequest) -> GetCallerResponse:
        name, project, role = CALLER.get()
        return GetCallerResponse(name=name, project=project, role=Role.ValueType(role))
