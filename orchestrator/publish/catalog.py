"""The complete runs under an S3 prefix. There is no index: each run's manifest speaks for it."""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from device_agents.contract import Json
from orchestrator.catalogue.text import printable
from orchestrator.plan.model import FORMAT
from orchestrator.publish.manifest import MANIFEST, Listed, summarise
from orchestrator.runfolder import RESULT
from orchestrator.runfolder.document import NewerFormat
from orchestrator.storage.client import CONNECTIONS, error_code
from orchestrator.storage.location import Location

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_SHAPE = {"format": int, "run_id": str, "created": str, "provenance": dict, "results": list, "files": dict}


@dataclass(frozen=True)
class StoredRun(Listed):
    location: Location


def find_run(client: "S3Client", location: Location) -> StoredRun | None:
    """None where there is no run, or only part of one."""
    try:
        body = client.get_object(Bucket=location.bucket, Key=(location / MANIFEST).key)["Body"]
        manifest = json.loads(body.read())
    except ClientError as error:
        if error_code(error) == "NoSuchKey":
            return None
        raise
    except ValueError:
        return None  # another tool's file of the same name
    if not isinstance(manifest, dict) or "run_id" not in manifest:
        return None
    if isinstance(manifest.get("format"), int) and manifest["format"] > FORMAT:
        raise NewerFormat(f"{location} was written in format {manifest['format']}", "Upgrade ptebench.")
    complete = all(isinstance(manifest.get(key), kind) for key, kind in _SHAPE.items())
    return StoredRun(str(location), manifest, location) if complete else None


def newest_first(client: "S3Client", prefix: Location) -> Iterator[StoredRun]:
    """Run ids start with their time, so a caller that stops early never reads the old manifests."""
    paginator = client.get_paginator("list_objects_v2")
    pages = paginator.paginate(Bucket=prefix.bucket, Prefix=prefix.prefix, Delimiter="/")
    keys = [item["Prefix"].rstrip("/") for page in pages for item in page.get("CommonPrefixes", [])]
    folders = [Location(prefix.bucket, key) for key in sorted(keys, reverse=True)]

    def readable(folder: Location) -> StoredRun | None:
        try:
            return find_run(client, folder)
        except NewerFormat as newer:
            print(printable(f"warning: {newer.message}, so it is left out. {newer.remedy}"), file=sys.stderr)
            return None

    batch = 4 * CONNECTIONS
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for start in range(0, len(folders), batch):
            found = pool.map(readable, folders[start : start + batch])
            yield from sorted(filter(None, found), key=lambda run: run.manifest["created"], reverse=True)


def stored_results(client: "S3Client", url: str) -> list[Json]:
    """As today's manifest would list them. There are none if the run's result has expired."""
    location = Location.parse(url) / RESULT
    try:
        body = client.get_object(Bucket=location.bucket, Key=location.key)["Body"]
        return [summarise(result) for result in json.loads(body.read())["results"]]
    except (ClientError, ValueError, KeyError):
        return []
