import os
import shutil

import pytest


def go_without(missing):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(missing))


def program(name, package):
    return shutil.which(name) or go_without(f"{name} is missing: `apt install {package}`")
