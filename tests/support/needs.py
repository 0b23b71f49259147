import os

import pytest


def unavailable(reason):
    """Skips a test whose server or tool can't be had, except in CI, where that is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
