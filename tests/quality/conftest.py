import json

import pytest


@pytest.fixture
def measure(orchestrate):
    """The result document of a command, which measures only quality unless it names passes."""

    def run(*args, **options):
        passes = () if "--passes" in args else ("--passes", "quality")
        return json.loads(orchestrate(*args, *passes, "--threads", 1, "--json", **options).stdout)

    return run
