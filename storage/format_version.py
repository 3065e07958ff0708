"""The format of what a store holds. A process runs on no other than its own."""

from feedloom.schemas.tables import FORMAT_VERSION, META
from feedloom.storage.damage import Decoding
from feedloom.storage.store import Store, Write
from feedloom_client.errors import SetupError

_SCOPE, _VERSION = "format", "version"
_FIRST_RELEASED = 2


async def stored_version(store: Store) -> int:
    """0 until the first `migrate` has finished."""
    cells = (await store.get(META, [_SCOPE], [_VERSION])).get(_SCOPE) if await store.has_table(META) else None
    with Decoding(META, _SCOPE):
        return int(cells[0].value) if cells else 0


async def version_to_migrate(store: Store) -> int:
    refuse_newer(version := await stored_version(store))
    if 0 < version < _FIRST_RELEASED:
        raise SetupError(f"the store has format {version}, which no release used. Rebuild in a new FEEDLOOM_KEYSPACE")
    return version


async def note_format_is_current(store: Store) -> None:
    """Until this is written, an interrupted `migrate` starts again."""
    await store.write(META, [Write([_SCOPE], _VERSION, b"%d" % FORMAT_VERSION, FORMAT_VERSION)])


async def check_format(store: Store) -> None:
    version = await stored_version(store)
    refuse_newer(version)
    if version == 0:
        raise SetupError("the store has no Feedloom tables yet. Run `feedloom migrate`")
    if version < FORMAT_VERSION:
        raise SetupError(f"the store has format {version}, older than {FORMAT_VERSION}. Run `feedloom migrate`")


def refuse_newer(version: int) -> None:
    if version > FORMAT_VERSION:
        raise SetupError(
            f"the store has format {version}, newer than this release's {FORMAT_VERSION}. Upgrade Feedloom"
        )
