"""A throwaway PostgreSQL, which listens on a socket file alone."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from feedloom.deploy.stack.programs import find_postgres


@contextmanager
def running_postgres(**settings):
    """Yields its URL and its process id."""
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory(dir="/tmp") as folder:

        def run(program, *arguments):
            command = [find_postgres() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "app", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        flags = " ".join(f"-c {name}={value}" for name, value in settings.items())
        run("pg_ctl", "-l", "log", "-o", f"-h '' -k {folder} {flags}", "start")
        try:
            yield (
                f"postgresql://app@/postgres?host={folder}",
                int(Path(folder, "data/postmaster.pid").read_text().split()[0]),
            )
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
