"""The lab that `ci/lab` started around this process, if any; otherwise a part is started on demand."""

import json
import os
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict

from tests.support.lab.guest import Guest, Phone, start_guest
from tests.support.lab.quirks import switched_on
from tests.support.lab.s3 import S3Server, start_s3
from tests.support.lab.sshd import SshServer

VARIABLE = "PTEBENCH_LAB"


@contextmanager
def start_lab(folder, quirks=()):
    """Yields the variables for a command that is to use the whole lab."""
    with start_s3(folder / "s3") as s3, start_guest(folder / "guest") as guest, ExitStack() as stack:
        description = folder / "lab.json"
        description.write_text(json.dumps({"guest": asdict(guest), "s3": asdict(s3)}))
        env = {**guest.env, **s3.env, VARIABLE: str(description)}
        for name in quirks:
            env |= stack.enter_context(switched_on(name, guest))
        yield env


def use_guest(folder):
    if running := _running("guest"):
        phone, board = Phone(**running["phone"]), SshServer(**running["board"])
        return nullcontext(Guest(phone, board, running["inventory"]))
    return start_guest(folder)


def use_s3(folder):
    running = _running("s3")
    return nullcontext(S3Server(**running)) if running else start_s3(folder)


def _running(part):
    if VARIABLE not in os.environ:
        return None
    with open(os.environ[VARIABLE]) as description:
        return json.load(description)[part]
