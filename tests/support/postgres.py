import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.missing import go_without


@contextmanager
def postgres():
    """Yields the environment that points `psql` at a new database, which listens on a socket file alone."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    if not found:
        go_without("PostgreSQL is missing: `apt install postgresql`")
    programs, user = Path(found[0]).parent, "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with TemporaryDirectory(dir="/tmp") as folder:

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "app", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-h '' -k {folder}", "start")
        try:
            yield {
                "PGHOST": folder,
                "PGPORT": "5432",
                "PGUSER": "app",
                "PGDATABASE": "postgres",
                "PGTZ": "Asia/Kolkata",
            }
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
