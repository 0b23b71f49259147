"""`orchestrate bisect`: its logic on given answers, and the command on builds that differ tenfold."""

import json
import shutil
import subprocess

import pytest

from orchestrator.analysis.bisect import MOST_ATTEMPTS
from orchestrator.runfolder import RunFolder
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
    def git(*words):
        command = ["git", "-c", "user.name=n", "-c", "user.email=n@example.org", *words]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    git("init", "-q")
    commits = []
    for source in (zoo("doubling"), zoo("doubling"), "absent", zoo("slow_doubling"), zoo("slow_doubling")):
        (tmp_path / "source").write_text(str(source))
        git("add", "source")
        git("commit", "-q", "--allow-empty", "-m", "Change")
        commits.append(git("rev-parse", "HEAD")[:12])
    (tmp_path / "source").write_text("uncommitted")
    build = ("--git", f"{commits[0]}..HEAD", "--build", 'cp "$(cat source)" net.pte')
    done = orchestrate("bisect", *build, *QUICK, "--passes=timing", "--json", status=3)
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
        (("--git", "a..b"), "go together"),
        (("--git", "main", "--build", "make"), "not a range"),
        (("--git", "a..b", "--build", "make"), "Cannot list"),
        (("a.pte", "b.pte", "--threads", "1,2"), "one value"),
        (("a.pte", "b.pte", "--metric", "peak_heap"), "does not judge"),
    ],
)
def test_bad_usage(orchestrate, zoo, tmp_path, words, cause):
    shutil.copy(zoo("doubling"), tmp_path / "a.pte")
    assert cause in orchestrate("bisect", *words, status=2).stderr
