"""Calls to Device Farm, with paging, retries and errors that say what to do."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from device_agents.contract import Json
from device_agents.devicefarm import transfer
from device_agents.errors import DeviceError, TransportError

REGION = "us-west-2"  # the service's only one
UPLOAD_PROCESSING_SECONDS = 1800.0
LONGEST_POLL_SECONDS = 20.0
_REMEDIES = {
    "AccessDeniedException": "Allow the devicefarm actions that docs/device-farm.md lists.",
    "UnrecognizedClientException": "Check the AWS credentials.",
    "ExpiredTokenException": "Renew the AWS credentials, then use --resume.",
    "ThrottlingException": "Wait a while, then use --resume.",
    "LimitExceededException": "Wait for other runs to end, then use --resume.",
}


class Forbidden(DeviceError):
    """The credentials are not allowed this action."""


class DeviceFarm:
    def __init__(self, sleep: Callable[[float], None]) -> None:
        self._sleep = sleep
        # The standard mode backs off and retries when the service throttles.
        config = Config(retries={"mode": "standard", "max_attempts": 10}, connect_timeout=15, read_timeout=60)
        try:
            self._client: Any = boto3.Session().client("devicefarm", region_name=REGION, config=config)
        except BotoCoreError as error:
            raise DeviceError(f"Cannot use Device Farm: {error}", "Check the AWS configuration.") from error

    def call(self, operation: str, **parameters: Any) -> Json:
        try:
            answer: Json = getattr(self._client, operation)(**parameters)
        except NoCredentialsError as error:
            raise DeviceError(
                "Device Farm needs AWS credentials, and none were found",
                "Run `aws configure`, or set AWS_PROFILE or the AWS key variables.",
            ) from error
        except ClientError as error:
            code, message = (error.response["Error"].get(key, "") for key in ("Code", "Message"))
            remedy = _REMEDIES.get(str(code), "Check the device's inventory entry.")
            kind = Forbidden if code == "AccessDeniedException" else DeviceError
            raise kind(f"Device Farm refused {operation} ({code}): {message}", remedy) from error
        except BotoCoreError as error:
            raise TransportError(
                f"Cannot reach Device Farm: {error}", "Check the network, then use --resume."
            ) from error
        return answer

    def listing(self, operation: str, key: str, **parameters: Any) -> Iterator[Json]:
        while True:
            page = self.call(operation, **parameters)
            yield from page.get(key, ())
            if not page.get("nextToken"):
                return
            parameters["nextToken"] = page["nextToken"]

    def polls(self, seconds: float, waiting_for: str) -> Iterator[None]:
        """Yields at growing intervals. The service has no waiters of its own."""
        deadline, pause = time.monotonic() + seconds, 0.2
        while time.monotonic() < deadline:
            yield
            self._sleep(pause)
            pause = min(pause * 1.3, LONGEST_POLL_SECONDS)
        raise TransportError(
            f"Gave up waiting for {waiting_for} after {seconds / 60:.0f} minutes",
            "Look at the Device Farm console, then use --resume.",
        )

    def upload(self, project: str, path: Path, kind: str, progress: Callable[[int, int], None]) -> str:
        """Returns the upload's ARN once the service has accepted the file."""
        created = self.call(
            "create_upload", projectArn=project, name=path.name, type=kind, contentType=transfer.CONTENT_TYPE
        )["upload"]
        transfer.put(created["url"], path, progress, self._sleep)
        for _ in self.polls(UPLOAD_PROCESSING_SECONDS, f"Device Farm to accept {path.name}"):
            upload = self.call("get_upload", arn=created["arn"])["upload"]
            if upload["status"] == "SUCCEEDED":
                break
            if upload["status"] == "FAILED":
                cause = " ".join(filter(None, (upload.get("message"), upload.get("metadata"))))
                raise DeviceError(
                    f"Device Farm rejected {path.name}: {cause or 'it gave no reason'}",
                    "No device minutes were spent on it. Mend the cause, then use --resume.",
                )
        return str(created["arn"])

    def download(self, url: str, path: Path) -> None:
        transfer.get(url, path, self._sleep)
