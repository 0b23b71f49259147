"""The lab's parts as session fixtures. Inside `ci/lab` they are the running ones."""

from contextlib import ExitStack

import pytest

from tests.support.lab.process import Unavailable
from tests.support.lab.quirks import switched_on
from tests.support.lab.shared import use_guest, use_s3
from tests.support.lab.sshd import start_sshd
from tests.support.needs import unavailable


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all the guest's tests: it boots once, and they never contend for its lease."""
    for item in items:
        if "guest" in item.fixturenames and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("guest"))


def _provide(start, folder):
    with ExitStack() as stack:
        try:
            part = stack.enter_context(start(folder))
        except Unavailable as reason:
            unavailable(str(reason))
        yield part


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    yield from _provide(use_guest, tmp_path_factory.mktemp("guest"))


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    yield from _provide(use_s3, tmp_path_factory.mktemp("s3"))


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    yield from _provide(start_sshd, tmp_path_factory.mktemp("sshd"))


@pytest.fixture
def quirk(guest):
    """`quirk(name)` makes the guest misbehave until the test ends."""
    with ExitStack() as stack:

        def switch_on(name):
            try:
                stack.enter_context(switched_on(name, guest))
            except Unavailable as reason:
                unavailable(str(reason))

        yield switch_on
