import os

import pytest


def go_without(missing):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(missing))
