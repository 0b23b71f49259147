"""ptebench removes or replaces only what it can show that it made."""

import ast
import gzip
import json
import shutil

import pytest

from device_agents.build.export import check_destination, export_bundle
from device_agents.build.offline import how_to_bring
from device_agents.build.sdk import sdk_to_bring
from device_agents.bundle import RunnerBundle
from device_agents.errors import UsageError
from device_agents.ownership import remove
from device_agents.ownership.outputs import check_output, write_output
from orchestrator.cli.report import _FORMATS
from orchestrator.formats.chrome import write_trace
from orchestrator.runfolder import RunFolder
from tests.support.command import ROOT
from tests.support.synthetic_runs import HOSTILE, synthetic_case, synthetic_run

OF_MODULES = {
    "os": {"remove", "unlink", "rmdir", "removedirs", "rename", "renames", "replace", "truncate"},
    "shutil": {"rmtree", "move"},
}
OVERWRITING = {"write_text", "write_bytes", "copy", "copy2", "copyfile", "copytree"}
# Every command that takes a path to write is here, so these write only through `ownership`.
TAKING_PATHS = ("orchestrator/cli/", "orchestrator/api.py", "orchestrator/report/")


def destroys(node, takes_paths):
    if isinstance(node, ast.ImportFrom):
        return bool(OF_MODULES.get(node.module, set()) & {alias.name for alias in node.names})
    if isinstance(node, ast.Attribute):
        of_module = OF_MODULES.get(getattr(node.value, "id", None), ())
        return node.attr in ("unlink", "rmdir", "rename", *of_module)
    if not isinstance(node, ast.Call):
        return False
    name = getattr(node.func, "attr", getattr(node.func, "id", None))
    if isinstance(node.func, ast.Attribute) and name == "replace":
        return len(node.args) == 1 and not node.keywords  # a string's takes two
    modes = [
        one.value
        for one in (*node.args, *(key.value for key in node.keywords))
        if isinstance(one, ast.Constant)
    ]
    overwrites = (name in OVERWRITING and node.args) or (name == "open" and {"w", "wb"} & set(modes))
    return takes_paths and bool(overwrites)


def lines_that_destroy(source, takes_paths=False):
    return sorted({node.lineno for node in ast.walk(ast.parse(source)) if destroys(node, takes_paths)})


def test_the_search_knows_each_way_to_lose_a_file():
    ways = "p.unlink()\np.replace(q)\nf(shutil.rmtree)\nfrom os import remove\nos.replace(p, q)\np.open('wb')"
    assert lines_that_destroy(f"{ways}\ns.replace(a, b)\nitems.remove(x)", True) == [1, 2, 3, 4, 5, 6]


def test_nothing_else_removes_or_replaces_a_file():
    paths = (path for package in ("orchestrator", "device_agents") for path in (ROOT / package).rglob("*.py"))
    named = {path.relative_to(ROOT).as_posix(): path for path in paths}
    found = [
        f"{name}:{line}"
        for name, path in named.items()
        if not name.startswith("device_agents/ownership/")
        for line in lines_that_destroy(path.read_bytes(), name.startswith(TAKING_PATHS))
    ]
    assert not found, "Go through device_agents.ownership"


def test_a_removal_stays_inside_its_folder(tmp_path):
    own, mine = tmp_path / "own", tmp_path / "other/mine"
    own.mkdir()
    mine.mkdir(parents=True)
    (own / "link").symlink_to(mine.parent)
    for path in (own, own / "..", own / "../other", own / "link/mine", mine, own / "link"):
        remove(path, inside=own)
    assert mine.exists() and not any(own.iterdir())


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return synthetic_run(tmp_path_factory.mktemp("stored") / "run", [synthetic_case(0, HOSTILE)])


@pytest.mark.parametrize("name", _FORMATS)
def test_each_format_is_known_again(stored, tmp_path, name):
    write_output(tmp_path / "out", "report", _FORMATS[name](*stored))
    write_output(tmp_path / "out", "report", "the next")
    assert (tmp_path / "out").read_text() == "the next"


def test_a_summary_with_the_users_notes_is_theirs(stored, tmp_path):
    (tmp_path / "pr.md").write_text(_FORMATS["markdown"](*stored) + "\nWhy it is slower: ...\n")
    with pytest.raises(UsageError, match="not a report that ptebench wrote"):
        check_output(tmp_path / "pr.md", "report")


@pytest.mark.parametrize("command", ["report", "history"])
def test_a_command_replaces_its_own_page_and_no_other_file(orchestrate, stored, tmp_path, command):
    run = stored[0].path
    words = (command, run if command == "report" else run.parent, "-o")
    page = "<!doctype html>\n<title>ptebench</title>\n<p>My notes on it"
    (tmp_path / "mine.html").write_text(page)
    (tmp_path / "link.html").symlink_to("mine.html")
    for taken in ("link.html", run / "result.json"):
        assert "Choose another name" in orchestrate(*words, taken, status=2).stderr
    assert (tmp_path / "mine.html").read_text() == page
    for _ in range(2):
        orchestrate(*words, "x.html")


def test_a_trace_replaces_only_a_trace_of_ptebenchs(tmp_path):
    path, about = tmp_path / "trace.json.gz", {"origin_ticks": 0}
    for _ in range(2):
        write_trace(path, [], about)
    path.write_bytes(theirs := gzip.compress(b'{"displayTimeUnit":"ms","traceEvents":[]}'))
    with pytest.raises(UsageError, match="not a trace that ptebench wrote"):
        write_trace(path, [], about)
    assert path.read_bytes() == theirs


def test_a_trace_url_on_a_users_file_stops_the_run_before_it_starts(orchestrate, demo_model, tmp_path):
    shutil.copy(demo_model, tmp_path / "net.pte")
    assert "net.pte exists" in orchestrate("net.pte", "--trace-url={model}.pte", status=2).stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("name", ["cases", "farm", ".builds", "report.html"])
def test_a_run_takes_over_nothing_in_its_folder(stored, tmp_path, name):
    (tmp_path / name).symlink_to("absent")
    with pytest.raises(UsageError, match=f"holds a {name}"):
        RunFolder.create(tmp_path, stored[0].plan)


def test_the_offline_script_spares_the_users(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATE_CACHE", str(tmp_path))
    script = tmp_path / "offline/download.sh"
    for version in ("1.5.1", "1.6.0"):
        assert str(script) in how_to_bring("it", [sdk_to_bring(version, "linux", "aarch64"), "curl -fLO x"])
    script.write_text(mine := "#!/bin/sh\nset -e\nwget data\n")
    assert str(script) not in how_to_bring("it", ["curl -fLO x"]) and script.read_text() == mine


def test_a_bundle_replaces_only_a_bundles_files(host_bundle, tmp_path):
    (tmp_path / "bundle.json").write_text('{"files": {}, "name": "a web page"}')
    with pytest.raises(UsageError, match="is not a runner bundle"):
        check_destination(tmp_path)

    folder = tmp_path / "bundle"
    export_bundle(host_bundle, folder)
    mine = [folder / "licenses/ours.txt", folder / "licenses/executorch.txt", folder / "lib/libmine.so"]
    for path in mine:
        path.write_text("mine")
    export_bundle(host_bundle.for_job({}), folder)
    assert all(path.read_text() == "mine" for path in mine)
    kept = {name for name in host_bundle.files if (folder / name).exists()}
    assert kept == host_bundle.for_job({}).files.keys() != host_bundle.files.keys()

    (folder / "lib/libexecutorch.so").write_text("patched")
    with pytest.raises(UsageError, match=r"Will not replace \S+libexecutorch\.so"):
        export_bundle(host_bundle, folder)


@pytest.mark.parametrize("earlier", [{"format": 1, "sources": None}, {"sources": "0" * 16}])
def test_another_releases_bundle_is_refused_with_a_command_that_works(
    orchestrate, host_bundle, demo_model, tmp_path, earlier
):
    folder = shutil.copytree(host_bundle.root, tmp_path / "old")
    manifest = json.loads((folder / "bundle.json").read_text())
    (folder / "bundle.json").write_text(json.dumps(manifest | earlier))
    program, *words = orchestrate(demo_model, "--runner=old", status=2).stderr.splitlines()[-1].split()
    assert program == "orchestrate" and not (tmp_path / "runs").exists()
    orchestrate(*words)
    assert RunnerBundle.load(folder).sha256 == host_bundle.sha256
    orchestrate(demo_model, "--runner=old", "--dry-run")


def test_an_inventorys_app_is_checked_before_any_device(orchestrate, demo_model, tmp_path):
    (tmp_path / "app").mkdir()
    manifest = {"format": 1, "flavour": "ios", "arch": "aarch64", "executorch": "1.6.0", "files": {}}
    (tmp_path / "app/bundle.json").write_text(json.dumps(manifest))
    (tmp_path / "app/signing.json").write_text('{"team_id": "ABCDE12345", "bundle_id": "org.example"}')
    (tmp_path / "devices.yaml").write_text(
        "devices: {iphone: {url: 'ios://00008030-0000000000000000', app: app}}"
    )
    refused = orchestrate(demo_model, "--device=iphone", status=2).stderr
    assert "runner build --target ios --team-id ABCDE12345 --bundle-id org.example" in refused


def test_a_trace_url_spares_the_users_object(orchestrate, demo_model, s3, s3_prefix):
    url = f"{s3_prefix}/trace.json.gz"
    words = (demo_model, "--passes=trace", "--iterations=2", f"--trace-url={url}")
    for _ in range(2):
        orchestrate(*words, env=s3.env)
    place = {"Bucket": s3.bucket, "Key": url.split("/", 3)[3]}
    s3.client().put_object(**place, Body=b"mine")
    assert "not a trace that ptebench wrote" in orchestrate(*words, env=s3.env, status=2).stderr
    assert s3.client().get_object(**place)["Body"].read() == b"mine"
