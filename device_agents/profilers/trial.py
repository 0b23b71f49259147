"""Tries a profiler on `true`, to learn what it can do before a model is loaded under it."""

from collections.abc import Sequence
from shlex import join

from device_agents.contract import Shell

TRIAL_TIMEOUT_S = 120.0
_IN_SCRATCH = 'scratch=$(mktemp -d) && cd "$scratch" || exit\n{}\nstatus=$?\nrm -rf "$scratch"\nexit $status'


def is_installed(shell: Shell, program: str) -> bool:
    return shell.run(join(["command", "-v", program])).status == 0


def complaint_about(shell: Shell, prefix: Sequence[str]) -> str | None:
    """What the profiler says when it fails, on one line; None when it works."""
    done = shell.run(_IN_SCRATCH.format(join([*prefix, "true"])), TRIAL_TIMEOUT_S)
    if done.status == 0:
        return None
    return " ".join((done.stderr + done.stdout).split())[:300] or f"exit status {done.status}"
