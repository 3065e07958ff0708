"""Runs the code blocks of a page under docs/ in one shell, as a reader would."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


class Guide:
    def __init__(self, page, shell, log_path, stand_ins):
        self._text, self._shell, self._log_path = (DOCS / page).read_text(), shell, log_path
        for written, real in stand_ins.items():
            self._text = self._text.replace(written, str(real))

    def fenced(self, heading=None):
        """The language and the code of each block, in that section and those within it."""
        text = self._text
        if heading:
            start = re.search(f"(?m)^(#+) {re.escape(heading)}$", text)
            text = re.split(f"(?m)^#{{2,{len(start[1])}}} ", text[start.end() :])[0]
        return re.findall("```(\\w+)\n(.*?)```", text, re.DOTALL)

    def blocks(self, language, heading=None):
        found = [code for each, code in self.fenced(heading) if each == language]
        assert found
        return found

    async def run(self, heading=None):
        """Returns what the section printed."""
        return await self.type("".join(self.blocks("sh", heading)))

    async def type(self, script):
        before = len(self._log_path.read_text())
        self._shell.stdin.write(f"{{\n{script}}} </dev/null\n[ $? = 0 ]; echo done >&$finished\n")
        self._shell.stdin.flush()
        assert await asyncio.to_thread(self._shell.stdout.readline) == "done\n", self._log_path.read_text()
        return self._log_path.read_text()[before:]


@contextmanager
def guide(page, folder, env, stand_ins):
    """`stand_ins` replaces the page's ports and names."""
    log_path = folder / f"{Path(page).name}.log"
    env = os.environ | env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}
    with (
        log_path.open("a") as log,
        subprocess.Popen(
            ["bash", "-e", "-o", "pipefail"], cwd=folder, env=env, text=True, start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
        ) as shell,
    ):  # fmt: skip
        shell.stdin.write("exec {finished}>&1 >&2; trap 'echo >&$finished' EXIT\n")
        try:
            yield Guide(page, shell, log_path, stand_ins)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # with what the page left running
