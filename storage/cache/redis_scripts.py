"""The Lua scripts, without their comments."""

import re
from importlib.resources import files

from feedloom.storage.cache.redis_connection import Script


def _script(*names: str) -> Script:
    source = "".join(files("feedloom.storage.cache").joinpath("lua", f"{name}.lua").read_text() for name in names)
    return Script.of(re.sub(r"(?m)^\s*(--.*\n)?", "", source).encode())


BEGIN_FILL, FINISH_FILL = _script("values", "begin_fill"), _script("values", "finish_fill")
DELETE_DIFFERING, ADD_TO_OUTBOXES = _script("values", "delete_differing"), _script("values", "add_to_outboxes")
BEGIN_HEAD_FILL, FINISH_HEAD_FILL = _script("begin_head_fill"), _script("finish_head_fill")
READ_HEAD, ADD_TO_HEADS = _script("heads", "read_head"), _script("heads", "add_to_heads")
