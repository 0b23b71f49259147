"""The parts of adb-shell's route that the lab's adbd cannot show, against stand-ins."""

import json
import socket
import struct
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, utils

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError
from device_agents.shell import open_shell_agent
from tests.support.lab.process import free_port

ROOT = Path(__file__).parents[2]
TOKEN = bytes(range(20))


def test_a_usb_phone_is_found_without_the_adb_program(orchestrate, guest, tmp_path):
    env = {
        "PYTHONPATH": f"{ROOT}:{ROOT}/tests/support/usb_stand_in",
        "STAND_IN_USB_PORT": str(guest.phone.port),
        "ANDROID_ADB_SERVER_PORT": str(free_port()),
        "ADB_USB": "1",  # only the stand-in is scanned, as there is no adb to start
        **dict.fromkeys(("PATH", "HOME", "ANDROID_HOME", "ANDROID_SDK_ROOT"), str(tmp_path)),
    }
    rows = json.loads(orchestrate("devices", "--json", env=env).stdout)
    assert (rows[1]["name"], rows[1]["url"], rows[1]["state"]) == ("pixel8", "adb://USB0001", "ready")
    busy = orchestrate("clean", "--device", "adb://USB0001", status=1, env={**env, "STAND_IN_USB_BUSY": "1"})
    assert "Another program holds USB0001" in busy.stderr


def probe_a_phone_that_says(*replies):
    """Returns the error, and the payloads that the phone heard in its first connection."""
    heard = []

    def serve(listener):
        with suppress(OSError):
            while True:
                converse(listener)

    def converse(listener):
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            for command, payload in (*replies, (None, None)):
                if header := stream.read(24):
                    heard.append(stream.read(struct.unpack("<6I", header)[3]))
                if command:
                    word = int.from_bytes(command, "little")
                    fields = (word, 1, 0, len(payload), sum(payload), word ^ 0xFFFFFFFF)
                    connection.sendall(struct.pack("<6I", *fields) + payload)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        spec = DeviceSpec(
            "phone", f"adb://127.0.0.1:{listener.getsockname()[1]}", options={"adb": "adb-shell"}
        )
        with closing(open_shell_agent(spec)) as agent, pytest.raises(DeviceError) as error:
            agent.probe()
    return str(error.value), heard[: len(replies) + 1]


def test_a_phone_that_asks_for_a_key_gets_a_new_private_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    error, (_, signature, offered) = probe_a_phone_that_says((b"AUTH", TOKEN), (b"AUTH", TOKEN))
    assert "accept its USB debugging prompt" in error

    key = tmp_path / ".android/adbkey"
    assert key.stat().st_mode & 0o077 == 0
    assert offered == key.with_suffix(".pub").read_bytes() + b"\0"
    public = serialization.load_pem_private_key(key.read_bytes(), None).public_key()
    public.verify(signature, TOKEN, padding.PKCS1v15(), utils.Prehashed(hashes.SHA1()))


def test_wireless_debugging_points_to_the_adb_program():
    assert "Install the adb program and pair it" in probe_a_phone_that_says((b"STLS", b""))[0]
