"""Marked secrets in the environment, in commands and in weights reach no upload and no run folder."""

import base64
import gzip
import io
import json
import re
import shlex
import shutil
import struct
import subprocess
import zipfile
import zlib
from contextlib import suppress

import pytest

from device_agents.host.redaction import output_without_secrets, without_secrets
from orchestrator.catalogue.passes import PASSES
from orchestrator.formats.pte import check_program, read_program, without_weights
from orchestrator.publish.fetch import open_run
from orchestrator.report.html import write_report
from orchestrator.runfolder import RunFolder
from orchestrator.runfolder.document import load_document
from orchestrator.runfolder.losses import lost_files
from orchestrator.storage.location import Location
from tests.support.command import ANY_VERDICT, QUICK

SECRET, WEIGHTS = "planted-s3cr3t", b"wei>ght>mar>ked>"
# Enough of them that some lie in the part of the stack that a profiler copies.
ENVIRONMENT = dict.fromkeys(("A_PLAIN_NAME", "HF_TOKEN", "QNN_API_KEY", *(f"V{n}" for n in range(9))), SECRET)
BUILD = f"HF_TOKEN={SECRET}-1; echo $HF_TOKEN $QNN_API_KEY https://me:{SECRET}-2@host.test/a; : -p{SECRET}-3"


def layers(content):
    """The bytes, and all that is packed or encoded inside them."""
    yield content
    if content[:2] == b"PK":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from layers(archive.read(name))
    for unpack in (gzip.decompress, zlib.decompress, lambda packed: zlib.decompress(packed, -15)):
        with suppress(OSError, EOFError, zlib.error):
            if unpacked := unpack(content):
                yield from layers(unpacked)
    for text in re.findall(rb'"([A-Za-z0-9+/]{40,}={0,2})"', content):
        with suppress(ValueError):
            yield from layers(base64.b64decode(text))


def leaking(files):
    assert files
    marks = (SECRET.encode(), WEIGHTS)
    return {
        name for name, content in files.items() for one in layers(content) if any(m in one for m in marks)
    }


def uploaded(s3, url):
    location, client = Location.parse(url), s3.client()
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=location.bucket, Prefix=location.prefix)
    keys = [item["Key"] for page in pages for item in page["Contents"]]
    return {key: client.get_object(Bucket=location.bucket, Key=key)["Body"].read() for key in keys}


def stored(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def synthetic_recording():
    """A perf.data with one sample, whose copied stack holds a variable."""
    stack = f"A_PLAIN_NAME={SECRET}".encode().ljust(64, b"\0")
    sample = struct.pack("<IHHQ64sQ", 9, 0, 88, 64, stack, 64)
    event = struct.pack("<24xQ64x", 1 << 13)
    return struct.pack("<8s6Q", b"PERFILE2", 56, 96, 56, 96, 152, len(sample)) + event + sample


@pytest.fixture
def command(orchestrate, s3, tmp_path):
    """With the secrets in its environment. Uploads go to `command.url`."""

    def run(*words, **options):
        return orchestrate(*words, env={**s3.env, **ENVIRONMENT}, **options)

    run.url = f"s3://{s3.bucket}/{tmp_path.name}"
    return run


def test_the_search_sees_through_packing():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("page", b'"%s"' % base64.b64encode(gzip.compress(bytes(range(99)) + WEIGHTS * 9)))
    assert leaking({"packed": archive.getvalue(), "clean": gzip.compress(b"text")}) == {"packed"}


@pytest.mark.parametrize("name", ["marked_weights.pte", "inline_constants.pte"])
def test_a_program_without_its_weights_reads_the_same(zoo, tmp_path, name):
    model, kept = zoo("marked_weights").with_name(name), tmp_path / "program.bin"
    assert WEIGHTS in model.read_bytes()[: check_program(model).program_size]
    kept.write_bytes(without_weights(model))
    assert WEIGHTS not in kept.read_bytes()
    assert read_program(kept) == read_program(model)
    assert without_weights(kept) == kept.read_bytes()


def test_no_pass_or_command_leaks(command, s3, zoo, tmp_path):
    model, upload = zoo("marked_weights"), ("--upload", command.url, "--export-perfetto")
    passes = ",".join(name for name in PASSES if name not in ("generate", "quality"))
    brief = ("--launches=2", "--time-budget=0.3", "--duration=1", "--threads=1")
    traces = ("--trace-url", f"{command.url}/traces/{{model}}.json")
    command(model, f"--passes={passes}", *brief, "--out=runs/all", *upload, *traces, status=(0, 1))
    command("ab", model, model, *QUICK, "--passes=timing,trace", "--out=runs/ab", *upload, status=ANY_VERDICT)
    command("merge", "runs/all", "--out=runs/merged", *upload, status=(0, 1))
    command("report", "runs/all", status=(0, 1))
    files = uploaded(s3, command.url)
    assert [name for name in files if name.endswith("/program.bin")]
    assert bool(shutil.which("perf")) <= any(name.endswith("/samples.txt") for name in files)
    assert not leaking(files | stored(tmp_path / "runs"))
    for recording in tmp_path.glob("runs/all/cases/*/raw/stacks-000/perf.data"):
        again = ["perf", "script", "-i", recording, "--ns", "--no-inline", "-F", "tid,time,event,ip,sym,dso"]
        lines = subprocess.check_output(again, text=True).count("\n")
        assert lines > 0.95 * recording.with_name("samples.txt").read_text().count("\n")  # it still unwinds


def test_a_search_keeps_its_build_command_to_itself(command, s3, zoo, tmp_path):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-q"], cwd=tmp_path, check=True)
    for name in ("mlp", "work_100"):
        shutil.copy(zoo(name), tmp_path / "source")
        for words in (["add", "source"], ["commit", "-qm", name]):
            subprocess.run([*git, *words], cwd=tmp_path, check=True)
    build = f"{BUILD}; cp source model.pte"
    search = ("bisect", "--git=HEAD~1..HEAD", "--build", build, *QUICK, "--out=run", "--upload", command.url)
    command(*search, status=(0, 1, 3, 4))
    assert list(tmp_path.glob("run/cases/*/raw/timing-000"))
    assert not leaking(uploaded(s3, command.url) | stored(tmp_path / "run"))


def test_what_an_earlier_release_stored_stays_out_of_an_upload(command, s3, zoo, tmp_path, request):
    model, folder = zoo("marked_weights"), tmp_path / "run"
    command(model, *QUICK, "--passes=timing,trace", "--out", folder)
    run, words = RunFolder.open(folder), ["orchestrate", "bisect", "--build", BUILD]
    [case] = map(run.of, run.plan.cases)
    (case.raw / "program.bin").write_bytes(model.read_bytes()[: check_program(model).program_size])
    for launch, recording in (
        ("stacks-000", synthetic_recording()),
        ("stacks-001", synthetic_recording()[:-9]),
    ):
        (case.raw / launch).mkdir()
        (case.raw / launch / "perf.data").write_bytes(recording)
    (case.raw / "done.json").unlink()
    case.mark_done()
    for name in ("plan.json", "result.json"):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | {"command": words}))
    document = load_document(run)
    assert json.dumps(shlex.join(words)) in write_report(run, document).read_text()
    before = stored(folder)
    assert len(leaking(before)) == 6

    done = command("upload", folder, command.url)

    assert re.findall(r"(stacks-\d+)/perf.data is not uploaded", done.stderr) == ["stacks-001"]
    assert not leaking(uploaded(s3, command.url))
    assert stored(folder) == before
    request.getfixturevalue("s3_prefix")
    copy = open_run(done.stdout.strip())
    assert not lost_files(copy.of(case.case), None)
    assert load_document(copy)["results"] == document["results"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("HF_TOKEN=a PGPASSWORD='b c' make", "HF_TOKEN=*** PGPASSWORD=*** make"),
        (
            "run --env AWS_SECRET_ACCESS_KEY=a --api-key b",
            "run --env AWS_SECRET_ACCESS_KEY=*** --api-key ***",
        ),
        ("-H 'Authorization: Bearer a'", "-H 'Authorization: Bearer ***'"),
        *(
            (harmless, harmless)
            for harmless in ("--prompt-tokens 8 --passes=timing", "TOKENIZERS_PARALLELISM=0 KEY_FILE=id.pem")
        ),
    ],
)
def test_a_secret_is_known_by_its_name(text, shown):
    assert without_secrets(text) == shown


def test_a_programs_output_loses_the_secrets_that_it_was_given(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "of-the-environment")
    output = "of-the-environment, of-the-command"
    assert output_without_secrets(output, "MY_SECRET='of-the-command' make") == "***, ***"


def test_the_working_folder_is_no_password(monkeypatch):
    monkeypatch.setenv("PWD", "/home/someone/project")
    monkeypatch.setenv("MYSQL_PWD", "of-a-database")
    told = output_without_secrets("/home/someone/project/a.csv, of-a-database")
    assert told == "/home/someone/project/a.csv, ***"
