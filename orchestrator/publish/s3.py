"""Uploads to S3. Importing this module imports boto3."""

import contextlib
import sys
import tempfile
from collections.abc import Container, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from boto3.s3.transfer import create_transfer_manager
from botocore.exceptions import ClientError

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.catalogue.metrics import measured
from orchestrator.catalogue.result import Document
from orchestrator.publish import manifest
from orchestrator.publish.catalog import find_run
from orchestrator.publish.scrubbing import scrubbed
from orchestrator.runfolder import DONE, REPORT, RunFolder, dump_json
from orchestrator.runfolder.document import load_document
from orchestrator.runfolder.files import content_type, run_files
from orchestrator.runfolder.losses import listed_files
from orchestrator.storage.client import CONNECTIONS, TRANSFERS, connect, error_code, explained
from orchestrator.storage.location import Location

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def check_destination(url: str) -> None:
    """Raises `UsageError` unless the credentials can write there. Leaves no object behind."""
    location = Location.parse(url)
    with explained("upload to", location, UsageError):
        client = connect()
        # Starting a multipart upload takes the same permission as a write, and creates nothing.
        key = (location / "write-check").key
        started = client.create_multipart_upload(Bucket=location.bucket, Key=key)
        with contextlib.suppress(ClientError):
            client.abort_multipart_upload(Bucket=location.bucket, Key=key, UploadId=started["UploadId"])


def upload_file(path: Path, url: str) -> None:
    """Puts one file at exactly `url`."""
    location = Location.parse(url)
    with explained("upload to", location):
        send_files(connect(), {location: path}, {})


def upload_run(run: RunFolder, url: str) -> str:
    """Sends what `url`/RUN_ID lacks, then the manifest, and returns that URL."""
    location = Location.parse(url) / run.plan.run_id
    document = load_document(run)
    with explained("upload to", location), tempfile.TemporaryDirectory(prefix="ptebench-") as scratch:
        client = connect()
        earlier = _earlier_manifest(client, location)
        _refuse_worse(run, document, earlier, location)
        sound = _sound_files(run, earlier)
        paths = scrubbed(run, sound, Path(scratch))
        for name in sorted(sound.keys() - paths.keys()):
            print(
                f"warning: {name} is not uploaded, since it is damaged and may hold secrets", file=sys.stderr
            )
        targets = {location / name: path for name, path in paths.items()}
        sent = send_files(client, targets, stored_hashes(client, location, targets))
        described = manifest.describe(run, document, {name: sent[location / name] for name in paths})
        described["files"] = dict(sorted((earlier.get("files", {}) | described["files"]).items()))
        client.put_object(
            Bucket=location.bucket,
            Key=(location / manifest.MANIFEST).key,
            Body=dump_json(described).encode(),
            ContentType=content_type(manifest.MANIFEST),
        )
    return str(location)


def _earlier_manifest(client: "S3Client", location: Location) -> Json:
    try:
        found = find_run(client, location)
    except ClientError as error:
        if error_code(error) in ("AccessDenied", "403"):
            return {}  # credentials that may only write
        raise
    return found.manifest if found else {}


def _refuse_worse(run: RunFolder, document: Document, earlier: Json, location: Location) -> None:
    now = {(one["label"], one["device"]): one for one in document["results"]}
    for stored in earlier.get("results", ()):
        result = now.get((stored["label"], stored["device"]))
        if result and stored["metrics"].keys() - measured(result).keys():
            raise UsageError(
                f"{location} has figures of {stored['label']} that {run.path} lost, so it is left as it is",
                "Use that copy: `report` and `compare` take its address.",
            )


def _sound_files(run: RunFolder, earlier: Json) -> dict[str, Path]:
    """A raw file never changes, so one that differs from the stored copy is damaged, unless measured anew."""
    paths, stored = run_files(run), earlier.get("files", {})
    for folder in map(run.of, run.plan.cases) if stored else ():
        raw, listed = f"{folder.raw.relative_to(run.path).as_posix()}/", listed_files(folder) or {}
        for path in folder.raw.rglob("*"):
            name = path.relative_to(run.path).as_posix()
            if name in paths and name in stored and not (listed and path.name == DONE):
                vouched = listed.get(name.removeprefix(raw), [None, None])[1]
                if HostFile.of(path).sha256 not in (stored[name]["sha256"], vouched):
                    del paths[name]
    if REPORT in stored and any("/raw/" in name for name in stored.keys() - paths.keys()):
        paths.pop(REPORT, None)  # it may have been drawn again from what is left
    return paths


def send_files(
    client: "S3Client", paths: Mapping[Location, Path], stored: Mapping[Location, str | None]
) -> dict[Location, HostFile]:
    """Hashes each file while the earlier ones travel, and skips those that are stored already."""
    files = {}
    transfers = []
    with create_transfer_manager(client, TRANSFERS) as manager:
        for target, path in paths.items():
            file = files[target] = HostFile.of(path)
            if stored.get(target) != file.sha256:
                headers = {"ContentType": content_type(target.key), "Metadata": {"sha256": file.sha256}}
                transfers.append(manager.upload(str(path), target.bucket, target.key, headers))
        for transfer in transfers:
            transfer.result()
    return files


def stored_hashes(
    client: "S3Client", location: Location, wanted: Container[Location]
) -> dict[Location, str | None]:
    """Asks the objects themselves, since an interrupted upload leaves no manifest, or a stale one."""

    def stored_hash(target: Location) -> str | None:
        metadata = client.head_object(Bucket=target.bucket, Key=target.key)["Metadata"]
        return {name.lower(): value for name, value in metadata.items()}.get("sha256")

    pages = client.get_paginator("list_objects_v2").paginate(Bucket=location.bucket, Prefix=location.prefix)
    listed = (Location(location.bucket, item["Key"]) for page in pages for item in page.get("Contents", []))
    try:
        found = [target for target in listed if target in wanted]
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return dict(zip(found, pool.map(stored_hash, found), strict=True))
    except ClientError as error:
        if error_code(error) in ("AccessDenied", "403", "404"):
            return {}  # credentials that may only write send everything
        raise
