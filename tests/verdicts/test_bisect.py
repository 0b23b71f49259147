"""`orchestrate bisect`: its logic on given answers, and the command on builds that differ tenfold."""

import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from device_agents.errors import UsageError
from orchestrator.analysis.search import MOST_ATTEMPTS
from orchestrator.plan.builds import in_order
from orchestrator.plan.commits import build_commit
from orchestrator.plan.model import Recipe
from orchestrator.runfolder import RunFolder
from tests.support.command import started, wait_until
from tests.support.simulated_search import search

QUICK = ("--threads=1", "--launches=8", "--iterations=15", "--warmup=1", "--threshold=60%", "--out=run")


def exactly(work):
    def answer(base, new, threshold, attempt):
        ratio = work[new] / work[base]
        return ratio, "slower" if ratio > 1 + threshold else "same"

    return answer


@pytest.mark.parametrize("step", range(1, 32))
def test_a_step_is_found_wherever_it_is(step):
    found, asked = search(32, exactly([1] * step + [1.02] * (32 - step)))
    assert (found["first_bad"], found["last_good"], found["confirmed"]) == (str(step), str(step - 1), True)
    assert len(asked) <= 7


def test_the_first_of_two_steps_is_found():
    assert search(16, exactly([1] * 3 + [1.05] * 9 + [2] * 4))[0]["first_bad"] == "3"


def test_nothing_slower_takes_one_comparison():
    found, asked = search(9, exactly([1] * 9))
    assert (found["state"], found["first_bad"], found["last_good"], len(asked)) == ("none", None, None, 1)


def test_identical_files_are_measured_once():
    found, asked = search(20, exactly([1] * 13 + [2] * 7), identities="a" * 13 + "b" * 7)
    assert (found["first_bad"], [one.confirming for one in asked]) == ("13", [False, True])


def test_failed_builds_are_skipped_and_stay_candidates():
    found, _ = search(10, exactly([1] * 5 + [2] * 5), failing={0, 4, 5, 9})
    assert (found["first_bad"], found["last_good"], found["candidates"]) == ("6", "3", ["4", "5", "6"])
    assert set(found["skipped"]) == {"0", "4", "5", "9"}


@pytest.mark.parametrize(("needed", "state"), [(2, "found"), (MOST_ATTEMPTS, "undecided")])
def test_an_inconclusive_step_is_measured_longer_and_never_guessed(needed, state):
    def answer(base, new, threshold, attempt):
        unsure = new == 4 and attempt < needed
        return (1.0, "inconclusive") if unsure else exactly([1] * 3 + [2] * 5)(base, new, threshold, attempt)

    found, _ = search(8, answer)
    assert (found["state"], found["first_bad"]) == (state, "3" if state == "found" else None)
    assert "3" in found["candidates"]


def test_an_interrupted_comparison_blames_no_build_and_gives_no_answer():
    found, _ = search(8, exactly([1] * 3 + [2] * 5), interrupted={4})
    assert (found["state"], found["skipped"], found["first_bad"]) == ("unfinished", {}, None)


def test_a_slowdown_that_crept_in_is_not_confirmed():
    found, _ = search(20, exactly([1 + 0.004 * place for place in range(20)]))
    assert (found["state"], found["confirmed"]) == ("found", False)


@pytest.mark.parametrize(("failing", "reason"), [(0, "the oldest build, 0,"), (8, "the newest build, 8,")])
def test_an_end_that_fails_leaves_no_answer(failing, reason):
    found, _ = search(9, exactly([1] * 9), failing={failing})
    assert (found["state"], found["oldest"], found["newest"]) == ("unfinished", "0", "8")
    assert reason in found["reason"]


@pytest.mark.parametrize(
    ("given", "searched"),
    [
        ("b1.pte b10.pte b9.pte", "b1.pte b9.pte b10.pte"),
        ("b10.pte b1.pte b9.pte", "b1.pte b9.pte b10.pte"),  # as most locales expand a pattern
        ("v1.10/m.pte v1.9/m.pte", "v1.9/m.pte v1.10/m.pte"),
        ("b9.pte b10.pte b2.pte", "b9.pte b10.pte b2.pte"),
        ("12ab.pte 3cde.pte", "12ab.pte 3cde.pte"),
    ],
)
def test_builds_in_a_patterns_order_go_by_their_numbers(given, searched):
    assert in_order(given.split()) == searched.split()


def git_in(folder, *words):
    settings = ["-c", "user.name=n", "-c", "user.email=n@example.org", "-c", "protocol.file.allow=always"]
    done = subprocess.run(["git", *settings, *words], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout


def commit_in(folder, **files):
    folder.mkdir(exist_ok=True)
    git_in(folder, "init", "-q")
    for name, content in files.items():
        (folder / f"{name}.pte").write_text(content)
    git_in(folder, "add", ".")
    git_in(folder, "commit", "-q", "--allow-empty", "-m", "Change")
    return git_in(folder, "rev-parse", "HEAD").strip()


@pytest.mark.parametrize("named", [None, "net.pte"])
def test_only_a_model_that_the_build_wrote_is_measured(tmp_path, named):
    checkout, kept = tmp_path / "checkout", tmp_path / "run/.builds/one"
    commit = commit_in(checkout, net="committed")
    assert (
        build_commit(Recipe(str(checkout), "printf built >net.pte", named), commit, kept).read_text()
        == "built"
    )
    with pytest.raises(UsageError, match=r"the build wrote no .*leave out --build"):
        build_commit(Recipe(str(checkout), "true", named), commit, kept)
    assert not (kept / "net.pte").exists()
    assert build_commit(Recipe(str(checkout), None, "net.pte"), commit, kept).read_text() == "committed"


@pytest.mark.parametrize("since", ["moved on", "removed"])
def test_a_commit_is_built_with_its_own_submodules(tmp_path, monkeypatch, since):
    for key, value in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{key}", value)
    checkout = tmp_path / "checkout"
    commit_in(tmp_path / "library", weights="old")
    commit_in(checkout)
    git_in(checkout, "submodule", "add", str(tmp_path / "library"), "third party")
    commit = commit_in(checkout)
    if since == "removed":
        git_in(checkout, "rm", "-q", "third party")
    else:
        commit_in(checkout / "third party", weights="new")
    commit_in(checkout)
    settings = (checkout / ".git/config").read_text()
    recipe = Recipe(str(checkout), "cp third*/weights.pte net.pte", None)
    assert build_commit(recipe, commit, tmp_path / "run/.builds/one").read_text() == "old"
    assert (git_in(checkout, "status", "--short"), (checkout / ".git/config").read_text()) == ("", settings)


def test_a_killed_search_leaves_no_build_worktree_or_secret(orchestrate, tmp_path):
    checkout, note = tmp_path / "checkout", tmp_path / "building"
    span = f"{commit_in(checkout)}..{commit_in(checkout)}"
    build = (
        f'echo hunter2hunter2 >/dev/null; echo "$$ $PWD" >{note}.new; mv {note}.new {note}; exec sleep 300'
    )
    words = ("bisect", "--git", span, "--build", build, "--out", tmp_path / "run")
    with started(*words, cwd=checkout, env={"XDG_STATE_HOME": str(tmp_path / "state")}):
        wait_until(note.exists)
    pid, tree = note.read_text().strip().split(" ", 1)
    state = ["ps", "-o", "stat=", "-p", pid]
    wait_until(
        lambda: subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z"), 20
    )
    wait_until(lambda: not Path(tree).parent.exists(), 20)
    assert not os.path.exists(checkout / ".git/worktrees")
    assert "hunter2" not in (tmp_path / "run/plan.json").read_text()

    elsewhere = {"XDG_STATE_HOME": str(tmp_path / "another host")}
    assert "Give it again" in orchestrate("--resume=run", env=elsewhere, status=2).stderr
    done = orchestrate("bisect", "--resume=run", "--build=true", "--json", env=elsewhere, status=1)
    assert "wrote no .pte" in str(json.loads(done.stdout)["bisect"]["skipped"])


def copy_as(model, path, mark):
    """The runtime ignores what follows a program, and the hash does not."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.read_bytes() + bytes([mark]) * 16)
    return path


def test_the_command_finds_the_build_names_its_operator_and_resumes(orchestrate, zoo, tmp_path):
    names = ["doubling", "doubling", "missing_operator", "slow_doubling", "slow_doubling"]
    builds = [
        copy_as(zoo(name), tmp_path / f"night{place}/net.pte", place) for place, name in enumerate(names)
    ]
    builds.insert(1, tmp_path / "cut.pte")
    builds[1].write_bytes(b"not a model")
    said = orchestrate("bisect", *builds, *QUICK, "--passes=trace", status=3).stdout
    assert "is night3/net, and the last good one is night1/net" in " ".join(said.split())
    assert "aten::sin.out" in said
    found = json.loads((tmp_path / "run/result.json").read_text())["bisect"]
    assert (found["confirmed"], set(found["skipped"])) == (True, {"cut", "night2/net"})

    run = RunFolder.open(tmp_path / "run")
    kept = {
        **run.plan.to_json(),
        "pairs": run.plan.to_json()["pairs"][:2],
        "cases": run.plan.to_json()["cases"][:4],
    }
    (run.path / "plan.json").write_text(json.dumps(kept, default=str))
    (run.path / "result.json").unlink()
    for case in run.plan.cases[4:]:
        shutil.rmtree(run.of(case).path)
    first = run.of(run.plan.cases[0]).launches("timing")[0].result["pid"]
    assert json.loads(orchestrate("--resume=run", "--json", status=3).stdout)["bisect"] == found
    assert run.of(run.plan.cases[0]).launches("timing")[0].result["pid"] == first


def test_commits_are_built_in_worktrees_and_the_checkout_is_left_alone(orchestrate, zoo, tmp_path):
    git = partial(git_in, tmp_path)
    git("init", "-q")
    commits = []
    for source in (zoo("doubling"), zoo("doubling"), "absent", zoo("slow_doubling"), zoo("slow_doubling")):
        (tmp_path / "source").write_text(str(source))
        git("add", "source")
        git("commit", "-q", "--allow-empty", "-m", "Change")
        commits.append(git("rev-parse", "HEAD")[:12])
    (tmp_path / "source").write_text("uncommitted")
    build = ("--git", f"{commits[0]}..HEAD", "--build", 'cp "$(cat source)" net.pte')
    done = orchestrate(
        "bisect",
        *build,
        *QUICK,
        "--passes=timing",
        "--json",
        env={"XDG_STATE_HOME": str(tmp_path / ".git")},
        status=3,
    )
    found = json.loads(done.stdout)["bisect"]
    assert (found["last_good"], found["first_bad"]) == (commits[1], commits[3])
    assert "status 1" in found["skipped"][commits[2]]
    assert (git("status", "--short"), len(git("worktree", "list").splitlines())) == (
        " M source\n?? run/\n",
        1,
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("a.pte",), "two builds"),
        (("a.pte", "a.pte"), "listed twice"),
        (("a.pte", "absent.pte"), "is not a file"),
        (("a.pte", "b.pte", "cut.pte"), "The newest build, cut, cannot run"),
        (("--git", "a..b"), "go together"),
        (("--git", "main", "--build", "make"), "not a range"),
        (("--git", "a..b", "--build", "make"), "Cannot list"),
        (("a.pte", "b.pte", "--threads", "1,2"), "one value"),
        (("a.pte", "b.pte", "--metric", "peak_heap"), "does not judge"),
    ],
)
def test_bad_usage(orchestrate, zoo, tmp_path, words, cause):
    shutil.copy(zoo("doubling"), tmp_path / "a.pte")
    shutil.copy(zoo("doubling"), tmp_path / "b.pte")
    (tmp_path / "cut.pte").write_text("not a model")
    assert cause in orchestrate("bisect", *words, status=2).stderr
