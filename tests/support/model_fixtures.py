import pytest

from orchestrator.demo import DEMO_MODEL
from tests.support.zoo import model_path


@pytest.fixture(scope="session")
def zoo():
    """`zoo(name)` is the path of a real exported model. It is shared: copy it before changing it."""
    return model_path


@pytest.fixture(scope="session")
def demo_model():
    return DEMO_MODEL
