import pytest

from device_agents.shell import postmortem
from tests.support.device_fixtures import routes
from tests.support.device_rig import is_alive

OLD_RESULT = """echo '{"id": "yesterday", "status": "ok"}' >result.json"""


@routes("local")
@pytest.mark.parametrize(
    ("script", "status", "words"),
    [
        (OLD_RESULT, "crashed", "wrote no result"),
        ("echo '{\"id' >result.json", "crashed", "wrote no result"),
        ("finish; echo last words; exit 3", "crashed", "status 3: last words"),
        ("no-such-library", "error", "status 127"),
        ("echo load >phase; kill -7 $$", "crashed", "SIGBUS during load"),
    ],
)
def test_only_a_clean_exit_with_its_own_result_is_ok(rig, script, status, words):
    outcome, _ = rig.launch(rig.hold(), script)
    assert outcome.status == status and words in outcome.error


@routes("local")
def test_a_runner_that_ignores_its_deadline_is_stopped(rig, monkeypatch):
    monkeypatch.setattr("device_agents.shell.launch.GRACE_S", 0)
    agent = rig.hold()
    outcome, folder = rig.launch(
        agent, "trap '' TERM; echo $$ >pid; echo warmup >phase; sleep 300", timeout_s=1
    )
    assert (outcome.status, outcome.phase) == ("timeout", "warmup")
    assert not is_alive(agent, (folder / "pid").read_text())


@routes("dropbear")
def test_a_kill_for_memory_is_named_and_an_old_result_is_unused(rig):
    group = "/tmp/cgroup/small"
    agent = rig.hold()
    limit = f"echo +memory >{group}/../cgroup.subtree_control && echo 4M >{group}/memory.max"
    apply = f"mkdir -p /tmp/cgroup && mount -t cgroup2 none /tmp/cgroup && mkdir {group} && {limit}"
    assert agent.shell.change("cgroup", apply, f"rmdir {group}; umount /tmp/cgroup").status == 0

    hog = "exec dd if=/dev/zero of=/dev/null bs=64M count=1"
    outcome, folder = rig.launch(
        agent, f"{OLD_RESULT}; echo load >phase; echo $$ >{group}/cgroup.procs; {hog}"
    )
    assert (outcome.status, outcome.signal, outcome.phase) == ("out_of_memory", "SIGKILL", "load")
    assert "Killed process" in outcome.system_log
    assert not (folder / "result.json").exists()


def test_only_the_runners_lines_are_kept_from_a_synthetic_logcat():
    lines = [
        "05-01 10:00:00.100   612   612 I lowmemorykiller: Kill 'com.other' (999), uid 10100 to free 4321kB",
        "05-01 10:00:01.000  4321  4321 F libc    : Fatal signal 11 (SIGSEGV) in tid 4321 (runner)",
        "05-01 10:00:01.100  4400  4400 F DEBUG   : pid: 4321, tid: 4321, name: runner  >>> runner <<<",
        "05-01 10:00:01.100  4400  4400 F DEBUG   :       #00 pc 000000000001f00c  /data/local/tmp/runner",
        "05-01 10:00:02.4321 43210 43210 I ActivityManager: idle",
    ]
    found = postmortem.read("\n".join(["oom_kill 4321", *lines]), 4321)
    assert found.lines.splitlines() == lines[1:4]
    assert (found.names_memory, found.oom_kills) == (False, 4321)
    assert postmortem.read("\n".join(lines), 999).names_memory
