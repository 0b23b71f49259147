"""An S3 server with one bucket: MinIO, which checks signatures and checksums, or else moto."""

import http.client
import secrets
from contextlib import closing, contextmanager
from dataclasses import dataclass

from tests.support.lab.process import Unavailable, find_program, free_port, serve

BUCKET = "lab"
REGION = "us-east-1"


@dataclass(frozen=True)
class S3Server:
    kind: str  # "minio" or "moto"
    endpoint: str
    access_key: str
    secret_key: str
    bucket: str = BUCKET

    @property
    def env(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self):
        import boto3

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            region_name=REGION,
        )


@contextmanager
def start_s3(folder):
    folder.mkdir(parents=True, exist_ok=True)
    port = free_port()
    keys = ("ptebench-lab", secrets.token_hex(16))
    if minio := find_program("minio"):
        kind, ready = "minio", ("GET", "/minio/health/cluster")
        (folder / "data" / BUCKET).mkdir(parents=True)
        command = [minio, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    elif moto := find_program("moto_server"):
        kind, ready = "moto", ("PUT", f"/{BUCKET}")
        command = [moto, "--host", "127.0.0.1", "--port", port]
    else:
        raise Unavailable("Neither minio nor moto_server is installed. Run ci/setup.")
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": keys[0],
        "MINIO_ROOT_PASSWORD": keys[1],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    with serve(command, folder / f"{kind}.log", env) as server:
        server.wait_for(lambda: _succeeds(port, *ready))
        yield S3Server(kind, f"http://127.0.0.1:{port}", *keys)


def _succeeds(port, method, path):
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request(method, path)
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
