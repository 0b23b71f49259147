"""Picks the runs that `PLACE@BRANCH` or `PLACE@COMMIT` names."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

from device_agents.errors import UsageError
from orchestrator.publish.manifest import Listed

_Run = TypeVar("_Run", bound=Listed)
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_NAMED = 10


def runs_of(runs: Iterable[_Run], place: str, name: str, other_than: str | None) -> Iterator[_Run]:
    """At least one, and like `runs` the newest first. A run with uncommitted changes is not its commit's."""
    commit = name.lower() if _COMMIT.fullmatch(name.lower()) else None
    branches, dirty = set(), False
    found = False
    for run in runs:
        if run.manifest["run_id"] == other_than:
            continue
        origin = run.manifest["provenance"]
        at_commit = commit is not None and (origin.get("commit") or "").startswith(commit)
        if run.branch == name or (at_commit and not origin.get("dirty")):
            found = True
            yield run
        dirty |= at_commit
        branches.add(run.branch)
    if found:
        return
    none = f"{place} holds no {'other ' if other_than else ''}run of the"
    if commit:
        raise UsageError(
            f"{none} commit {name}" + " without uncommitted changes" * dirty,
            "Measure that commit, or name a branch; `orchestrate history` lists the runs.",
        )
    known = ", ".join(sorted(filter(None, branches))[:_NAMED])
    raise UsageError(
        f"{none} branch {name!r}",
        f"It has runs of: {known}." if known else "Upload one from that branch with --upload.",
    )
