"""Finding the programs that the stack needs among those installed."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from feedloom_client.errors import SetupError

JAVA_VERSION = 17  # Kafka 4 needs 17 or later, and Cassandra 5.0 supports nothing later
_JAVA_FAILED = re.compile("Could not create the Java Virtual Machine|during initialization of VM")
_JAVA_HOMES = (
    ("/usr/lib/jvm", "*"),
    ("/usr/lib64/jvm", "*"),
    ("/Library/Java/JavaVirtualMachines", "*/Contents/Home"),
    ("/opt/homebrew/opt", "openjdk*"),
    ("/usr/local/opt", "openjdk*"),
    ("~/.sdkman/candidates/java", "*"),
)


class MissingProgram(SetupError):
    """The message is one line that says what to install."""


def find_maven() -> str:
    return _on_path("mvn", "Maven, which fetches Kafka and Cassandra,", "maven", "maven")


def find_redis() -> str:
    return _on_path("redis-server", "Redis", "redis-server", "redis")


def find_postgres() -> Path:
    """The folder of its programs, which Debian keeps off the path."""
    if debian := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return debian[-1].parent
    return Path(_on_path("initdb", "PostgreSQL", "postgresql", "postgresql")).resolve().parent


def _on_path(command: str, title: str, debian: str, homebrew: str) -> str:
    if found := shutil.which(command):
        return found
    raise MissingProgram(f"{title} is missing: `apt install {debian}` or `brew install {homebrew}`")


def find_java() -> Path:
    others, failure = set(), ""
    for java in _installed_javas():
        banner = _java_banner(java)
        if version := re.search(r'version "(?:1\.)?(\d+)', banner):
            if int(version[1]) == JAVA_VERSION:
                return java
            others.add(int(version[1]))
        elif _JAVA_FAILED.search(banner):
            failure = failure or f"{java} does not start: {' '.join(banner.split())}"
    if failure:
        raise SetupError(failure)
    found = f" (found {', '.join(map(str, sorted(others)))}, which cannot run both servers)" if others else ""
    raise MissingProgram(
        f"Java {JAVA_VERSION} is missing{found}: "
        f"`apt install openjdk-{JAVA_VERSION}-jre-headless` or `brew install openjdk@{JAVA_VERSION}`, or set JAVA_HOME"
    )


def _installed_javas() -> Iterator[Path]:
    if home := os.environ.get("JAVA_HOME"):
        yield Path(home, "bin", "java").resolve()
    if on_path := shutil.which("java"):
        yield Path(on_path).resolve()
    for folder, pattern in _JAVA_HOMES:
        yield from sorted(Path(folder).expanduser().glob(f"{pattern}/bin/java"))


@cache
def _java_banner(java: Path) -> str:
    try:
        done = subprocess.run([java, "-version"], capture_output=True, text=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stderr + done.stdout
