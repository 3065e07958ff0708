"""A throwaway PostgreSQL, which listens on a socket file alone."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

MISSING = "PostgreSQL is missing: `apt install postgresql`"


def find_programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    return Path(found[0]).parent if found else None


@contextmanager
def running_postgres(programs, **settings):
    """Yields the environment that points a client at it."""
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory(dir="/tmp") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "app", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        flags = " ".join(f"-c {name}={value}" for name, value in settings.items())
        run("pg_ctl", "-l", "log", "-o", f"-h '' -k {folder} {flags}", "start")
        try:
            yield {"PGHOST": folder, "PGPORT": "5432", "PGUSER": "app", "PGDATABASE": "postgres"}
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
