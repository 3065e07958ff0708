"""Keeps a suspended user from writing."""

from feedloom.actions.users import UserActions
from feedloom.api.access.gate import Access, AnyConnection, access_of, caller_of


async def refuse_suspended_writer(connection: AnyConnection, users: UserActions) -> None:
    """Call it after the gate, which says who is calling."""
    # Whatever deletes or undoes is a DELETE, so a new route that writes is covered without saying so.
    adds = access_of(connection.route_handler) is Access.WRITER and connection.scope.get("method") != "DELETE"
    if adds and not connection.route_handler.opt.get("while_suspended") and (user := caller_of(connection).user):
        await users.refuse_suspended(user)
