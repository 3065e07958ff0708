"""Pinned Kafka and Cassandra, fetched once by Maven into the user's cache."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from feedloom.deploy.stack.programs import find_java, find_maven
from feedloom_client.errors import SetupError

_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>feedloom</groupId><artifactId>stack</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""


@dataclass(frozen=True)
class Release:
    name: str
    artifacts: tuple[str, ...]

    @property
    def folder(self) -> Path:
        return user_cache_path("feedloom") / self.name

    @property
    def fetched(self) -> bool:
        return self.folder.is_dir()

    def fetch(self) -> None:
        """The folder appears whole or not at all, so an interrupted fetch is simply done again."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.parent / "fetch.lock"), tempfile.TemporaryDirectory(dir=self.folder.parent) as work:
            if self.fetched:
                return
            dependencies = "".join(_DEPENDENCY.format(*artifact.split(":")) for artifact in self.artifacts)
            Path(work, "pom.xml").write_text(_POM.format(dependencies))
            maven = subprocess.run(
                [find_maven(), "--batch-mode", "--quiet", _COPY_GOAL, "-DincludeScope=runtime"],
                cwd=work,
                env=os.environ | {"JAVA_HOME": str(find_java().parents[1])},
                capture_output=True,
                text=True,
                check=False,
            )
            if maven.returncode:
                raise SetupError(f"Maven could not fetch {self.name}:\n{(maven.stdout + maven.stderr)[:2_000]}")
            Path(work, "target", "dependency").rename(self.folder)


KAFKA = Release("kafka-4.3.2", ("org.apache.kafka:kafka_2.13:4.3.2", "org.slf4j:slf4j-simple:1.7.36"))
CASSANDRA = Release("cassandra-5.0.9", ("org.apache.cassandra:cassandra-all:5.0.9",))
