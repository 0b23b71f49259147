"""Standard output and error, whose reader may leave."""

import os


def discard_output(descriptor: int) -> None:
    """For a stream whose reader has left: later writes, and Python's last flush, then succeed."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
