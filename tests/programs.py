"""Programs that only some tests need. Without one they skip, unless ROOFWATCH_NEEDS_PROGRAMS is set."""

import os
import shutil

import pytest


def need(program):
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("ROOFWATCH_NEEDS_PROGRAMS") else pytest.skip)(
            f"{program} is not installed"
        )
    return path
