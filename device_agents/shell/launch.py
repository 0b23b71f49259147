"""One launch on the device: detached from the connection, so that a broken link does not cost it."""

import json
import math
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from shlex import join, quote

from device_agents.contract import Job
from device_agents.environment import restart_script
from device_agents.errors import Cancelled, DeviceError
from device_agents.outcome import LOG
from device_agents.shell.lease import Lease
from device_agents.shell.transfer import Staged, Storage

GRACE_S = 5.0  # the runner's own deadline comes first
AFTER_S = 300.0  # for a job's `after` script, and for a profiler to write its data
LONGEST_WAIT_S = 10

# Records the runner's own process id and status, also when a profiler starts it.
RECORD = (
    'n=$1; shift; "$@" & echo $! >"../pid.$n"; wait $!; echo $? >"../status.$n"; : >"../shared/exited.$n"'
)
FINISH = """: >done
for sleeper in sleeper.*; do read -r pid <"$sleeper" && kill -9 "$pid"; done
kill -9 -$$
"""


@dataclass(frozen=True)
class Ending:
    exit_status: int | None
    pid: int | None
    timed_out: bool
    too_large: list[str]


class Launch:
    """Runs jobs side by side, in the numbered folders of one new folder."""

    def __init__(self, lease: Lease, storage: Storage, jobs: Sequence[Job], together: bool) -> None:
        self._lease = lease
        self._storage = storage
        self._jobs = jobs
        self._together = together
        self._folder = f"{lease.jobs}/launch.{os.urandom(6).hex()}"
        self._indices = [str(index) for index in range(len(jobs))]
        self._allowed_s = max(job.timeout_s for job in jobs) + GRACE_S
        self._afterwards_s = AFTER_S if any(job.after or job.prefix for job in jobs) else 0

    def run(self, staged: Sequence[Staged]) -> list[Ending]:
        try:
            report, timed_out = self._carry_out(staged)
        except Cancelled:
            if any(job.salvaged for job in self._jobs):
                with self._lease.link.cleaning_up(), suppress(DeviceError, OSError):
                    self._collect(self._stop(), timed_out=True)
            raise
        return self._collect(report, timed_out)

    def _stop(self) -> str:
        return self._lease.output(f"stop_group {quote(self._folder)}; {self._report_script()}")

    def _collect(self, report: str, timed_out: bool) -> list[Ending]:
        records, _, listing = report.partition("== files\n")
        numbers = {name: int(value) for name, value in re.findall(r"^(\w+\.\d+) (\d{1,9})$", records, re.M)}
        too_large = self._storage.collect(self._folder, listing, [job.out_dir for job in self._jobs])
        endings = []
        for index, left_behind in zip(self._indices, too_large, strict=True):
            status = numbers.get(f"status.{index}")
            unfinished = timed_out and f"complete.{index}" not in numbers
            endings.append(Ending(status, numbers.get(f"pid.{index}"), unfinished, left_behind))
        return endings

    def _carry_out(self, staged: Sequence[Staged]) -> tuple[str, bool]:
        """Returns the launch's records, and whether it ran out of time.

        It waits in short calls, which renew the lease and show a stalled link while the runner is silent.
        """
        start = self._start_script(staged)
        folder, timeout_s = quote(self._folder), self._lease.link.timeout_s
        allowed_s, afterwards_s = self._allowed_s, self._afterwards_s
        exited = " && ".join(f"[ -s {folder}/status.{index} ]" for index in self._indices)
        longest_s = min(LONGEST_WAIT_S, self._lease.term_s / 3)
        deadline = None
        while True:
            left_s = allowed_s if deadline is None else deadline - time.monotonic()
            wait_s = max(1, math.ceil(min(longest_s, left_s)))
            script = f"{start}\nif await_launch {folder} {wait_s}; then {self._report_script()}\n"
            reply = self._lease.output(f"{script}elif {exited}; then echo exited; fi", wait_s + timeout_s)
            if reply.startswith("finished\n"):
                return reply, False
            # Counted from the first answer, as a broken link may have delayed the start.
            deadline, start = deadline or time.monotonic() + allowed_s - wait_s, ""
            if reply.startswith("exited"):
                deadline, afterwards_s = deadline + afterwards_s, 0
            if time.monotonic() >= deadline:
                return self._stop(), True

    def _report_script(self) -> str:
        listing = self._storage.listing_script(self._indices)
        return f"report_launch {quote(self._folder)}; echo '== files'; cd {quote(self._folder)} && {listing}"

    def _files(self, staged: Sequence[Staged]) -> dict[str, str]:
        files = {"launch.sh": self._launch_script(staged)}
        for index, job, places in zip(self._indices, self._jobs, staged, strict=True):
            shared = {"shared_dir": f"{self._folder}/shared"} if self._together else {}
            files[f"{index}/job.json"] = json.dumps(
                {**job.spec, "id": job.id, "files": places.files, **shared}
            )
        return files

    def _start_script(self, staged: Sequence[Staged]) -> str:
        """Starts the launch unless an earlier attempt did, and clears away the launches before it."""
        folder, files = quote(self._folder), self._files(staged)
        steps = [
            f"mkdir -p {' '.join(f'{folder}/{name}' for name in ['shared', *self._indices])}",
            *(f"put {quote(text)} >{folder}/{name}" for name, text in files.items()),
            f"start_launch {folder}",
        ]
        return f"[ -e {folder}/started ] || {{ {' && '.join(steps)}; }} || exit"

    def _launch_script(self, staged: Sequence[Staged]) -> str:
        lines = [restart_script("launch.sh")]
        # adbd's children are exempt from the kernel's kills for memory, which would then hit the system.
        lines += ["echo 500 >/proc/self/oom_score_adj", f"record() {{ {RECORD}; }}"]
        for index, job, places in zip(self._indices, self._jobs, staged, strict=True):
            runner = [*job.runner.command(places.runner, job.program), f"{self._folder}/{index}/job.json"]
            if job.prefix and not job.prefix_is_parent:
                record = [*job.prefix, "sh", "-c", RECORD, "record", index]
            else:
                record = ["record", index, *job.prefix]
            after = f"(eval {quote(job.after)}); " if job.after else ""
            steps = f"{join([*record, *runner])}; {after}echo 0 >../complete.{index}"
            lines.append(f"(cd {index} && {{ {steps}; }} >>{LOG} 2>&1) &")
        return "\n".join([*lines, "wait", FINISH])
