"""Keeps `--trace-url` from replacing an object of the user's in S3."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from botocore.exceptions import ClientError

from device_agents.errors import UsageError
from device_agents.ownership.outputs import HEAD_BYTES, is_output
from orchestrator.storage.client import connect, explained
from orchestrator.storage.location import Location


def check_objects(urls: Iterable[str]) -> None:
    client = connect()
    for location in map(Location.parse, urls):
        with (
            explained("read", location),
            tempfile.NamedTemporaryFile(suffix=Path(location.key).suffix) as head,
        ):
            try:
                # Twice what is read, since compressing can also enlarge.
                found = client.get_object(
                    Bucket=location.bucket, Key=location.key, Range=f"bytes=0-{2 * HEAD_BYTES}"
                )
            except ClientError:
                continue  # absent or empty, or the credentials may only write
            head.write(found["Body"].read())
            head.flush()
            if not is_output(Path(head.name), "trace"):
                raise UsageError(
                    f"{location} exists, and is not a trace that ptebench wrote",
                    "Choose another name, or delete that object first.",
                )
