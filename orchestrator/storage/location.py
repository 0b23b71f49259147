"""An `s3://BUCKET/KEY` URL."""

import re
from dataclasses import dataclass

from device_agents.errors import UsageError

SCHEME = "s3://"
_CREDENTIAL = re.compile(
    r"[?&][\w.-]*(sig|signature|token|secret|password|credential|key|keyid)=", re.IGNORECASE
)


@dataclass(frozen=True)
class Location:
    bucket: str
    key: str  # no slash at either end; empty for the whole bucket

    @classmethod
    def parse(cls, url: str) -> "Location":
        # Not urlsplit: `?`, `#` and `%` are ordinary characters of a key.
        bucket, _, key = url.removeprefix(SCHEME).partition("/")
        if not url.startswith(SCHEME) or not re.fullmatch(r"[A-Za-z0-9._-]{3,255}", bucket):
            raise UsageError(f"{url!r} is not an S3 location", "Write it as s3://BUCKET/PREFIX.")
        if _CREDENTIAL.search(key):
            raise UsageError(
                f"{url} holds a credential", "Give the plain address; AWS's usual settings sign it."
            )
        parts = [part for part in key.split("/") if part]
        if {".", ".."} & set(parts) or not key.isprintable():
            raise UsageError(
                f"{url!r} cannot be an S3 key", "Leave out `.` and `..` folders and control characters."
            )
        return cls(bucket, "/".join(parts))

    def __truediv__(self, name: str) -> "Location":
        return Location(self.bucket, self.prefix + name)

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}".removesuffix("/")

    @property
    def prefix(self) -> str:
        """What the keys below this location start with."""
        return f"{self.key}/" if self.key else ""
