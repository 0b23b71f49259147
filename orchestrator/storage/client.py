"""The S3 client, and its failures in words that a user can act on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from device_agents.errors import Problem
from orchestrator.storage.location import Location

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECTIONS = 10
PART_BYTES = 16 * 2**20
TRANSFERS = TransferConfig(
    multipart_threshold=PART_BYTES,
    multipart_chunksize=PART_BYTES,
    max_concurrency=CONNECTIONS,
    preferred_transfer_client="classic",
)

_CREDENTIALS = (
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or sign in with the AWS command line."
)
_REMEDIES = {
    "NoSuchBucket": "Create the bucket, or correct its name.",
    "NoSuchKey": "Check the URL.",
    "404": "Check the URL.",
    "AccessDenied": "Allow s3:PutObject, s3:GetObject and s3:ListBucket there.",
    "403": "Check the credentials, and that they are allowed s3:GetObject there.",
    "InvalidAccessKeyId": f"The credentials are wrong. {_CREDENTIALS}",
    "SignatureDoesNotMatch": f"The credentials are wrong. {_CREDENTIALS}",
    "ExpiredToken": "Renew the credentials.",
    "RequestTimeTooSkewed": "Correct this host's clock.",
}


def connect(*, for_links: bool = False, region: str | None = None) -> "S3Client":
    config = Config(
        signature_version="s3v4",
        # The server checks each body against the SHA-256 in its signature. Every S3-compatible
        # store does that, where some reject the checksum trailers that boto3 would add.
        s3={"payload_signing_enabled": True},
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        retries={"mode": "standard"},
        connect_timeout=10,
        max_pool_connections=2 * CONNECTIONS,
    )
    session = boto3.Session(region_name=region)
    try:
        client = session.client("s3", config=config)
    except ValueError as error:  # a malformed endpoint
        raise exceptions.InvalidConfigError(error_msg=str(error)) from error
    if for_links and client.meta.endpoint_url.endswith(".amazonaws.com"):
        # Otherwise boto3 signs links for the global endpoint, which does not reach every region's buckets.
        regional = Config(s3={"payload_signing_enabled": True, "addressing_style": "virtual"})
        return session.client("s3", config=config.merge(regional))
    return client


def signing_regions(client: "S3Client") -> list[str]:
    """Grows by the region that each later request is signed for. After a redirect, that is the bucket's."""
    regions: list[str] = []

    def note(request: Any, **_: Any) -> None:
        regions.extend(re.findall(r"/([\w-]+)/s3/aws4_request", str(request.headers.get("Authorization"))))

    client.meta.events.register("before-send.s3", note)
    return regions


def error_code(error: exceptions.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def explained(action: str, location: Location, kind: type[Problem] = Problem) -> Iterator[None]:
    """Turns boto3's and the file system's errors into "Cannot `action` `location`: why. Remedy"."""
    try:
        yield
    except (exceptions.BotoCoreError, exceptions.ClientError, Boto3Error, OSError) as error:
        cause, remedy = _diagnose(error)
        raise kind(f"Cannot {action} {location}: {cause}", remedy) from error


def _diagnose(error: Exception) -> tuple[str, str]:
    if isinstance(error, exceptions.ClientError):
        code = error_code(error)
        message = error.response.get("Error", {}).get("Message", "").rstrip(".")
        return f"{message} ({code})", _REMEDIES.get(code, "")
    if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
        return "no AWS credentials were found", _CREDENTIALS
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        return str(error), "Check the network and AWS_ENDPOINT_URL."
    if isinstance(error, exceptions.BotoCoreError):
        return str(error), "Check the AWS configuration."
    return str(error), ""
