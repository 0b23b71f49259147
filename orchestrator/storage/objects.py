"""Downloads from S3. Importing this module imports boto3."""

from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.storage.client import TRANSFERS, connect, explained
from orchestrator.storage.location import Location


def object_version(url: str) -> str:
    """The object's ETag, which changes with its content: a key for a cache."""
    location = Location.parse(url)
    with explained("read", location, UsageError):
        return connect().head_object(Bucket=location.bucket, Key=location.key)["ETag"].strip('"')


def download_file(url: str, path: Path) -> None:
    """`path` appears whole or not at all."""
    location = Location.parse(url)
    with explained("download", location, UsageError):
        path.parent.mkdir(parents=True, exist_ok=True)
        connect().download_file(location.bucket, location.key, str(path), Config=TRANSFERS)
