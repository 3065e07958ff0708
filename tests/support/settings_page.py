"""Writes docs/settings.md from the source of `Settings`."""

import inspect
import re

import msgspec

from feedloom.schemas.settings import Settings
from feedloom.schemas.variables import ENV_PREFIX

OPENING = """# Settings

Each setting is an environment variable, and an empty one counts as unset. If no server is named, Feedloom runs in the
embedded mode. A wrong value stops every command, and so does a name that looks like a misspelt setting.
`feedloom doctor` lists all such mistakes. Any other unknown name is ignored.

`make generated` writes this page from `schemas/settings.py`.
"""


def settings_page():
    lines, defaults = [OPENING.rstrip()], msgspec.structs.asdict(Settings())
    for heading, name, meaning in re.findall(r'## (.+)|\n    (\w+): .+\n    """(.+)"""', inspect.getsource(Settings)):
        if heading:
            lines += ["", f"## {heading}", "", "| Variable | Default | Meaning |", "|---|---|---|"]
        else:
            default = defaults.pop(name)
            shown = "" if default in ("", None) else f"`{str(default).lower() if default is False else default}`"
            lines.append(f"| `{ENV_PREFIX}{name.upper()}` | {shown} | {meaning} |")
    assert not defaults, f"undescribed: {list(defaults)}"
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(settings_page(), end="")
