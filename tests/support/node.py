import asyncio
import os
import subprocess
from pathlib import Path

from tests.support.missing import go_without, program

ROOT = Path(__file__).parents[2]


def node_modules():
    program("npm", "npm")
    if not (ROOT / "node_modules").is_dir():
        go_without("the TypeScript tools are missing: `npm ci`")
    return ROOT / "node_modules"


async def output_of(*command, cwd=ROOT, env=None, stdin=None):
    """Runs it with the TypeScript tools on the path, and off the event loop, which may be serving it."""
    env = os.environ | {"PATH": f"{node_modules()}/.bin:{os.environ['PATH']}"} | (env or {})
    done = await asyncio.to_thread(
        subprocess.run, command, cwd=cwd, env=env, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
