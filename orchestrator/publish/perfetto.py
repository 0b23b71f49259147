"""Links that open a run's traces in the Perfetto UI, from a bucket that stays private.

Perfetto refuses to fetch a presigned URL. So a link leads to a small page beside the traces, which
fetches one from its own origin (no CORS rule needed) and posts the bytes to Perfetto.
"""

from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from orchestrator.catalogue.result import Document
from orchestrator.catalogue.text import printable
from orchestrator.publish.s3 import send_files, stored_hashes
from orchestrator.report.traces import OPENER, opener_link, opener_page, traces_of
from orchestrator.runfolder import RunFolder
from orchestrator.runfolder.files import content_type, run_files
from orchestrator.storage.client import connect, explained, signing_regions
from orchestrator.storage.location import Location

LIFETIME = timedelta(days=7)  # the longest that S3 allows


def share_traces(run: RunFolder, document: Document, url: str) -> list[str]:
    """Uploads the traces that `url`/RUN_ID lacks, and returns the lines to print."""
    files = run_files(run)
    traces = [trace for trace in traces_of(document) if trace.name in files]
    if not traces:
        return ["No Perfetto links: this run has no trace. Add the `trace` pass."]
    location = Location.parse(url) / run.plan.run_id
    with explained("upload to", location):
        client = connect()
        regions = signing_regions(client)
        paths = {location / trace.name: files[trace.name] for trace in traces}
        send_files(client, paths, stored_hashes(client, location, paths))
        client.put_object(
            Bucket=location.bucket,
            Key=(location / OPENER).key,
            Body=opener_page().encode(),
            ContentType=content_type(OPENER),
        )
        # boto3 follows a redirect to the bucket's region, but goes on signing links for its own.
        signer = connect(for_links=True, region=regions[-1] if regions else None)

        def signed(name: str) -> str:
            target = {"Bucket": location.bucket, "Key": (location / name).key}
            return signer.generate_presigned_url("get_object", target, int(LIFETIME.total_seconds()))

        opener = signed(OPENER)
        lines = []
        for trace in traces:
            lines += [printable(trace.title), f"  {opener_link(opener, signed(trace.name), trace.title)}"]
    return [*lines, *_expiry(opener)]


def _expiry(signed_url: str) -> list[str]:
    end = f"{datetime.now(UTC) + LIFETIME:%Y-%m-%d %H:%M} UTC"
    if "X-Amz-Security-Token" in parse_qs(urlsplit(signed_url).query):
        when = [
            "These links expire with the temporary credentials that signed them, often",
            f"within an hour, and on {end} at the latest.",
        ]
    else:
        when = [f"These links expire on {end}."]
    return [*when, "Anyone who has a link can read its trace until then. The bucket stays private."]
