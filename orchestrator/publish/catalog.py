"""The complete runs under an S3 prefix. There is no index: each run's manifest speaks for it."""

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from orchestrator.plan.model import FORMAT
from orchestrator.publish.damage import DAMAGE, check_manifest, leave_out
from orchestrator.publish.manifest import MANIFEST, Listed, findings_of
from orchestrator.runfolder import RESULT
from orchestrator.runfolder.document import NewerFormat
from orchestrator.storage.client import CONNECTIONS, error_code
from orchestrator.storage.location import Location

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_SHAPE = {"format": int, "run_id": str, "created": str, "provenance": dict, "results": list, "files": dict}
_UNREADABLE = (ClientError, *DAMAGE)
_RUN_ID = re.compile(r"[0-9]{8}T[0-9]{6}Z-[0-9a-f]+")


@dataclass(frozen=True)
class StoredRun(Listed):
    location: Location


def find_run(client: "S3Client", location: Location) -> StoredRun | None:
    """None where there is no run, or only part of one."""
    try:
        return _read_run(client, location)
    except (ValueError, RecursionError):
        return None


def _read_run(client: "S3Client", location: Location) -> StoredRun | None:
    try:
        manifest = json.loads(_read(client, location / MANIFEST))
    except ClientError as error:
        if error_code(error) == "NoSuchKey":
            return None
        raise
    if not isinstance(manifest, dict) or "run_id" not in manifest:
        raise ValueError(f"{MANIFEST} names no run")
    if isinstance(manifest.get("format"), int) and manifest["format"] > FORMAT:
        raise NewerFormat(f"{location} was written in format {manifest['format']}", "Upgrade ptebench.")
    if lacking := [key for key, kind in _SHAPE.items() if not isinstance(manifest.get(key), kind)]:
        raise ValueError(f"{MANIFEST} lacks {lacking[0]!r}")
    return StoredRun(str(location), manifest, location)


def _read(client: "S3Client", location: Location) -> bytes:
    return client.get_object(Bucket=location.bucket, Key=location.key)["Body"].read()


def newest_first(client: "S3Client", prefix: Location) -> Iterator[StoredRun]:
    """Run ids start with their time, so a caller that stops early never reads the old manifests."""
    paginator = client.get_paginator("list_objects_v2")
    pages = paginator.paginate(Bucket=prefix.bucket, Prefix=prefix.prefix, Delimiter="/")
    keys = [item["Prefix"].rstrip("/") for page in pages for item in page.get("CommonPrefixes", [])]
    folders = [Location(prefix.bucket, key) for key in sorted(keys, reverse=True)]

    def readable(folder: Location) -> StoredRun | None:
        try:
            if run := _read_run(client, folder):
                check_manifest(run.manifest)
        except DAMAGE as problem:
            if _RUN_ID.fullmatch(folder.key.rpartition("/")[2]):  # or else it is another tool's file
                leave_out(str(folder), problem)
            return None
        return run

    batch = 4 * CONNECTIONS
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for start in range(0, len(folders), batch):
            found = pool.map(readable, folders[start : start + batch])
            yield from sorted(filter(None, found), key=lambda run: run.recency, reverse=True)


def brought_up_to_date(client: "S3Client", runs: Sequence[Listed]) -> list[Listed]:
    """Earlier releases' manifests lack the conditions and the answer, which their results give."""

    def complete(run: Listed) -> Listed:
        if "answer" in run.manifest:
            return run
        try:
            document = json.loads(_read(client, Location.parse(run.url) / RESULT))
            manifest = run.manifest | findings_of(document)
            check_manifest(manifest)
        except _UNREADABLE:
            return run  # its figures stand, and the history says that its conditions are unknown
        return Listed(run.url, manifest)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return list(pool.map(complete, runs))
