"""The posts that an import knows by the application's ids and by key, on disk, and the `--id-map` file."""

import csv
import re
from collections.abc import Collection
from pathlib import Path

from feedloom.storage.facts.post_keys import key_name
from feedloom.storage.repositories import Repositories
from feedloom.storage.sqlite.file import Connection
from feedloom.transfer.importing.references import Reference, misread
from feedloom_client.errors import InvalidInput, InvalidValue
from feedloom_client.names import parse_post_id

_HEADER = ["id", "post_id"]
_LIKE_A_FORMULA = re.compile(r"[=+@']|-(?![0-9]+$)")


class PostIndex:
    def __init__(self, db: Connection, data: Repositories) -> None:
        self._db, self._data = db, data
        db.execute("CREATE TABLE known (id INTEGER PRIMARY KEY, own TEXT UNIQUE, key TEXT UNIQUE)")

    def add(self, post_id: int, name: Reference) -> bool:
        """False if another post has the id or a name."""
        if name.own and self.find(Reference(own=name.own)) == post_id:  # from the map
            sql = "UPDATE OR IGNORE known SET key = ?3 WHERE id = ?1 AND own = ?2"
        else:
            sql = "INSERT OR IGNORE INTO known VALUES (?, ?, ?)"
        return bool(self._db.execute(sql, (post_id, name.own, name.key)).rowcount)

    def has(self, post_id: int) -> bool:
        return bool(self._db.execute("SELECT 1 FROM known WHERE id = ?", (post_id,)).fetchone())

    def find(self, name: Reference) -> int | None:
        if name.key or name.own:
            for (post_id,) in self._db.execute("SELECT id FROM known WHERE key = ? OR own = ?", (name.key, name.own)):
                return int(post_id)
        return None

    async def resolve(self, names: Collection[Reference]) -> dict[Reference, int]:
        """By this file, then by the store. Those that name no post are left out."""
        found = {name: post_id for name in names if (post_id := self.find(name))}
        holders = await self._data.post_keys.holders({key_name(n.key) for n in names if n.key and n not in found})
        doubtful = {n.post_id for n in names if n.post_id and n.doubtful and not self.has(n.post_id)}
        doubtful -= (await self._data.posts.load_uncached(doubtful)).keys()
        for name in set(names) - found.keys():
            if name.key and (holder := holders.get(key_name(name.key))):
                found[name] = holder.post_id
            elif name.post_id and name.post_id not in doubtful:
                found[name] = name.post_id
        return found

    def read_map(self, path: Path) -> None:
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                rows = csv.reader(file)
                if next(rows, _HEADER) != _HEADER:
                    raise ValueError(f"its first line is not {','.join(_HEADER)}")
                for own, post_id in filter(None, rows):
                    self.add(parse_post_id(post_id, "post_id"), Reference(own=own.removeprefix("'")))
        except OSError as error:
            raise InvalidInput(f"--id-map: cannot read {path}: {error.strerror}") from None
        except (ValueError, csv.Error, InvalidInput) as error:
            raise InvalidInput(f"--id-map: {path} is not a map as `import posts` writes it ({error})") from None

    def write_map(self, path: Path) -> None:
        """Whole or not at all. An apostrophe keeps a spreadsheet from running an id as a formula."""
        unfinished = path.with_name(f"{path.name}.part")
        named = self._db.execute("SELECT COALESCE(own, key) AS name, id FROM known WHERE name IS NOT NULL")
        try:
            with unfinished.open("w", encoding="utf-8", newline="") as file:
                rows = csv.writer(file, lineterminator="\n")
                rows.writerow(_HEADER)
                rows.writerows((f"'{own}" if _LIKE_A_FORMULA.match(own) else own, post_id) for own, post_id in named)
            unfinished.replace(path)
        except OSError as error:
            raise InvalidInput(f"--id-map: cannot write {path}: {error.strerror}. Nothing was loaded") from None


def unresolved(name: Reference, field: str) -> InvalidValue:
    if name.post_id:
        return misread(name.post_id, field, ", and no such post is known")
    return InvalidValue(
        f"{field}: no post {name.key or name.own!a} is known. Import it first, with the same id options"
    )
