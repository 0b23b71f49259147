"""A sweep's exports run at once, as far as the cores and the memory allow."""

import os
import threading

import pytest

from orchestrator.export import side_by_side as module
from orchestrator.export.side_by_side import BATCH, Room, memory_for, side_by_side
from tests.support.command import ROOT, started, wait_until

GIB = 1 << 30


@pytest.mark.parametrize(
    ("cores", "free", "at_once"), [(3, 64, 3), (8, 64, 6), (8, 5, 2), (1, 64, 1), (8, 1, 1)]
)
def test_as_many_run_at_once_as_there_is_room_for(monkeypatch, cores, free, at_once):
    monkeypatch.setattr(module, "cores", lambda: cores)
    monkeypatch.setattr(module, "free_bytes", lambda: free * GIB)
    meeting, threads = threading.Barrier(at_once, timeout=60), set()

    def job(number):
        threads.add(threading.get_ident())
        meeting.wait()
        return number

    assert side_by_side([lambda number=number: job(number) for number in range(6)]) == list(range(6))
    assert len(threads) == at_once and BATCH.get() is None


def test_a_large_model_waits_until_the_memory_is_its_own(tmp_path):
    room, entered = Room(str(tmp_path), 2, 4 * GIB), threading.Event()

    def large():
        with memory_for(100 * GIB, room):
            entered.set()

    with memory_for(0, room):
        with memory_for(0, room):  # two small ones fit together
            threading.Thread(target=large).start()
        assert not entered.wait(0.5)
    assert entered.wait(60)


@pytest.mark.skipif(module.cores() < 2 or module.free_bytes() < 4 * GIB, reason="has room for one export")
def test_a_sweeps_workers_run_at_once_and_a_failure_ends_them_all(tmp_path):
    (tmp_path / "net.py").touch()
    (tmp_path / "torch.py").write_text("import os, time; open(f'pid.{os.getpid()}', 'w'); time.sleep(120)")
    env = {"ORCHESTRATE_CACHE": str(tmp_path / "cache"), "PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path}"}
    with started("net.py:build", "--precision=fp32,int8", cwd=tmp_path, env=env) as command:
        wait_until(lambda: len(list(tmp_path.glob("pid.*"))) == 2)
        failing, other = (int(path.suffix[1:]) for path in tmp_path.glob("pid.*"))
        os.kill(failing, 9)
        assert "signal 9" in command.communicate(timeout=60)[1] and command.returncode == 2
    wait_until(lambda: not os.path.exists(f"/proc/{other}/cwd"), 20)
