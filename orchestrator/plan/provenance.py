"""Where a run came from: its git commit, branch and CI job."""

import os
import subprocess
from collections.abc import Mapping

from device_agents.contract import Json
from device_agents.host.redaction import without_secrets
from orchestrator.catalogue.result import CiJob, Provenance

# The variables of each provider, found by the first. GitHub needs more than a table: see `_github`.
_PROVIDERS = {
    "gitlab": {
        "marker": "GITLAB_CI",
        "commit": "CI_COMMIT_SHA",
        "branch": "CI_COMMIT_REF_NAME",
        "job": "CI_JOB_NAME",
        "run": "CI_JOB_ID",
        "url": "CI_JOB_URL",
        "pull_request": "CI_MERGE_REQUEST_IID",
    },
    "buildkite": {
        "marker": "BUILDKITE",
        "commit": "BUILDKITE_COMMIT",
        "branch": "BUILDKITE_BRANCH",
        "job": "BUILDKITE_LABEL",
        "run": "BUILDKITE_BUILD_NUMBER",
        "url": "BUILDKITE_BUILD_URL",
        "pull_request": "BUILDKITE_PULL_REQUEST",
    },
    "jenkins": {
        "marker": "JENKINS_URL",
        "commit": "GIT_COMMIT",
        "branch": "BRANCH_NAME",
        "job": "JOB_NAME",
        "run": "BUILD_NUMBER",
        "url": "BUILD_URL",
        "pull_request": "CHANGE_ID",
    },
}


def collect() -> Provenance:
    """Every key is always there, and null where it is unknown."""
    checkout = _checkout()
    job = _github(os.environ) or _other_provider(os.environ)
    commit = os.environ.get("ORCHESTRATE_COMMIT") or checkout.get("commit") or job.get("commit")
    described = checkout if commit == checkout.get("commit") else {}
    return {
        "commit": commit,
        # CI checks a commit out without its branch, so the provider knows better than git.
        "branch": os.environ.get("ORCHESTRATE_BRANCH") or job.get("branch") or checkout.get("branch"),
        "commit_time": described.get("commit_time"),
        "subject": described.get("subject"),
        "dirty": described.get("dirty"),
        "ci": _describe(job) if job else None,
    }


def _checkout() -> Json:
    head = _git("log", "-1", "--no-show-signature", "--format=%H%n%cI%n%s")
    if not head:
        return {}
    commit, commit_time, subject = [*head.split("\n", 2), ""][:3]
    changes = _git("status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
    return {
        "commit": commit,
        "commit_time": commit_time,
        "subject": subject,
        "branch": _git("branch", "--show-current") or None,
        "dirty": None if changes is None else bool(changes),
    }


def _git(*arguments: str) -> str | None:
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None


def _github(env: Mapping[str, str]) -> Json:
    if not env.get("GITHUB_ACTIONS"):
        return {}
    server = env.get("GITHUB_SERVER_URL", "https://github.com")
    repository, run, ref = env.get("GITHUB_REPOSITORY"), env.get("GITHUB_RUN_ID"), env.get("GITHUB_REF", "")
    return {
        "provider": "github",
        "commit": env.get("GITHUB_SHA"),
        "branch": env.get("GITHUB_HEAD_REF") or env.get("GITHUB_REF_NAME"),
        "job": env.get("GITHUB_JOB"),
        "run": run,
        "url": f"{server}/{repository}/actions/runs/{run}" if repository and run else None,
        "pull_request": ref.split("/")[2] if ref.startswith("refs/pull/") else None,
    }


def _other_provider(env: Mapping[str, str]) -> Json:
    for provider, variables in _PROVIDERS.items():
        if env.get(variables["marker"]):
            return {"provider": provider, **{key: env.get(name) or None for key, name in variables.items()}}
    return {}


def _describe(job: Json) -> CiJob:
    pull_request = job["pull_request"] or ""
    return {
        "provider": job["provider"],
        "job": job["job"],
        "run": job["run"],
        "url": job["url"] and without_secrets(job["url"]),
        "pull_request": int(pull_request) if pull_request.isdecimal() else None,
    }
