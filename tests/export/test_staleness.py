"""What an export's code looked at, recorded and checked without torch."""

import json
import os
import shutil
import sys

import pytest

from orchestrator.export import dependencies
from orchestrator.export.request import Source
from orchestrator.export.worker.reads import Reads
from orchestrator.export.worker.watching import watching

IMPORTS = "import glob, importlib.metadata, os, shutil, subprocess, tempfile\nfrom pathlib import Path\n"
ADD, TOUCH = "echo > saved/3.pt", "touch -d tomorrow saved/1.pt"
CHANGES = {
    "open(max(glob.glob('saved/*.pt'))).close()": ADD,
    "sorted(Path('saved').iterdir())": ADD,
    "list(Path('.').rglob('*.pt'))": "mkdir saved/new",
    "list(os.walk('saved'))": "rm saved/1.pt",
    "glob.glob('later/*.pt')": "mkdir later; echo > later/1.pt",
    "max(glob.glob('saved/*'), key=os.path.getmtime)": TOUCH,
    "max(Path('saved').iterdir(), key=lambda path: path.stat().st_mtime)": TOUCH,
    "max(list(os.scandir('saved')), key=lambda entry: entry.stat().st_mtime)": TOUCH,
    "os.path.exists('saved/3.pt')": ADD,
    "Path('saved/3.pt').is_file()": ADD,
    "os.access('saved/3.pt', os.R_OK)": ADD,
    "Path('saved/1.pt').exists()": "rm saved/1.pt",
    "try: open('saved/3.pt')\nexcept OSError: pass": ADD,
    "try: import overrides\nexcept ImportError: pass": "echo > overrides.py",
    "Path('latest').resolve().read_text()": "ln -sf saved/1.pt latest",
    "Path('latest').read_text()": "ln -sf saved/1.pt latest",
    "Path('saved/1.pt').read_text(); subprocess.run('echo meanwhile > saved/1.pt', shell=True)": ":",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    (folder / "saved").mkdir(parents=True)
    for name in "12":
        (folder / f"saved/{name}.pt").write_text(name)
    (folder / "latest").symlink_to("saved/2.pt")
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    return folder


def recorded(project, code):
    reads = Reads(Source("file", "net.py", str(project), "build"), project.parent / "work")
    with watching(reads):
        exec(compile(IMPORTS + code, str(project / "net.py"), "exec"), {"__name__": "net"})
    record = reads.record()
    return json.loads(json.dumps({**record, "variables": dependencies.hashed_variables(record["variables"])}))


def changes(record, folder):
    return list(dependencies.changes(record, folder))


@pytest.mark.parametrize("code", CHANGES)
def test_what_the_code_would_now_find_otherwise_is_a_change(project, code):
    record = recorded(project, code)
    assert bool(changes(record, project)) == ("meanwhile" in code)
    assert os.system(CHANGES[code]) == 0
    assert changes(record, project)


@pytest.mark.parametrize(
    "code",
    [
        "os.getenv('NET_SIZE')",
        "'NET_SIZE' in os.environ",
        "os.path.expandvars('$NET_SIZE')",
        "os.environ.setdefault('NET_SIZE', 'small'); del os.environ['NET_SIZE']",
        "[name for name in os.environ if name.startswith('NET_')]",
    ],
)
def test_a_variable_that_appears_is_a_change(project, monkeypatch, code):
    record = recorded(project, code)
    assert not changes(record, project)
    monkeypatch.setenv("NET_SIZE", "")
    assert changes(record, project)


def test_a_variable_is_recorded_as_a_hash(project, monkeypatch):
    monkeypatch.setenv("NET_TOKEN", "marked-secret")
    record = recorded(project, "os.environ['NET_TOKEN']")
    assert "marked-secret" not in json.dumps(record)
    monkeypatch.setenv("NET_TOKEN", "another")
    assert changes(record, project) == ["$NET_TOKEN"]


def test_ordinary_work_keeps_an_export_and_so_does_a_move(project, monkeypatch):
    code = """
importlib.metadata.version('pytest')
os.makedirs('saved', exist_ok=True)
if Path('saved/2.pt').resolve().is_file(): Path(max(glob.glob('saved/*.pt'))).read_text()
with tempfile.TemporaryDirectory(dir='.') as scratch:
    shutil.copy('saved/1.pt', scratch)
    [path.read_text() for path in Path(scratch).iterdir()]
"""
    record = recorded(project, code)
    monkeypatch.setenv("UNREAD", "1")
    (project / "runs").mkdir()
    assert not changes(record, project)
    moved = shutil.copytree(project, project.with_name("moved"), copy_function=shutil.copyfile)
    assert not changes(record, moved)


def test_an_export_that_looked_outside_its_folder_serves_no_other_checkout(project):
    (project.parent / "shared.txt").write_text("1")
    record = recorded(project, "Path('../shared.txt').read_text()")
    assert not changes(record, project)
    assert changes(record, shutil.copytree(project, project.parent / "base/project"))


def test_a_module_from_pythonpath_depends_on_it(project, monkeypatch):
    (project / "saved/library_of_nets.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(project / "saved"))
    monkeypatch.syspath_prepend(project / "saved")
    record = recorded(project, "import library_of_nets")
    del sys.modules["library_of_nets"]
    monkeypatch.setenv("PYTHONPATH", str(project / "other"))
    assert changes(record, project) == ["$PYTHONPATH"]


@pytest.mark.parametrize("name", ["preprocessor_config.json", "merges.txt"])
def test_a_checkpoints_folder_depends_on_what_it_holds(project, name):
    (project / "saved/merges.txt").write_text("a b")
    reads = Reads(Source("hub_folder", "saved", str(project)), project / "work")
    reads.note_checkpoint(project / "saved")
    record = {**reads.record(), "variables": dependencies.hashed_variables([])}
    assert not changes(record, project)
    (project / "saved" / name).write_text("{}")
    assert changes(record, project)
