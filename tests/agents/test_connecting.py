"""A cut and a stall at every step of connecting. Neither may be taken for a refusal."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import groupby
from urllib.parse import urlsplit

import pytest

from device_agents.contract import Monitor
from device_agents.errors import DeviceError, TransportError
from device_agents.shell.link import Link
from device_agents.transports import open_transport
from tests.support.adb_gate import AdbGate
from tests.support.device_fixtures import routes
from tests.support.device_rig import wait_until
from tests.support.fault_proxy import through_proxy
from tests.support.lab.process import new_ssh_key

PATIENT_S = 120


@contextmanager
def link_to(spec, folder):
    folder.mkdir()
    with through_proxy(spec, folder) as (proxied, proxy):
        link = Link(open_transport(proxied), proxied, Monitor())
        try:
            yield link, proxy
        finally:
            link.transport.disconnect()


def steps_not_survived(spec, folder, stall_s):
    """Each time that the other side is to speak, up to a first command's end, its words never arrive."""
    with link_to(spec, folder / "clean") as (link, proxy):
        link.run("echo hello", PATIENT_S)
        steps = [next(turn) for _, turn in groupby(proxy.steps, key=lambda step: step[0])]
    assert len(steps) >= 6

    def suffer(fault):
        with link_to(spec, folder / "-".join(map(str, fault))) as (link, proxy):
            proxy.arm(*fault)
            try:
                # A fault may strike after the answer, so that only the next command meets it.
                has_struck = False
                while not has_struck:
                    has_struck = bool(proxy.faults)
                    try:
                        link.run_once("echo hello", stall_s)
                    except TransportError:
                        has_struck = bool(proxy.faults)
                said = link.run("echo hello", PATIENT_S).stdout
            except DeviceError as error:
                said = str(error)
            return None if said == "hello\n" else (fault, said)

    with ThreadPoolExecutor(12) as pool:
        faults = [(kind, *step) for kind in ("cut", "stall") for step in steps]
        return list(filter(None, pool.map(suffer, faults)))


@contextmanager
def behind_key_check(spec, owner):
    with closing(AdbGate(urlsplit(spec.url).port, owner)) as gate:
        yield replace(spec, url=f"adb://127.0.0.1:{gate.port}", options={**spec.options, "link_timeout": 8})


@routes("openssh")
def test_ssh_with_a_wrong_key_before_the_right_one(rig, tmp_path):
    new_ssh_key(tmp_path / "wrong")
    options = {**rig.spec.options, "link_timeout": 3, "ssh_config": str(tmp_path / "config")}
    keys = (tmp_path / "wrong", options.pop("identity_file"))
    (tmp_path / "config").write_text("".join(f'IdentityFile "{key}"\n' for key in keys))
    # paramiko's own time-outs must pass before the link's, as they do in a long command.
    assert steps_not_survived(replace(rig.spec, options=options), tmp_path, stall_s=4.5) == []


@routes("adb-program", "adb-shell")
def test_adb_with_a_key_check(rig, tmp_path):
    with behind_key_check(rig.spec, "accepts") as spec:
        assert steps_not_survived(spec, tmp_path, stall_s=3) == []


@routes("adb-program", "adb-shell")
def test_a_prompt_that_nobody_answers_is_still_named(rig, tmp_path):
    def is_named():
        with pytest.raises(TransportError) as failure:
            link.run_once("true", 1)
        return "accept its USB debugging prompt" in failure.value.remedy

    with behind_key_check(rig.spec, "away") as spec, link_to(spec, tmp_path / "link") as (link, _):
        wait_until(is_named)  # on a busy host, an attempt may end before the phone has prompted
