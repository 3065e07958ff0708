"""The tree stays easy to find one's way in, and all of it is installed."""

import subprocess
import sys
import tomllib
from pathlib import Path

import feedloom

MOST_FILES = 18
DRIVERS = {"aiokafka", "cassandra", "confluent_kafka", "faust", "hiredis", "redis", "sqlite3"}
ROOT = Path(__file__).parents[1]


def source_folders(folder=ROOT / "src"):
    yield folder
    for each in folder.iterdir():
        if each.is_dir() and each.name != "__pycache__":
            yield from source_folders(each)


def test_no_source_folder_is_crowded():
    sizes = {str(folder): sum(each.is_file() for each in folder.iterdir()) for folder in source_folders()}
    assert {folder: size for folder, size in sizes.items() if size > MOST_FILES} == {}


def test_every_package_is_installed():
    packages = [each.relative_to(ROOT / "src") for each in source_folders() if (each / "__init__.py").exists()]
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert sorted(".".join(each.parts) for each in packages) == listed


def test_the_clients_load_no_driver():
    names = ", ".join(name for name in feedloom.__all__ if name != "Publisher")
    script = f"import sys; from feedloom import {names}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert DRIVERS.intersection(loaded.split()) == set()
