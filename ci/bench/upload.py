"""Times `orchestrate upload` of a 500 MB run against `aws s3 sync`, to one S3 server on loopback."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

from common import ORCHESTRATE, ROOT, median_ratio, report, timed

from tests.support.lab.shared import use_s3
from tests.support.synthetic_runs import synthetic_case, synthetic_run

# Raw recordings and traces of several sizes, beside each launch's small files.
RECORDINGS_MB = [200, 100, 50, 50, *[10] * 6, *[2] * 20]


def aws_command():
    """The AWS CLI, in an environment of its own since it pins botocore."""
    environment = ROOT / ".cache/awscli"
    if not (environment / "bin/aws").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", "awscli"], check=True)
    return environment / "bin/aws"


def large_run(path):
    cases = [synthetic_case(number, f"model{number}") for number in range(10)]
    run, _ = synthetic_run(path, cases, launches=10)
    chance = random.Random(0)
    for number, megabytes in enumerate(RECORDINGS_MB):
        with (run.of(cases[number % len(cases)]).raw / f"recording-{number}.data").open("wb") as stream:
            stream.writelines(chance.randbytes(10**6) for _ in range(megabytes))
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--aws", help="the AWS CLI to compare with")
    args = parser.parse_args()
    aws = args.aws or aws_command()
    with tempfile.TemporaryDirectory() as scratch, use_s3(Path(scratch) / "s3") as s3:
        run = large_run(Path(scratch) / "run")
        files = [path for path in run.path.rglob("*") if path.is_file()]
        version = subprocess.check_output([aws, "--version"], text=True).split()[0]
        megabytes = sum(path.stat().st_size for path in files) / 1e6
        print(f"{len(files)} files, {megabytes:.0f} MB, {s3.kind}, {version}")
        client, prefixes = s3.client(), count()

        def upload(name, command):
            prefix = f"bench-{os.getpid()}-{next(prefixes)}"
            seconds, peak = timed([*command, run.path, f"s3://{s3.bucket}/{prefix}"], env=os.environ | s3.env)
            stored = client.list_objects_v2(Bucket=s3.bucket, Prefix=f"{prefix}/")["Contents"]
            assert len(stored) >= len(files), f"{name} left files out"
            client.delete_objects(
                Bucket=s3.bucket, Delete={"Objects": [{"Key": item["Key"]} for item in stored]}
            )
            print(f"  {name}: {seconds:.2f} s, {peak / 1e6:.0f} MB", flush=True)
            return seconds

        ratio = median_ratio(
            lambda: upload("orchestrate upload", [*ORCHESTRATE, "upload"]),
            lambda: upload("aws s3 sync", [aws, "s3", "sync", "--only-show-errors"]),
            args.rounds,
        )
    return report("upload of a 500 MB run against aws s3 sync", ratio, at_most=1)


if __name__ == "__main__":
    sys.exit(not main())
