"""Models and runners on a remote device: addressed by hash, verified, and kept under a size limit."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from shlex import join, quote

from device_agents.contract import DeviceSpec, Job, Monitor
from device_agents.errors import DeviceError
from device_agents.host.files import HostFile
from device_agents.options import size_option
from device_agents.shell.download import download, plan_download
from device_agents.shell.lease import Lease
from device_agents.shell.transfer import Staged, changed_during_run, free_space

HEADROOM = 16 << 20  # for what a launch writes
LIGHT_DOWNLOAD = 1 << 20
SEND_ATTEMPTS = 3
CONTENT = "content"

Entries = Mapping[str, Mapping[str, HostFile]]  # a folder of the cache, and the files in it by name


@dataclass
class Survey:
    sizes: dict[str, int]  # of the cache's entries, the least recently used first
    free: int | None

    @classmethod
    def parse(cls, output: str) -> "Survey":
        entries = re.findall(r"^(\d+)\s+([0-9a-f]{64})$", output, re.MULTILINE)
        return cls({key: int(kib) * 1024 for kib, key in entries}, free_space(output))


class DeviceCache:
    """The `Storage` of ssh and adb. The device hashes a file before its first use in each lease."""

    def __init__(self, lease: Lease, spec: DeviceSpec, monitor: Monitor, is_host: bool) -> None:
        self._lease = lease
        self._name = spec.name
        self._monitor = monitor
        self._limit = size_option(spec, "cache_limit")
        self._pull_limit = size_option(spec, "pull_limit")
        # A device that is the host runs its launches, pushes included, clear of other work already.
        self._host_work: Callable[[], AbstractContextManager[object]]
        self._host_work = nullcontext if is_host else monitor.host_work
        self._verified: set[str] = set()
        self._is_over_limit = False

    def stage(self, jobs: Sequence[Job]) -> list[Staged]:
        entries = {job.runner.sha256: job.runner.files for job in jobs}
        entries |= {file.sha256: {CONTENT: file} for job in jobs for file in job.files.values()}
        if unverified := {key: files for key, files in entries.items() if key not in self._verified}:
            missing, survey = self._inspect(unverified)
            self._make_room(survey, sum(file.size for file in missing.values()), set(entries))
            if missing:
                self._send(missing)
                self._monitor.phase("running")
            self._verified.update(entries)
        cache = self._lease.cache
        return [
            Staged(
                f"{cache}/{job.runner.sha256}",
                {role: f"{cache}/{file.sha256}/{CONTENT}" for role, file in job.files.items()},
            )
            for job in jobs
        ]

    def listing_script(self, folders: Sequence[str]) -> str:
        return self._lease.patiently(f"list_files {join(folders)}", self._pull_limit)

    def collect(self, launch: str, listing: str, out_dirs: Sequence[Path]) -> list[list[str]]:
        files, too_large = plan_download(launch, listing, out_dirs, self._pull_limit)
        is_heavy = sum(file.size for file in files) > LIGHT_DOWNLOAD
        with self._host_work() if is_heavy else nullcontext():
            download(self._lease, files)
        return too_large

    def trim(self) -> None:
        if self._is_over_limit:
            self._make_room(Survey.parse(self._work("survey_cache || true", 0)), 0, set())

    def _inspect(self, entries: Entries) -> tuple[dict[str, HostFile], Survey]:
        """The files that are missing or damaged, by their path in the cache, and what the cache holds."""
        wanted = {f"{key}/{name}": file for key, files in entries.items() for name, file in files.items()}
        script = (
            f'cd "$CACHE" || exit\n'
            f"touch -c {join(entries)}; $SHA256 {join(wanted)} 2>/dev/null; survey_cache || true"
        )
        output = self._work(script, sum(file.size for file in wanted.values()))
        found = {path: digest for digest, path in re.findall(r"^([0-9a-f]{64}) [ *](.+)$", output, re.M)}
        missing = {path: file for path, file in wanted.items() if found.get(path) != file.sha256}
        return missing, Survey.parse(output)

    def _make_room(self, survey: Survey, incoming: int, needed: set[str]) -> None:
        """Evicts the least recently used entries. What a launch needs stays, even above the limit."""
        excess = sum(survey.sizes.values()) + incoming - self._limit
        shortage = incoming + HEADROOM - survey.free if incoming and survey.free is not None else 0
        spare = {key: size for key, size in survey.sizes.items() if key not in needed}
        if shortage > sum(spare.values()):
            raise DeviceError(
                f"{self._name} has {_mib(survey.free or 0)} of free space, and {_mib(incoming + HEADROOM)} "
                "are needed",
                "Free some there, or set `workdir` in the inventory to a larger file system.",
            )
        evicted, freed = [], 0
        for key, size in spare.items():
            if freed < max(excess, shortage):
                evicted.append(key)
                freed += size
        if evicted:
            self._verified -= set(evicted)
            self._work(f'cd "$CACHE" && rm -rf {join(evicted)}', freed)
        self._is_over_limit = freed < excess

    def _send(self, missing: dict[str, HostFile]) -> None:
        for _ in range(SEND_ATTEMPTS):
            total, done = sum(file.size for file in missing.values()), 0
            self._monitor.phase(f"pushing {_mib(total)}")
            for index, file in enumerate(missing.values()):
                self._push(file, f"{self._lease.jobs}/{index}.part", done, total)
                done += file.size
            reply = self._lease.run(self._lease.patiently(_install_script(missing), total))
            missing = {path: file for path, file in missing.items() if path not in reply.stdout.split("\n")}
            if not missing:
                return
            for file in missing.values():
                if HostFile.of(file.path).sha256 != file.sha256:
                    raise changed_during_run(file)
        raise DeviceError(
            f"{next(iter(missing.values())).path.name} keeps arriving damaged on {self._name}",
            f"Check the device's storage. {reply.stderr.strip()[-300:]}".strip(),
        )

    def _push(self, file: HostFile, target: str, done: int, total: int) -> None:
        def attempt() -> None:
            with self._lease.transferring() as moved:

                def progress(sent: int) -> None:
                    moved()
                    self._monitor.transfer(done + sent, total)

                self._lease.link.transport.push(file.path, target, progress)

        with self._host_work():
            self._lease.link.retry(attempt)

    def _work(self, script: str, size: int) -> str:
        return self._lease.output(self._lease.patiently(script, size))


def _install_script(files: Mapping[str, HostFile]) -> str:
    """Moves the uploads whose hash is right into the cache, and prints their paths."""
    folders = sorted({path.rpartition("/")[0] for path in files})
    lines = [
        f'cd "$CACHE" && mkdir -p {join(folders)} && cd "$JOBS" || exit',
        "sweep_jobs; prepare_uploads",
    ]
    for index, (path, file) in enumerate(files.items()):
        lines.append(f'install_file {index} "$CACHE"/{quote(path)} {file.sha256} && put {quote(path)}')
    return "\n".join(lines)


def _mib(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"
