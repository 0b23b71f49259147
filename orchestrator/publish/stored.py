"""Brings a run from S3 into the cache, each file checked against the manifest."""

import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.files import cache_dir
from orchestrator.publish.catalog import StoredRun, find_run, newest_first
from orchestrator.publish.manifest import MANIFEST
from orchestrator.runfolder import PLAN, REPORT, RESULT, dump_json
from orchestrator.storage.client import CONNECTIONS, connect, explained
from orchestrator.storage.location import Location

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def download_run(url: str, other_than: str | None) -> Path:
    prefix, at, branch = url.rpartition("@")
    names_branch = bool(at and branch) and "/" not in prefix.removeprefix("s3://")
    for name in (MANIFEST, PLAN, RESULT, REPORT):
        url = url.removesuffix(f"/{name}")
    location = Location.parse(prefix if names_branch else url)
    with explained("read", location, UsageError):
        client = connect()
        # `@` is also an ordinary character of a key, so a run at exactly this address comes first.
        run = None if names_branch else find_run(client, location)
        if run is None and at and branch:
            run = _latest(client, Location.parse(prefix), branch, other_than)
        if run is None:
            raise UsageError(
                f"{location} holds no complete run",
                "Name s3://BUCKET/PREFIX/RUN_ID or s3://BUCKET/PREFIX@BRANCH; "
                "`orchestrate history` lists the runs, and `orchestrate upload` finishes an upload.",
            )
        return _download(client, run)


def _latest(client: "S3Client", prefix: Location, branch: str, other_than: str | None) -> StoredRun:
    seen = set()
    for run in newest_first(client, prefix):
        if run.manifest["run_id"] != other_than:
            if run.branch == branch:
                return run
            seen.add(run.branch)
    known = ", ".join(sorted(filter(None, seen))[:10])
    raise UsageError(
        f"{prefix} holds no {'other ' if other_than else ''}run of the branch {branch!r}",
        f"It has runs of: {known}." if known else "Upload one from that branch with --upload.",
    )


def _download(client: "S3Client", run: StoredRun) -> Path:
    files = run.manifest["files"]
    # Named by content: a run that was resumed and uploaded again gets a folder of its own.
    folder = cache_dir() / "runs" / hashlib.sha256(dump_json(files).encode()).hexdigest()[:16]
    for name, entry in files.items():
        stays_inside = name.isprintable() and not {"", ".", ".."} & set(name.split("/"))
        if not (stays_inside and isinstance(entry, dict) and "sha256" in entry):
            raise UsageError(
                f"The manifest of {run.location} is damaged at {name!r}", "Upload the run again."
            )

    def fetch(name: str) -> None:
        _download_checked(client, run.location / name, files[name], folder / name)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        missing = [name for name in files if not (folder / name).exists()]
        list(pool.map(fetch, [name for name in missing if name != RESULT]))
    if RESULT in missing:
        fetch(RESULT)  # last, as in a run: a result older than its raw files counts as stale
    return folder


def _download_checked(client: "S3Client", source: Location, entry: Json, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.partial")
    digest = hashlib.sha256()
    try:
        with partial.open("wb") as stream:
            for chunk in client.get_object(Bucket=source.bucket, Key=source.key)["Body"].iter_chunks(2**20):
                digest.update(chunk)
                stream.write(chunk)
        if digest.hexdigest() != entry["sha256"]:
            raise UsageError(
                f"{source} does not match the checksum in its manifest",
                "Wait if the run is being uploaded again; otherwise repeat `orchestrate upload`.",
            )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
