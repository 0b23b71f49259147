"""Brings a run from S3 into the cache, each file checked against the manifest."""

import atexit
import hashlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from botocore.exceptions import ClientError

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.cache_use import mark_used
from device_agents.host.files import write_atomically
from device_agents.ownership import remove, replacing
from device_agents.ownership.cache import claim, store
from device_agents.ownership.earlier_cache import adopt
from orchestrator.catalogue.result import Document
from orchestrator.catalogue.text import printable
from orchestrator.publish.catalog import StoredRun, find_run, newest_first
from orchestrator.publish.choice import runs_of
from orchestrator.publish.manifest import MANIFEST
from orchestrator.runfolder import PLAN, REPORT, RESULT, dump_json, read_json
from orchestrator.runfolder.document import plan_of
from orchestrator.storage.client import CONNECTIONS, connect, error_code, explained
from orchestrator.storage.location import Location

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_EXPIRED = ("NoSuchKey", "404", "InvalidObjectState")  # deleted, or moved to an archive
_NAMED = 3


def stored_runs(url: str, other_than: str | None) -> Iterator[tuple[StoredRun, Callable[[], Path]]]:
    """Those that `url` names, the newest first, each with what downloads it."""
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
            place = Location.parse(prefix)
            runs = runs_of(newest_first(client, place), str(place), branch, other_than)
        elif run:
            runs = iter([run])
        else:
            raise UsageError(
                f"{location} holds no complete run",
                "Name s3://BUCKET/PREFIX/RUN_ID, or s3://BUCKET/PREFIX with @BRANCH or @COMMIT; "
                "`orchestrate history` lists the runs, and `orchestrate upload` finishes an upload.",
            )
        for one in runs:
            yield one, partial(_explained_download, client, one)


def _explained_download(client: "S3Client", run: StoredRun) -> Path:
    with explained("read", run.location, UsageError):
        return _download(client, run)


def _download(client: "S3Client", run: StoredRun) -> Path:
    files = run.manifest["files"]
    for name, entry in files.items():
        stays_inside = name.isprintable() and not {"", ".", ".."} & set(name.split("/"))
        if not (stays_inside and isinstance(entry, dict) and "sha256" in entry):
            raise UsageError(
                f"The manifest of {run.location} is damaged at {name!r}", "Upload the run again."
            )

    # Named by content: a run that was resumed and uploaded again gets a folder of its own.
    folder = _place(hashlib.sha256(dump_json(files).encode()).hexdigest()[:16], files)
    gone = []

    def fetch(name: str) -> None:
        try:
            _download_checked(client, run.location / name, files[name], folder / name)
        except ClientError as error:
            if error_code(error) not in _EXPIRED:
                raise
            gone.append(name)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        missing = [name for name in files if not (folder / name).exists()]
        list(pool.map(fetch, [name for name in missing if name != RESULT]))
    if RESULT in missing:
        fetch(RESULT)  # last, as in a run: a result older than its raw files counts as stale
    if PLAN in gone:
        _plan_from_result(run, folder)
    if gone:
        named = ", ".join(sorted(gone)[:_NAMED]) + (
            f" and {len(gone) - _NAMED} more" if len(gone) > _NAMED else ""
        )
        print(printable(f"warning: gone from {run.location}, or archived: {named}"), file=sys.stderr)
    return folder


def _place(name: str, files: Json) -> Path:
    """In the cache, unless that lacks some of the files and is read-only."""
    folder = store() / "runs" / name
    adopt(folder)
    if all((folder / file).exists() for file in files):
        mark_used(folder)
        return folder
    try:
        (claim("runs") / name).mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        mark_used(folder, is_new=True)
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="ptebench-run-"))
        atexit.register(remove, folder, inside=folder.parent)
    return folder


def _plan_from_result(run: StoredRun, folder: Path) -> None:
    if not (folder / RESULT).exists():
        raise UsageError(
            f"{run.location} has lost both its {PLAN} and its {RESULT}",
            "Upload it again, and keep lifecycle rules off those two files.",
        )
    write_atomically(folder / PLAN, dump_json(plan_of(cast(Document, read_json(folder / RESULT))).to_json()))


def _download_checked(client: "S3Client", source: Location, entry: Json, path: Path) -> None:
    digest = hashlib.sha256()
    with replacing(path) as arriving:
        with arriving.open("wb") as stream:
            for chunk in client.get_object(Bucket=source.bucket, Key=source.key)["Body"].iter_chunks(2**20):
                digest.update(chunk)
                stream.write(chunk)
        if digest.hexdigest() != entry["sha256"]:
            raise UsageError(
                f"{source} does not match the checksum in its manifest",
                "Wait if the run is being uploaded again; otherwise repeat `orchestrate upload`.",
            )
