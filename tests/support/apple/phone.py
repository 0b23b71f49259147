"""The device behind the stand-in tools: a folder, named by $STAND_IN_PHONE, and real processes."""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

PHONE_UDID = "00008120-000A1B2C3D4E5F60"
SIMULATOR_UDID = "5A1B2C3D-0000-4000-8000-000000000001"


class Phone:
    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ["STAND_IN_PHONE"])
        self.container = self.folder / "container"
        self.logs = self.folder / "logs"

    def set(self, condition, times=1000):
        """Makes a condition hold, for good or for the next few times that it is asked about."""
        (self.folder / f"is-{condition}").write_text(str(times))

    def unset(self, condition):
        (self.folder / f"is-{condition}").unlink(missing_ok=True)

    def has(self, condition):
        flag = self.folder / f"is-{condition}"
        left = int(flag.read_text()) if flag.exists() else 0
        if left:
            self.set(condition, left - 1)
        return left > 0

    def record(self, words):
        with (self.folder / "calls").open("a") as calls:
            calls.write(json.dumps(words) + "\n")

    def calls(self, *words):
        """The calls so far in which every one of `words` appears."""
        lines = (self.folder / "calls").read_text().splitlines()
        return [json.loads(line) for line in lines if all(word in line for word in words)]

    def app(self, bundle_id):
        return next(self.folder.glob(f"apps/*/{bundle_id}/*.app"), None)

    def install(self, source):
        # Imported here, as every call of a tool starts Python anew.
        import plistlib
        import shutil

        bundle_id = plistlib.loads(Path(source, "Info.plist").read_bytes())["CFBundleIdentifier"]
        shutil.rmtree(self.folder / "apps", ignore_errors=True)
        app = self.folder / "apps" / os.urandom(8).hex() / bundle_id / Path(source).name
        shutil.copytree(source, app)
        (app / "ptebench").chmod(0o755)
        (self.container / "Documents").mkdir(parents=True, exist_ok=True)
        return bundle_id

    def receive(self, source, remote):
        """Like the real tools, it makes no folders."""
        content = Path(source).read_bytes()
        damaged = "incoming" in remote and self.has("damaging-pushes")
        (self.container / remote).write_bytes(content[::-1] if damaged else content)

    def send(self, source, destination):
        content = source.read_bytes()
        cut = source.name == "result.json" and self.has("cutting-pulls")
        Path(destination).write_bytes(content[: len(content) // 2] if cut else content)

    @property
    def pid(self):
        """The running app's, if there is one."""
        return next((int(path.suffix[1:]) for path in self.folder.glob("running.*")), None)

    def kill(self, number=signal.SIGKILL):
        if pid := self.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
            while self.pid == pid:
                time.sleep(0.005)

    def kill_for_memory(self):
        processes = [{"name": "ptebench", "pid": self.pid, "reason": "per-process-limit"}, {"pid": 1}]
        self.logs.mkdir(exist_ok=True)
        report = '{"bug_type":"298"}\n' + json.dumps({"processes": processes}, indent=1)
        (self.logs / "JetsamEvent-2026-01-02-030405.ips").write_text(report)
        (self.logs / "JetsamEvent-2025-01-02-030405.ips").write_text('{}\n{"processes": []}')
        self.kill()

    def launch(self, bundle_id, arguments):
        """Starts the app apart from the tool. Returns its pid, and a stream that ends with its status."""
        self.kill()
        program = self.app(bundle_id) / "ptebench"
        reading, writing = os.pipe()
        sys.stdout.flush()
        if os.fork() == 0:
            os.close(reading)
            self._supervise([program, *arguments], writing)
        os.close(writing)
        news = os.fdopen(reading)
        return int(news.readline()), news

    def _supervise(self, command, news):
        try:
            os.setsid()
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            os.chdir("/")
            pid = os.posix_spawn(command[0], command, {"HOME": str(self.container)})
            (self.folder / f"running.{pid}").touch()
            with suppress(BrokenPipeError):
                os.write(news, f"{pid}\n".encode())
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            (self.folder / f"running.{pid}").unlink()
            os.write(news, f"{status}\n".encode())
        finally:
            os._exit(0)


def parse(words, commands):
    """`commands` maps each documented command to its options (`=` marks a value) and its count of operands.

    Returns the command, options and operands, or exits as a tool does for anything else. A count of None is
    for a launch, where all that follows the first operands goes to the app.
    """
    command = next((name for name in commands if words[: len(name.split())] == name.split()), None)
    if command is None:
        sys.exit(f"stand-in: unknown command {words}")
    allowed, count = commands[command]
    rest, options, operands = list(words[len(command.split()) :]), {}, []
    while rest:
        word = rest.pop(0)
        if not word.startswith("-") or (count is None and operands):
            operands.append(word)
        elif f"{word}=" in allowed.split():
            options[word] = rest.pop(0)
        elif word in allowed.split():
            options[word] = True
        else:
            sys.exit(f"stand-in: unknown option {word}")
    if count is not None and len(operands) != count:
        sys.exit(f"stand-in: `{command}` takes {count} operands, not {operands}")
    return command, options, operands
